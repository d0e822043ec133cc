"""Every recipe, with real mail, on a site whose Postfix and Dovecot already do other things."""

import json
import re
import smtplib

import pytest

from bayesd.mail.extract import extract
from bayesd.mail.mime import read_message
from tests.support.corpora import corpus
from tests.support.daemon import wait_for
from tests.support.lived_in import lived_in, send_from_outside, signed, submit, verifies
from tests.support.mail import message, samples
from tests.support.recipes import add_outgoing_milter, site
from tests.support.smtp import INBOX, SALES, forward, verdict_of

SPAM, HAM = samples("spam", 1, seed=1)[0], b"X-Mailer: Plain\r\n" + samples("ham", 1, seed=1)[0]
RECIPES = ["lmtp", "content-filter", "milter", "before-queue"]
FORGERY = message("Pay this today", sender="accounts@example.com", headers="Date: 1 Jan 2027 10:00 +0000\n")


@pytest.fixture(scope="module")
def around():
    with lived_in() as around:
        yield around


def received(site, raw, user, folder="INBOX"):
    send_from_outside(site.ports[25], raw, [user])

    def find():
        with site.dovecot.log_in(user) as client:
            return [each for each in client.messages(folder) if each.endswith(raw[-200:])]

    (got,) = wait_for(find)
    return got


def problems(site):
    done = site.daemon.run(
        "doctor", "--json", "--postfix", site.postfix.folder, "--dovecot", site.dovecot.folder, code=None
    )
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    return [
        "{level}: {text}; {fix}".format(**each)
        for each in findings
        if each["level"] != "ok" and "SMTPUTF8" not in each["text"]
    ]


@pytest.mark.parametrize("recipe", RECIPES)
def test_mail_and_reports_flow_and_the_site_keeps_doing_what_it_did(around, tmp_path, recipe):
    with site(around, tmp_path, recipe) as it:
        assert verdict_of(received(it, SPAM, INBOX, "Junk")) == "spam"
        wanted = received(it, signed(HAM), INBOX)
        assert (verdict_of(wanted), verifies(wanted), b"X-Mailer" in wanted) == ("ham", True, True)
        forged = received(it, FORGERY, SALES)
        assert b"DKIM-Signature" not in forged
        with pytest.raises(smtplib.SMTPRecipientsRefused, match="Sender address rejected"):
            send_from_outside(it.ports[25], HAM, [INBOX], sender="office@example.net")

        friend = f"{recipe}@example.org"
        submit(it.ports[587], it.dovecot, SALES, FORGERY, [friend])
        (sent,) = wait_for(lambda: around.smarthost.mailbox(friend))
        assert (verifies(sent), b"X-Bayesd" in sent) == (True, False)
        submit(it.ports[587], it.dovecot, SALES, forward(forged), ["spam@reports.example.com"])
        wait_for(lambda: f"feedback=spam route=mail user='{SALES}' outcome=learned" in it.daemon.log)

        if recipe == "before-queue":
            (finding,) = problems(it)
            assert finding.startswith("fault: Postfix shows its milters no message")
        else:
            assert (b"dkim=pass" in wanted, b"dmarc=fail" in forged) == (True, True)
            assert problems(it) == []


@pytest.mark.parametrize("recipe", RECIPES)
def test_corpus_mail_arrives_with_one_verdict_and_its_body_unchanged(around, tmp_path, recipe):
    mails = [re.sub(rb"\r*\n|\r", b"\r\n", raw.rstrip() + b"\n") for _, raw in corpus("spamassassin")[::200]]
    with site(around, tmp_path, recipe) as it, it.dovecot.log_in(INBOX) as client:
        for raw in mails:
            send_from_outside(it.ports[25], raw, [INBOX])
        got = wait_for(lambda: len(got := client.messages("INBOX") + client.messages("Junk")) == len(mails) and got)
    assert sorted(each.partition(b"\r\n\r\n")[2] for each in got) == sorted(
        each.partition(b"\r\n\r\n")[2] for each in mails
    )
    assert {each.count(b"\nX-Bayesd: ") for each in got} == {1}


def test_a_reply_teaches_that_the_answered_message_is_ham(around, tmp_path):
    def reply(original, to=None, subject="Re: it", headers=""):
        field = read_message(original).field
        headers += f"In-Reply-To: {field(b'message-id').decode().strip()}\n"
        answer = message(subject, "Thank you, see you at the meeting.", INBOX, headers)
        submit(it.ports[587], it.dovecot, INBOX, answer, [to or extract(original).address])

    with site(around, tmp_path, "lmtp") as it:
        add_outgoing_milter(it)
        other, colleagues = samples("ham", 2, seed=5)
        for raw, user, folder in (
            (HAM, INBOX, "INBOX"),
            (other, INBOX, "INBOX"),
            (colleagues, SALES, "INBOX"),
            (SPAM, INBOX, "Junk"),
        ):
            received(it, raw, user, folder)
        reply(SPAM)
        reply(colleagues)
        reply(other, headers="Auto-Submitted: auto-replied\n")
        reply(other, subject="Fwd: it")
        reply(other, to="helpdesk@example.org")
        reply(HAM)
        wait_for(lambda: "route=implied" in it.daemon.log)
        lesson = json.loads(it.daemon.run("history", "--json", "--route", "implied").stdout)
        assert (lesson["user"], lesson["label"], lesson["subject"]) == (INBOX, "ham", extract(HAM).subject.decode())
        assert verifies(wait_for(lambda: around.smarthost.mailbox(extract(HAM).address))[-1])
        assert problems(it) == []


def test_rspamds_sieve_scripts_and_ours_both_run(around, tmp_path):
    with site(around, tmp_path, "lmtp") as it, it.dovecot.log_in(INBOX) as client:
        assert b"QUOTA" in client.capability()[1][0]
        received(it, b"X-Spam: Yes\r\n" + HAM, INBOX, "Junk")
        client.move_all("Junk", "INBOX")
        client.move_all("INBOX", "Junk")
        it.dovecot.wait_for_spool()
        assert around.learned() == ["learn_ham", "learn_spam"]
        assert re.findall(r"feedback=(\w+) route=imap", it.daemon.log) == ["ham", "spam"]
        assert not re.search("Error|Warning", it.dovecot.log)


def test_the_doctor_finds_each_break_in_dovecots_route(around, tmp_path):
    with site(around, tmp_path, "lmtp") as it:
        ours = it.dovecot.folder / "bayesd"
        (ours / "bayesd-spool").chmod(0o644)
        assert "fault: a move in Dovecot teaches nothing: daemon cannot run" in problems(it)[0]
        (ours / "bayesd-spool").chmod(0o755)
        for file, old, new, words in [
            (ours / "dovecot-2.3.conf", "0660", "0666", "any local account can write"),
            (ours / "dovecot-2.3.conf", "data/spool", "other/spool", "but this daemon reads"),
            (ours / "dovecot-2.3-defaults.conf", "mailbox9_", "mailbox11_", "a gap in the rules' numbers"),
            (ours / "report-move.sieve", '"imapsieve",', '"imapsift",', "cannot run"),
            (it.dovecot.config, "sieve_pipe_bin_dir", "sieve_pipe_socket_dir", "no socket in sieve_pipe_socket_dir"),
            (it.dovecot.config, "+vnd.dovecot.pipe", "", "may not pipe"),
            (ours / "dovecot-2.3.conf", "bayesd/bayesd-hold", "bayesd/gone", "defers all spam"),
            (ours / "file-spam.sieve", "fileinto :create", "filein", "cannot run"),
            (ours / "dovecot-2.3.conf", "listener bayesd-hold", "listener other", "before users' own Sieve rules"),
            (it.dovecot.config, "+vnd.dovecot.filter", "", "before users' own Sieve rules"),
        ]:
            sound = file.read_text()
            file.write_text(sound.replace(old, new))
            assert re.match(f"{'warning' if 'own Sieve' in words else 'fault'}: .*{words}", problems(it)[0])
            file.write_text(sound)
