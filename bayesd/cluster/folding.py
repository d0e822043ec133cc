"""Which node may fold. Two folds that were made apart cannot be merged, so silence never passes the right on.

- The node that made the fold in force makes the next. The ledger says who that is, whatever Redis has lost.
- Before the first fold, or if that node is retired, it is the first by id of the nodes that have made records,
  while all of them run.
- It waits for any member that is known to have records which it lacks, as one of them may be a fold.
"""

from typing import NamedTuple

from bayesd.cluster.connection import RETIRED
from bayesd.cluster.members import Roster
from bayesd.store.records import stamp_node
from bayesd.store.snapshot import Head


class Turn(NamedTuple):
    is_ours: bool
    awaited: tuple[str, ...]
    """The nodes that are away, and without which nobody folds."""


def whose_turn(roster: Roster, head: Head) -> Turn:
    own, retired = roster.own, roster.retired
    running = {own.node, *(peer.node for peer in roster.peers)}
    last = {stamp_node(head.fold).hex()} if head.fold else set()
    candidates = (last - retired) or ({node.hex() for node in head.seen} - retired) or running
    ahead = {member.node for member in roster.others if own.lacks(member)} - retired
    awaited = tuple(sorted((candidates | ahead) - running))
    return Turn(own.node == min(candidates) and not (awaited or ahead), awaited)


def advice(awaited: tuple[str, ...]) -> str:
    return (
        f"the ledger is over store.max_lessons, and folding waits for node {', '.join(awaited)}. "
        f"Start it, or if it is gone for good, send Redis `SADD {RETIRED} {' '.join(awaited)}`"
    )
