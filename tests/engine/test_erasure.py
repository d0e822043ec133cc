"""After an erasure, nothing in the store leads to the user."""

import subprocess
import time

import pytest

from bayesd.engine.history import Selection
from bayesd.engine.samples import Scanned, make_receipt
from bayesd.mail.origin import Envelope
from bayesd.mail.reading import read_mail
from bayesd.store.receipts import new_id
from bayesd.verdict import Score
from tests.support.dovecot import SHIPPED
from tests.support.mail import message

DESK, SALES = "desk@example.com", "sales@example.com"


def scanned(engine, sender, login=""):
    """Leave the receipt of a message to a colleague, and give its id."""
    made = time.time_ns() - 2 * 10**9
    reading = read_mail(message(sender, sender=sender), (), Envelope(sender))
    scan = Scanned(made, new_id(made, engine.node), "milter", [SALES], Score("spam", 9, 0), *reading, login=login)
    engine.receipts.add([make_receipt(scan)], dict.fromkeys(scan.series, 1))
    return scan.id


@pytest.mark.parametrize(("sender", "login"), [("info@example.com", DESK), ("Desk+bills@example.com", "")])
def test_the_mail_that_a_user_sent_goes_on_every_node(data, new_engine, sender, login):
    engine, other_node = new_engine(), new_engine("other")
    theirs, kept = scanned(engine, sender, login), scanned(engine, "office@example.org")
    elsewhere = scanned(other_node, sender, login)
    engine.automatic.take(time.time_ns())
    engine.erase(DESK)
    other_node.replica().enter([engine.replica().segment(engine.node, b"", 1 << 30)])
    assert [bool(engine.receipts.get(each)) for each in (theirs, kept)] == [False, True]
    assert (other_node.receipts.get(elsewhere), other_node.receipts.sent_spam(0)) == (None, {})
    automatic = [engine.extract_of(each.stamp).subject for each in engine.history(Selection(route="auto"))]
    assert automatic == [b"office@example.org"]


def test_reports_that_wait_in_the_spool_go(data, new_engine):
    for user in ("Desk@Example.com", SALES):
        command = ["sh", SHIPPED / "bayesd-spool", data / "spool", "move", user, "Junk", "INBOX"]
        subprocess.run(command, input=message(), env={"USER": user}, check=True)
    new_engine().erase(DESK)
    assert [file.read_bytes().split(b"\0")[1].decode() for file in (data / "spool").iterdir()] == [SALES]
