"""bayesd behind the real rspamd or SpamAssassin, set up as docs/requests.md says, with Postfix and Dovecot."""

import json
import re
import tomllib
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import neighbours
from tests.support.daemon import free_port, wait_for
from tests.support.dovecot import Dovecot
from tests.support.lived_in import signed, verifies
from tests.support.mail import message, samples, train
from tests.support.neighbours import LISTED
from tests.support.postfix import Postfix, shipped
from tests.support.smtp import forward, verdict_of

SPAM, HAM = samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]
USERS = (f"user{number}@example.com" for number in count())
CLAIMS_SPAM = b"X-Spam-Flag: YES\r\nx-spam-flag : yes\r\nX-Spam-Flag:\r\n YES\r\nX-Spam: Yes\r\nX-Bayesd: spam\r\n"
CLAIMS_HAM = b'X-Spam-Flag: NO\r\nX-Spam: No\r\nX-Bayesd: ham; probability=0; id=0; by="allow"\r\n' * 2


def documented_settings(client, flags):
    page = (Path(__file__).parents[2] / "docs" / "requests.md").read_text()
    lines = [
        f"other_filter.{name} = {json.dumps([client, *flags, *tomllib.loads(line)[name][1:]])}\n"
        for line, name in re.findall(rf'((learn_\w+) = \["{client}".*?\])', page)
    ]
    assert len(lines) == 2
    return "headers.keep_spam_flag = true\n" + "".join(lines)


@pytest.fixture(scope="module", params=["rspamd lmtp", "rspamd milter", "spamassassin lmtp"])
def site(request, tmp_path_factory):
    name, way = request.param.split()
    ports = {10025: free_port(), 10028: free_port()}
    with ExitStack() as stack:
        other = stack.enter_context(getattr(neighbours, name)(tmp_path_factory.mktemp("other")))
        dovecot = stack.enter_context(Dovecot(recipe=True))
        train(dovecot.data)
        flags = ["--listen", f"127.0.0.1:{ports[10025]}", "--milter", f"127.0.0.1:{ports[10028]}"]
        flags += ["--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}"]
        settings = documented_settings("rspamc" if name == "rspamd" else "spamc", other.flags)
        daemon = stack.enter_context(dovecot.daemon(tmp_path_factory.mktemp("site"), *flags, settings=settings))
        lines = shipped("beside lmtp" if way == "lmtp" else "beside", ports)
        lines["main"] += f"virtual_mailbox_domains = example.com\nsmtpd_milters = inet:127.0.0.1:{other.port}\n"
        if way == "milter":
            lines["main"] += f"  inet:127.0.0.1:{ports[10028]}\nvirtual_transport = lmtp:127.0.0.1:{dovecot.lmtp}\n"
        postfix = stack.enter_context(Postfix(**lines))
        yield SimpleNamespace(other=other, dovecot=dovecot, daemon=daemon, postfix=postfix)


def deliver(site, mail):
    """To a new user."""
    user = next(USERS)
    site.postfix.send(mail, recipients=[user])
    with site.dovecot.log_in(user) as client:
        ((folder, copy),) = wait_for(lambda: [(at, got) for at in ("INBOX", "Junk") for got in client.messages(at)])
    return SimpleNamespace(user=user, folder=folder, copy=copy)


@pytest.mark.parametrize(
    ("mail", "ours", "folder"),
    [(HAM, "ham", "INBOX"), (SPAM, "spam", "Junk"), (LISTED + HAM, "ham", "Junk"), (LISTED + SPAM, "spam", "Junk")],
    ids=["neither", "bayesd", "the other", "both"],
)
def test_either_filters_spam_reaches_junk_whatever_the_sender_claims(site, mail, ours, folder):
    got = deliver(site, signed(mail))
    assert (verdict_of(got.copy), got.folder, verifies(got.copy)) == (ours, folder, True)
    assert deliver(site, (CLAIMS_SPAM if folder == "INBOX" else CLAIMS_HAM) + mail).folder == folder


def test_a_claim_gains_nothing_in_mail_too_large_for_spamassassin(site):
    assert deliver(site, CLAIMS_SPAM + HAM + b"Some more words.\r\n" * 40_000).folder == "INBOX"


def test_an_attached_messages_flag_stays(site):
    mail = forward(b"X-Spam-Flag: YES\r\n" + HAM)
    assert deliver(site, mail).copy.endswith(mail.partition(b"\r\n\r\n")[2])


def test_an_allow_rule_overrules_the_other_filter_too(site):
    site.daemon.run("allow", "billing@example.net", "--unverified")
    assert deliver(site, LISTED + message(sender="billing@example.net")).folder == "INBOX"


def test_one_move_teaches_both(site):
    missed, junked = samples("ham", 2, seed=2)
    taught = []
    for mail, source, target in [
        (SPAM, "Junk", "Deleted Items"),
        (missed, "INBOX", "Junk"),
        (LISTED + junked, "Junk", "Projects"),
    ]:
        user = deliver(site, mail).user
        with site.dovecot.log_in(user) as client:
            client.move_all(source, target)
        site.dovecot.wait_for_spool()
        taught.append((re.findall(rf"feedback=(\w+) route=imap user='{user}'", site.daemon.log), site.other.learned()))
    assert taught == [([], (0, 0)), (["spam"], (1, 0)), (["ham"], (1, 1))]
    assert "other_filter" not in site.daemon.log


def test_the_doctor_notices_if_postfix_leaves_a_senders_flag(site):
    def findings():
        return site.daemon.run("doctor", "--postfix", site.postfix.folder, code=None).stdout

    checks = site.postfix.setting("header_checks")
    site.postfix.configure("-X", "header_checks")
    assert b"leaves a sender's X-Spam-Flag" in findings()
    site.postfix.configure("-e", f"header_checks = {checks}")
    assert b"X-Spam-Flag" not in findings()


def test_a_move_teaches_us_though_the_other_filters_command_fails(tmp_path):
    settings = '[other_filter]\nlearn_spam = ["/missing"]\nlearn_ham = ["sh", "-c", "echo refused; exit 3"]\n'
    with Dovecot(recipe=True) as dovecot, dovecot.daemon(tmp_path, settings=settings) as daemon:
        with dovecot.log_in(next(USERS)) as client:
            client.upload("Junk", HAM)
            client.move_all("Junk", "INBOX")
        dovecot.wait_for_spool()
        assert re.findall(r"feedback=(\w+) route=imap", daemon.log) == ["spam", "ham"]
        assert "learn_spam failed: [Errno 2] No such file or directory: '/missing'" in daemon.log
        assert "learn_ham failed with exit code 3: 'refused'" in daemon.log
