"""That feedback reaches the model that scores, shown link by link without teaching anything.

The probe is a report to forget@ about a message that has never existed. It takes a real report's whole way, as far
as a write transaction on the ledger, and there changes nothing.
"""

import json
import math
import os
import time
from collections import Counter
from collections.abc import Iterator

from bayesd.address import Address
from bayesd.doctor.clients import cause, expect, http_request, mail_client
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.setup import Setup, dialled
from bayesd.engine.engine import Engine
from bayesd.engine.history import Selection, history
from bayesd.engine.status import status
from bayesd.mail.extract import extract
from bayesd.store.files import read_token

_PROBER = "doctor@bayesd.invalid"
_PROBE = "From: office@example.org\r\nSubject: Your free offer\r\n\r\nThanks for the meeting. Click here to win.\r\n"
_RECENT = 1000  # lessons
_ATTEMPTS = 10


def check_feedback(setup: Setup, engine: Engine) -> Iterator[Finding]:
    if setup.daemon and "feedback" in setup.listeners:
        yield _send_probe(dialled(setup.listeners["feedback"]), setup)
    if setup.daemon and "http" in setup.listeners:
        yield _compare_models(dialled(setup.listeners["http"]), setup, engine)
    elif setup.daemon:
        yield warning(
            "the HTTP listener is off, so moves to Junk cannot teach, and the daemon's model cannot be checked",
            "set http.listen",
        )
    yield from _check_user_names(engine)


def _send_probe(address: Address, setup: Setup) -> Finding:
    report = f"From: {_PROBER}\r\nContent-Type: message/rfc822\r\n\r\n{_PROBE}{os.urandom(12).hex()}"
    try:
        with mail_client(address, "smtp", setup.config.hostname) as client:
            for mailbox in ("spam", "ham", "forget"):
                client.rset()
                expect(250, client.mail(_PROBER))
                expect(250, client.rcpt(f"{mailbox}@bayesd.invalid"))
            expect(250, client.data(report))
    except OSError as error:
        return fault(
            f"a report by mail does not reach the ledger: {cause(error)}",
            "see the daemon's log; the usual cause is a full or read-only disk",
        )
    return ok("a report by mail reaches the daemon's ledger")


def _compare_models(address: Address, setup: Setup, engine: Engine) -> Finding:
    folder = setup.config.data_dir
    restart = "restart the daemon: the store or its token has been replaced since it started"
    try:
        token = read_token(folder)
        theirs = json.loads(http_request(address, "/api/status", token))
        if theirs["node"] != engine.ledger.node.hex():
            return fault(f"the daemon has another ledger open than the one in {folder}", restart)
        if setup.daemon and setup.daemon.scoring != setup.config.scoring:
            return ok("the daemon has this store's ledger open")
        for _ in range(_ATTEMPTS):  # a lesson that comes between the two scores makes them differ
            if _scores_agree(address, token, engine):
                return ok("the daemon scores with this store's ledger, up to its latest lesson")
            time.sleep(0.2)
    except OSError as error:
        return fault(f"the API cannot be used with the token in {folder}: {cause(error)}", restart)
    if not engine.replayer.is_settled():
        return warning("the daemon is still relearning, so its scores cannot be compared", "run the doctor again later")
    return fault("the daemon's scores are not those that this store's ledger gives", restart)


def _scores_agree(address: Address, token: str, engine: Engine) -> bool:
    """Whether the daemon has our latest lesson, and gives a message the score that we work out from the ledger."""
    theirs = json.loads(http_request(address, "/api/status", token))
    log_odds = json.loads(http_request(address, "/api/score", token, _PROBE.encode()))["log_odds"]
    ours = engine.score(extract(_PROBE.encode()))
    return theirs["last_lesson"] == status(engine).last_lesson and math.isclose(log_odds, ours.log_odds, abs_tol=1e-3)


def _check_user_names(engine: Engine) -> Iterator[Finding]:
    """A user's lessons only act at once on mail that is scanned under the same name."""
    name = engine.users.recipient  # a rule that has been added since settles the matter
    lessons = Counter(name(lesson.user) for lesson in history(engine, Selection(), _RECENT) if lesson.user)
    recipients = set(map(name, engine.receipts.users())) if lessons and engine.receipts.path.exists() else set()
    if not recipients:
        return
    by_local_part = {recipient.partition("@")[0]: recipient for recipient in sorted(recipients)}
    strangers = [user for user, _ in lessons.most_common() if user not in recipients]
    lookalikes = [user for user in strangers if user.partition("@")[0] in by_local_part]
    if lookalikes:
        user = lookalikes[0]
        recipient = by_local_part[user.partition("@")[0]]
        domains = [name.partition("@")[2] for name in (user, recipient) if "@" in name]
        if len(domains) == 1:
            fix = f'set users.default_domain = "{domains[0]}"'
        else:
            fix = f"if they are one person, add the line `{recipient} {user}` to users.alias_file"
        yield warning(f"{user} reports mail, but mail is scanned for {recipient}, who gains little from it", fix)
    elif len(strangers) == len(lessons):
        yield warning(
            f"none of the users who report mail, such as {strangers[0]}, is among the recipients of scanned mail",
            "map each address to its login in users.alias_file",
        )
    else:
        yield ok("users report under the names that their mail is scanned for")
