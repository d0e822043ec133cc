"""Teaching and comparing engines."""

from bayesd.engine.samples import read_sample
from bayesd.mail.extract import extract
from bayesd.verdict import OPERATOR
from tests.support.mail import samples


def teach(engine, messages, label, user=OPERATOR, route="api", batch=0):
    """Teach messages one at a time, or all together as a batch."""
    labelled = [(read_sample(raw), label) for raw in messages]
    groups = [labelled] if batch else [[pair] for pair in labelled]
    return [outcome for group in groups for outcome in engine.learn(group, user, route, batch)]


def teach_both(engine, count, seed=0, **options):
    for spam, ham in zip(samples("spam", count, seed), samples("ham", count, seed), strict=True):
        teach(engine, [spam], "spam", **options)
        teach(engine, [ham], "ham", **options)


def probes():
    return [*samples("spam", 5, 99), *samples("ham", 5, 99)]


def log_odds(engine, user=OPERATOR, messages=None):
    return [engine.score(extract(raw), user).log_odds for raw in messages or probes()]


def restarted(engine):
    """With its model loaded again, as by a new process."""
    vars(engine).pop("_follower", None)
    return engine
