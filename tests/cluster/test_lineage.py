"""Telling a copy of a store from the store."""

import pytest

from bayesd.cluster.lineage import Lineage, take_back
from bayesd.errors import ConfigError
from bayesd.store.records import make_stamp, stamp_ns
from tests.support.lessons import teach_both


def latest(ledger):
    return ledger.head().seen[ledger.node]


def just_after(stamp, ledger):
    return make_stamp(stamp_ns(stamp) + 1, ledger.node)


@pytest.mark.parametrize("is_noted", [False, True], ids=["by an earlier release", "by this one"])
def test_a_store_may_erase_what_it_has_shared(new_engine, is_noted):
    engine = new_engine()
    teach_both(engine, 1, user="a")
    shared = latest(engine.ledger)
    if is_noted:
        Lineage(engine.ledger).share(shared)
    engine.ledger.erase("a")
    Lineage(engine.ledger).check(shared)


def test_a_store_that_is_taught_while_it_catches_up_neither_sends_nor_takes(new_engine):
    engine = new_engine()
    ledger, lineage = engine.ledger, Lineage(engine.ledger)
    teach_both(engine, 1)
    lineage.share(latest(ledger))
    lineage.check(just_after(latest(ledger), ledger))
    ledger.erase("a")
    with pytest.raises(ConfigError, match="rolled back"):
        lineage.share(latest(ledger))
    with pytest.raises(ConfigError, match="rolled back"):
        lineage.check(b"")  # as after Redis was emptied
    with pytest.raises(ConfigError, match="rolled back"), ledger.write() as commit:
        take_back(commit, just_after(latest(ledger), ledger))
