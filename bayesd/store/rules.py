"""The index of rules. A key is a sender, a scope and a stamp, and the last of a sender and scope is in force.

The sender comes first because most mail is from senders that no rule names, and one look-up then shows that.
"""

from collections.abc import Iterator
from itertools import groupby

import msgspec

from bayesd.store.records import STAMP_SIZE, Rule, user_digest
from bayesd.store.snapshot import Snapshot

_decode = msgspec.msgpack.Decoder(Rule).decode


def _prefix(sender: str, scope: str | None = None) -> bytes:
    return sender.encode() + b"\0" + (b"" if scope is None else user_digest(scope))


def rule_key(rule: Rule) -> bytes:
    return _prefix(rule.sender, rule.scope) + rule.stamp


def has_rules(snapshot: Snapshot) -> bool:
    return bool(snapshot.txn.cursor(snapshot.tables.rules).first())


def is_ruled(snapshot: Snapshot, sender: str) -> bool:
    """Whether any scope has had a rule for this sender."""
    cursor, prefix = snapshot.txn.cursor(snapshot.tables.rules), _prefix(sender)
    return bool(cursor.set_range(prefix) and cursor.key().startswith(prefix))


def rule_in_force(snapshot: Snapshot, sender: str, scope: str) -> Rule | None:
    latest = next(snapshot.scan_back(snapshot.tables.rules, _prefix(sender, scope)), None)
    return rule if latest and (rule := _decode(latest[1])).action else None


def all_rules(snapshot: Snapshot) -> Iterator[Rule]:
    """Also those that were replaced, and the records that removed one."""
    return (_decode(stored) for _, stored in snapshot.scan(snapshot.tables.rules))


def rules_in_force(snapshot: Snapshot) -> Iterator[Rule]:
    for _, entries in groupby(snapshot.scan(snapshot.tables.rules), lambda entry: entry[0][:-STAMP_SIZE]):
        *_, (_, stored) = entries
        if (rule := _decode(stored)).action:
            yield rule
