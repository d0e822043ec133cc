"""What each view, fact and rule of the learner is worth, by replaying mail without it. See docs/model.md.

usage: python -m benchmarks.ablation CORPUS... [--seeds N] [--messages N] [--only TEXT]

A corpus is a folder with an `index`. Each seed replays it in another order with other feedback. The model is driven
directly, with features that are worked out once, and all labels are the operator's.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from bayesd.cli.output import progress
from bayesd.config import Config, Scoring
from bayesd.evaluation.corpus import from_index
from bayesd.evaluation.feedback import feedback
from bayesd.evaluation.measures import Results
from bayesd.mail.content import MAX_TEXT
from bayesd.mail.extract import Extract, extract
from bayesd.mail.text import cut
from bayesd.model import facts, linear
from bayesd.model.features import FACT_PAIRS, VIEWS, Features, describe_facts, featurize_all
from bayesd.model.model import Model
from bayesd.model.sketch import sketch
from bayesd.verdict import OPERATOR
from benchmarks.support.tables import table

START = 100
FLOOR = 0.005
"""Added to 1-ROCA% before a ratio is taken, so that a few pairs in an easy corpus do not decide it."""
CROWDED_BITS = 14
PADDED = 200

RULES = {
    "The vote": {"VOTE_WEIGHT": 0, "LEARNING_VOTE_WEIGHT": 0, "OPENING_VOTE_WEIGHT": 0},
    "The limit on the vote for ham": {"MOST_HAM_VOTE": np.inf},
    "A smaller vote while learning": {"LEARNING_VOTE_WEIGHT": linear.VOTE_WEIGHT},
    "The floor under a view's length": {"LENGTH_FLOOR": 1e-3},
    "The whole text cannot lower a high margin": {"SUSPECT_OPENING": np.inf},
    "Each view is also trained alone": {"SOLO_SHARE": 0},
    "Lessons count by their news": {"KNOWN_MARGIN": 10},
    "Doubt of a contradicting label": {"DOUBT_MARGIN": 10},
    "Shorter steps while only spam is reported": {"ONE_SIDED_AIM": 0},
    "Junked ham is believed while only spam is reported": {"ONE_SIDED_ALLOWANCE": 0},
    "Fading": {"FADE": 1},
    "Chance counts are cleared": {"KEYS_PER_LESSON": 0},
}
"""For each rule, the constants of `bayesd.model.linear` that switch it off."""


class Message(NamedTuple):
    label: str
    reading: Extract
    features: Features
    sketch: bytes


def read_corpus(folder: Path, count: int) -> list[Message]:
    entries = from_index(folder, Config().limits.message_size)[:count]
    readings = [(label, extract(read())) for label, read in entries]
    return [Message(label, each, features_of(each), sketch(each)) for label, each in readings]


def features_of(reading: Extract) -> Features:
    return next(iter(featurize_all([reading])))


def without(message: Message, keys: np.ndarray) -> Message:
    features = message.features
    kept = np.ones(len(features.keys), bool)
    kept[features.keys.searchsorted(keys)] = False
    bounds = np.flatnonzero(kept).searchsorted(features.bounds).tolist()
    return message._replace(features=replace(features, keys=features.keys[kept], bounds=bounds))


def without_view(message: Message, view: int) -> Message:
    return without(message, message.features.keys[slice(*message.features.bounds[view : view + 2])])


def without_fact(message: Message, fact: int) -> Message:
    return without(message, describe_facts(message.reading)[1][(FACT_PAIRS[0] == fact) | (FACT_PAIRS[1] == fact)])


def without_doubt(message: Message) -> Message:
    return message._replace(features=replace(message.features, good_signs=0))


def replay(messages: list[Message], regime: str, seed: int, **settings: int) -> tuple[Results, Model]:
    """Under `site` and `reports`, the first START messages of each class are taught and not scored."""
    chance, model, results = random.Random(seed), Model(Scoring(**settings)), []
    messages, due, start = chance.sample(messages, len(messages)), defaultdict(list), {"spam": 0, "ham": 0}
    scored = []
    for message in messages:
        start[message.label] += 1
        is_taught = regime in ("site", "reports") and start[message.label] <= START
        due[0].append((message, message.label)) if is_taught else scored.append(message)
    for number, message in enumerate(scored):
        for taught, label in due.pop(number, ()):
            model.learn(taught.features, label, OPERATOR)
        score = model.score(message.features)
        results.append((message.label, score.verdict, score.log_odds))
        if regime == "site":
            model.learn_unreported(message.features, "spam" if score.log_odds > 0 else "ham", (), message.sketch)
        if lesson := feedback(regime, message.label, score.verdict, chance):
            due[number + 1 + lesson.delay].append((message, lesson.label))
    return Results.of(results), model


def roc_error(messages: list[Message], regime: str, seed: int, **settings: int) -> float:
    return replay(messages, regime, seed, **settings)[0].roc_error() + FLOOR


def mistakes(messages: list[Message], seed: int) -> float:
    """When users report only mistakes. A junked ham counts as ten missed spams."""
    results = replay(messages, "reports", seed)[0]
    junked = results.verdicts == "spam"
    return 1 + 10 * (junked & ~results.is_spam).sum() + (~junked & results.is_spam).sum()


def padded_misses(messages: list[Message], seed: int) -> float:
    """Of later spam that has the site's own ham appended."""
    half = len(messages) // 2
    model, misses = replay(messages[:half], "full", seed)[1], 1
    spams, hams = ([each.reading for each in messages[half:] if each.label == label] for label in ("spam", "ham"))
    for index, spam in enumerate(spams[:PADDED]):
        text = cut(b" ".join([spam.text, *(ham.text for ham in hams[index : index + 8])]), MAX_TEXT)
        misses += model.score(features_of(replace(spam, text=text))).verdict != "spam"
    return misses


MEASURES = {
    "full": lambda messages, seed: roc_error(messages, "full", seed),
    "site": lambda messages, seed: roc_error(messages, "site", seed),
    "noisy": lambda messages, seed: roc_error(messages, "noisy", seed),
    "crowded": lambda messages, seed: roc_error(messages, "full", seed, table_bits=CROWDED_BITS),
    "reports": mistakes,
    "padded": padded_misses,
}


class Ablation:
    def __init__(self, corpora: list[list[Message]], seeds: int, only: str) -> None:
        self._corpora, self._seeds, self._only = corpora, seeds, only.lower()
        self._whole: dict[str, np.ndarray] = {}

    def rows(self, parts: dict, measures: list[str]) -> Iterator[list[str]]:
        """A part is taken out by a function that changes a message, or by constants."""
        for name in progress([name for name in parts if self._only in name.lower()], None, "Replaying"):
            for measure in set(measures) - set(self._whole):
                self._whole[measure] = self._measure(self._corpora, measure)
            corpora, removal = self._corpora, parts[name]
            with ExitStack() as stack:
                if callable(removal):
                    corpora = [list(map(removal, messages)) for messages in corpora]
                else:
                    stack.enter_context(patch.multiple(linear, **removal))
                ratios = [self._measure(corpora, measure) / self._whole[measure] for measure in measures]
            yield [name, *(f"{np.exp(np.log(each).mean()) - 1:+.0%}" for each in ratios)]

    def _measure(self, corpora: list[list[Message]], measure: str) -> np.ndarray:
        return np.array([[MEASURES[measure](each, seed) for seed in range(self._seeds)] for each in corpora])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--messages", type=int, default=4000, help="so many from the start of each corpus")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the parts whose names hold this")
    args = parser.parse_args()
    ablation = Ablation([read_corpus(folder, args.messages) for folder in args.corpora], args.seeds, args.only)
    views = {view.name: lambda message, at=at: without_view(message, at) for at, view in enumerate(VIEWS)}
    each_fact = {name: lambda message, at=at: without_fact(message, at) for at, name in enumerate(facts.NAMES)}
    for heading, parts, measures in (
        ("rule", {**RULES, "The benefit of the doubt": without_doubt}, list(MEASURES)),
        ("view", views, ["full", "site"]),
        ("fact", each_fact, ["full", "site"]),
    ):
        print(table([f"Without this {heading}", *measures], ablation.rows(parts, measures)), flush=True)


if __name__ == "__main__":
    main()
