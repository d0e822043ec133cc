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
from contextlib import suppress
from pathlib import Path

from bayesd.address import Address
from bayesd.doctor.clients import cause, expect, http_request, mail_client
from bayesd.doctor.findings import Finding, fault, ok, warning
from bayesd.doctor.site import Site, dialled, is_local
from bayesd.engine.engine import Engine
from bayesd.engine.history import Selection
from bayesd.errors import StoreError
from bayesd.mail.extract import extract
from bayesd.store.files import TEACH_TOKEN, read_token

ROUNDCUBE_TOKEN = Path("/etc/roundcube/bayesd-token")
PROBER = "doctor@bayesd.invalid"
_PROBE = "From: office@example.org\r\nSubject: Your free offer\r\n\r\nThanks for the meeting. Click here to win.\r\n"
_RECENT = 1000  # lessons
_ATTEMPTS = 10


def probe_message() -> str:
    """A message that nobody has taught."""
    return _PROBE + os.urandom(12).hex()


def check_feedback(site: Site, engine: Engine, by_mail: bool | None, by_moves: bool) -> Iterator[Finding]:
    """`by_mail` and `by_moves` say which routes Postfix and Dovecot have. The first is None if that is unknown."""
    listener = site.listeners.get("feedback")
    if listener and by_mail is False and is_local(listener):
        yield warning(
            "the feedback listener is on, but Postfix sends no reports to it",
            "add the recipe config/postfix/feedback, or unset feedback.listen",
        )
    elif listener and site.daemon:
        yield _send_probe(
            dialled(listener), site, "a report by mail" if by_mail else "a report to the feedback listener"
        )
    if not (listener or by_moves):
        yield from _check_other_routes(site, engine)
    yield from _check_roundcube(site)
    if site.daemon and "http" in site.listeners:
        yield _compare_models(dialled(site.listeners["http"]), site, engine)
    elif site.daemon:
        yield warning(
            "the HTTP listener is off, so the API cannot teach, and the daemon's model cannot be checked",
            "set http.listen",
        )
    yield from _check_user_names(engine)


def _check_other_routes(site: Site, engine: Engine) -> Iterator[Finding]:
    routes = {lesson.route for lesson in engine.history(Selection(), _RECENT) if lesson.user}
    if "mail" in routes:
        yield warning(
            "users have reported by mail, but the feedback listener is off",
            'set feedback.listen = "127.0.0.1:10027", and reload the daemon',
        )
    elif not (routes & {"api", "imap", "spamd"} or site.config.spamd.allow_tell):
        yield warning(
            "users have no way to report mistakes",
            "add the recipe config/dovecot or config/postfix/feedback; docs/teaching.md has other routes",
        )


def _check_roundcube(site: Site) -> Iterator[Finding]:
    folder = site.config.data_dir
    with suppress(StoreError):  # there is no such file, or it is closed to this user
        if read_token(ROUNDCUBE_TOKEN.parent, ROUNDCUBE_TOKEN.name) == read_token(folder):
            yield fault(
                f"the web server can read everybody's recent mail with the token in {ROUNDCUBE_TOKEN}",
                f"copy {folder / TEACH_TOKEN} over it; then delete {folder / 'token'} and restart the daemon",
            )


def _send_probe(address: Address, site: Site, what: str) -> Finding:
    report = f"From: {PROBER}\r\nContent-Type: message/rfc822\r\n\r\n{probe_message()}"
    try:
        with mail_client(address, "smtp", site.config.hostname) as client:
            for mailbox in ("spam", "ham", "forget"):
                client.rset()
                expect(250, client.mail(PROBER))
                expect(250, client.rcpt(f"{mailbox}@bayesd.invalid"))
            expect(250, client.data(report))
    except OSError as error:
        return fault(
            f"{what} does not reach the ledger: {cause(error)}",
            "see the daemon's log; the usual cause is a full or read-only disk",
        )
    return ok(f"{what} reaches the daemon's ledger")


def _compare_models(address: Address, site: Site, engine: Engine) -> Finding:
    folder = site.config.data_dir
    restart = "restart the daemon: the store or its token has been replaced since it started"
    try:
        token = read_token(folder)
        theirs = json.loads(http_request(address, "/api/status", token))
        if theirs["node"] != engine.node.hex():
            return fault(f"the daemon has another ledger open than the one in {folder}", restart)
        if site.daemon and site.daemon.scoring != site.config.scoring:
            return ok("the daemon has this store's ledger open")
        for _ in range(_ATTEMPTS):  # a lesson that comes between the two scores makes them differ
            if _scores_agree(address, token, engine):
                return ok("the daemon scores with this store's ledger, up to its latest lesson")
            time.sleep(0.2)
    except OSError as error:
        return fault(f"the API cannot be used with the token in {folder}: {cause(error)}", restart)
    if not engine.is_settled():
        return warning("the daemon is still relearning, so its scores cannot be compared", "run the doctor again later")
    return fault("the daemon's scores are not those that this store's ledger gives", restart)


def _scores_agree(address: Address, token: str, engine: Engine) -> bool:
    """Whether the daemon has our latest lesson, and gives a message the score that we work out from the ledger."""
    theirs = json.loads(http_request(address, "/api/status", token))
    log_odds = json.loads(http_request(address, "/api/score", token, _PROBE.encode()))["log_odds"]
    ours = engine.score(extract(_PROBE.encode()))
    return theirs["last_lesson"] == engine.status().last_lesson and math.isclose(log_odds, ours.log_odds, abs_tol=1e-3)


def _check_user_names(engine: Engine) -> Iterator[Finding]:
    """A user's lessons only act at once on mail that is scanned under the same name."""
    name = engine.users.recipient  # a rule that has been added since settles the matter
    lessons = Counter(name(lesson.user) for lesson in engine.history(Selection(), _RECENT) if lesson.user)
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
