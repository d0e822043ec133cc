"""Choosing naive Bayes' smoothing on held-out mail."""

from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.errors import InputError
from bayesd.evaluation.corpus import Entry
from bayesd.evaluation.measures import Results
from bayesd.evaluation.replay import Result, scratch_store, teach_all
from bayesd.mail.extract import extract

CANDIDATES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 3.0)
"""In order of preference, should several do equally well."""
_MOST_HELD_OUT = 2000


def try_alphas(entries: Sequence[Entry], config: Config) -> dict[float, float]:
    """Each candidate's 1-ROCA% on the last third of each class, after learning the rest."""
    taught: list[Entry] = []
    held_out: list[Entry] = []
    for label in ("ham", "spam"):
        of_class = [entry for entry in entries if entry.label == label]
        count = min(len(of_class) // 3, _MOST_HELD_OUT)
        if not count:
            raise InputError(f"choosing alpha needs at least 3 {label}s")
        taught += of_class[:-count]
        held_out += of_class[-count:]
    readings = [(label, extract(read(), config.senders.authserv_ids)) for label, read in held_out]
    errors = {}
    with scratch_store(config) as scratch:
        with closing(Engine(scratch, create=True, durable=False)) as engine:
            teach_all(engine, taught)
        for alpha in CANDIDATES:
            with closing(Engine(with_alpha(scratch, alpha), durable=False)) as engine:
                scores = ((label, engine.score(reading)) for label, reading in readings)
                results = Results.of(Result(label, score.verdict, score.log_odds) for label, score in scores)
            errors[alpha] = results.roc_error()
    return errors


def with_alpha(config: Config, alpha: float) -> Config:
    return replace(config, scoring=replace(config.scoring, scorer="naive-bayes", alpha=alpha))
