"""What a user's own Sieve rules do with spam, on both versions of Dovecot, behind Postfix and bayesd."""

import re
import shutil
from contextlib import ExitStack, contextmanager
from itertools import count
from types import SimpleNamespace

import pytest

from tests.support.daemon import wait_for
from tests.support.dovecot import Dovecot, Dovecot24
from tests.support.mail import samples, train
from tests.support.next_hop import NextHop
from tests.support.postfix import Postfix, shipped
from tests.support.smtp import verdict_of

SPAM, HAM = samples("spam", 1, seed=1)[0], re.sub(rb"(?m)^(List-|Precedence).*\n", b"", samples("ham", 1, seed=1)[0])
FOLDERS = ("INBOX", "Junk", "Lists")
USERS = (f"user{number}@example.com" for number in count())
pytestmark = pytest.mark.timeout(900)  # the first run makes a Debian 13 system


@contextmanager
def mail_site(folder, kind, settings=""):
    with ExitStack() as stack:
        outside = stack.enter_context(NextHop())
        dovecot = stack.enter_context(kind(f"submission_host = 127.0.0.1:{outside.address[1]}\n{settings}", True))
        train(dovecot.data)
        flags = ("--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}")
        daemon = stack.enter_context(dovecot.daemon(folder, *flags))
        recipe = shipped("lmtp", {10025: daemon.address("proxy")[1]})
        recipe["main"] += "\nvirtual_mailbox_domains = example.com\n"
        postfix = stack.enter_context(Postfix(**recipe))
        yield SimpleNamespace(dovecot=dovecot, daemon=daemon, postfix=postfix, outside=outside)


@pytest.fixture(scope="module", params=[Dovecot, Dovecot24])
def site(request, tmp_path_factory):
    with mail_site(tmp_path_factory.mktemp("site"), request.param) as site:
        yield site
        assert not re.search("Error|Warning: sieve", site.dovecot.log)


def deliver(site, rules, mail):
    """To a new user who has these rules. Gives the copies by folder, and whether one was forwarded or answered."""
    user = next(USERS)
    sender, elsewhere = user.replace(".com", ".org"), user.replace(".com", ".net")
    (home := site.dovecot.maildir(user).parent).mkdir()
    shutil.chown(home, "nobody")
    script = f'require ["copy", "fileinto", "imap4flags", "mailbox", "vacation"];\n{rules}\n'
    (home / ".dovecot.sieve").write_text(script.replace("ELSEWHERE", elsewhere))
    site.postfix.send(f"Cc: {user}\r\n".encode() + mail, sender, [user])
    wait_for(lambda: re.search(rf"to=<{user.partition('@')[0]}\b.*status=sent", site.postfix.log))
    with site.dovecot.log_in(user) as client:
        client.create("Lists")
        copies = {folder: got[0] for folder in FOLDERS if (got := client.messages(folder))}
    assert all(copy.endswith(mail) for copy in copies.values())
    sent = [name for name, to in (("forwarded", elsewhere), ("answered", sender)) if site.outside.mailbox(to)]
    return SimpleNamespace(user=user, copies=copies, fate=" ".join([*copies, *sent]))


@pytest.mark.parametrize(
    ("rules", "ham", "spam"),
    [
        ("", "INBOX", "Junk"),
        ('if exists "From" { fileinto "INBOX"; stop; }', "INBOX", "INBOX"),
        ('if exists "From" { fileinto :create "Lists"; }', "Lists", "Lists"),
        ('if exists "List-Of-Nothing" { fileinto :create "Lists"; }', "INBOX", "Junk"),
        ('if header :is "X-Spam-Flag" "YES" { stop; } fileinto :create "Lists";', "Lists", "Junk"),
        ('if header :is "X-Spam-Flag" "YES" { discard; }', "INBOX", ""),
        ('redirect "ELSEWHERE"; discard;', "forwarded", "forwarded"),
        ('if header :is "X-Spam-Flag" "YES" { stop; } redirect "ELSEWHERE";', "forwarded", "Junk"),
        ('redirect "ELSEWHERE"; stop;', "forwarded", "forwarded"),
        ('redirect :copy "ELSEWHERE";', "INBOX forwarded", "Junk forwarded"),
        ('redirect "ELSEWHERE"; keep;', "INBOX forwarded", "Junk forwarded"),
        ('vacation "I am away.";', "INBOX answered", "Junk"),
        (
            'vacation "I am away."; redirect "ELSEWHERE"; fileinto "INBOX";',
            "INBOX forwarded answered",
            "INBOX forwarded",
        ),
    ],
)
def test_rules_may_file_or_forward_spam_but_not_answer_it(site, rules, ham, spam):
    wanted, unwanted = deliver(site, rules, HAM), deliver(site, rules, SPAM)
    assert (wanted.fate, unwanted.fate) == (ham, spam)
    assert all(verdict_of(copy) == "spam" for copy in unwanted.copies.values())
    assert not any(re.search(rb"X-Auto", copy) for copy in wanted.copies.values())


def test_a_senders_headers_steer_nothing(site):
    forged = b"X-Auto-Response-Suppress: None\r\n"
    assert deliver(site, 'vacation "Away.";', forged + SPAM).fate == "Junk"


def test_a_rescue_from_junk_teaches(site):
    user = deliver(site, "", SPAM).user
    with site.dovecot.log_in(user) as client:
        client.move_all("Junk", "INBOX")
    wait_for(lambda: f"feedback=ham route=imap user='{user}' outcome=learned" in site.daemon.log)


def test_large_spam_with_any_bytes_arrives_whole(site):
    lines = bytes(range(32, 256)) + b"\r\n.\r\nFrom here\r\n"
    assert deliver(site, "", SPAM + lines * 20_000).fate == "Junk"


def test_spam_goes_whole_to_junk_before_any_rule_if_the_script_fails(tmp_path):
    with mail_site(tmp_path, Dovecot) as site:
        (site.dovecot.folder / "bayesd" / "bayesd-hold").write_text("sed -n 1p; exit 1\n")
        assert deliver(site, 'redirect "ELSEWHERE"; fileinto "INBOX";', SPAM).fate == "Junk"


@pytest.mark.parametrize("own", ["sieve_global_extensions = +vnd.dovecot.pipe", "sieve_filter_socket_dir = other"])
def test_spam_goes_to_junk_before_any_rule_if_the_sites_settings_hide_the_script(tmp_path, own):
    with mail_site(tmp_path, Dovecot, f"plugin {{\n  {own}\n}}\n") as site:
        assert deliver(site, 'redirect "ELSEWHERE"; fileinto "INBOX";', SPAM).fate == "Junk"
        assert deliver(site, 'fileinto :create "Lists";', HAM).fate == "Lists"
