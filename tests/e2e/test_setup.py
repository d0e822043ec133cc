"""`bayesd setup` on real Postfix and Dovecot."""

import json
import os
import re
import shutil
import signal
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from bayesd.config import load_config
from bayesd.mail.extract import extract
from bayesd.mail.mime import read_message
from bayesd.store.presence import running
from tests.support.daemon import free_port, run_bayesd, wait_for
from tests.support.dovecot import Dovecot
from tests.support.lived_in import lived_in, send_from_outside, signed, submit, verifies
from tests.support.mail import message, samples, train
from tests.support.postfix import Postfix
from tests.support.smtp import INBOX, forward, verdict_of
from tests.support.stock_debian import run_in_a_copy

SPAM, HAM = samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]
MASTER = """
127.0.0.1:{submission} inet n - n - - smtpd
  -o smtpd_tls_security_level=encrypt
  -o smtpd_sasl_auth_enable=yes
  -o smtpd_relay_restrictions=permit_sasl_authenticated,reject
lda unix - n n - - pipe
  flags=DRhu user=nobody argv=/usr/lib/dovecot/dovecot-lda -c {dovecot} -f ${{sender}} -d ${{recipient}}
"""
LMTP_SOCKET = "service lmtp {\n  unix_listener postfix-lmtp {\n    user = postfix\n  }\n}\n"
LDA = "service stats {\n  unix_listener stats-writer {\n    mode = 0666\n  }\n}\nlda_mailbox_autocreate = yes\n"


@pytest.fixture(scope="module")
def around():
    with lived_in() as around:
        yield around


@contextmanager
def site(around, folder, main="", dovecot=""):
    """A lived-in Postfix that delivers to Dovecot by LMTP, unless `main` says otherwise."""
    submission, config, data = free_port(), folder / "etc" / "bayesd.toml", folder / "data"
    with Dovecot(around.dovecot + LMTP_SOCKET + dovecot) as dovecot:
        delivery = (
            main
            if "virtual_transport" in main
            else f"{main}\nvirtual_transport = lmtp:unix:{dovecot.folder}/run/postfix-lmtp"
        )
        master = MASTER.format(submission=submission, dovecot=dovecot.config)
        with Postfix(around.main(dovecot) + delivery, master, around.smarthost.address[1]) as postfix:

            def setup(*flags, code=0):
                places = "--postfix", postfix.folder, "--dovecot", dovecot.folder
                done = bayesd("setup", *places, *flags, code=None)
                assert done.returncode == code, (done.stdout + done.stderr).decode()
                return (done.stdout + done.stderr).decode()

            def bayesd(*words, **options):
                return run_bayesd(*words, "--config", config, "--data", data, **options)

            def files():
                paths = [*postfix.folder.glob("*.cf"), dovecot.config, *dovecot.folder.glob("bayesd*/**/")]
                paths += [*dovecot.folder.glob("bayesd/*"), *folder.glob("etc"), *folder.glob("etc/**/*")]
                return {path: (path.is_file() and path.read_bytes(), path.stat().st_mode) for path in paths}

            def received(raw, mailbox):
                send_from_outside(postfix.address[1], raw, [INBOX])
                with dovecot.log_in(INBOX) as client:
                    client.create(mailbox)
                    return wait_for(lambda: [each for each in client.messages(mailbox) if each.endswith(raw[-200:])])[0]

            try:
                yield SimpleNamespace(**locals())
            finally:
                if daemon := running(data):
                    os.kill(daemon.pid, signal.SIGTERM)
                    wait_for(lambda: not running(data))


def lessons(it, route):
    return [json.loads(line)["label"] for line in it.bayesd("history", "--json", "--route", route).stdout.splitlines()]


def test_stock_debian_from_nothing_to_filtered_mail_and_back(tmp_path):
    assert run_in_a_copy(tmp_path) == 0


def test_a_lived_in_site_from_nothing_to_filtered_mail_and_back(around, tmp_path):
    with site(around, tmp_path) as it, it.dovecot.log_in(INBOX) as client:
        for label, folder in (("spam", "Junk"), ("ham", "Archive")):
            for raw in samples(label, 150):
                client.upload(folder, raw, r"(\Seen)")
        before = it.files()
        assert "Nothing was changed" in it.setup()
        assert (it.files(), it.data.exists()) == (before, False)

        said = it.setup("--yes")
        assert "Postfix delivers by LMTP" in said
        assert "+virtual_transport = bayesd-lmtp:inet:127.0.0.1:" in said
        assert load_config(it.config, {}).senders.authserv_ids == ("mail.example.com",)
        it.bayesd("learn", "mailboxes", f"{it.dovecot.folder}/mail/{{user}}/Maildir")
        assert verdict_of(it.received(SPAM, "Junk")) == "spam"
        wanted = it.received(signed(HAM), "INBOX")
        assert verifies(wanted)
        answered = (
            f"In-Reply-To: {read_message(HAM).field(b'message-id').decode().strip()}\nDate: 1 Jan 2027 10:00 +0000\n"
        )
        submit(it.submission, it.dovecot, INBOX, message("Re: it", "See you.", INBOX, answered), [extract(HAM).address])
        assert verifies(wait_for(lambda: around.smarthost.mailbox(extract(HAM).address))[0])
        assert wait_for(lambda: lessons(it, "implied")) == ["ham"]
        with it.dovecot.log_in(INBOX) as later:
            later.move_all("INBOX", "Junk")
        assert wait_for(lambda: lessons(it, "imap")) == ["spam"]
        assert around.learned()[-1] == "learn_spam"

        attached = it.files()
        assert "There is nothing to change" in it.setup("--yes")
        assert it.files() == attached
        it.setup("--undo", "--yes")
        assert (it.files(), running(it.data)) == (before, None)
        assert b"X-Bayesd" not in it.received(message(), "INBOX")


def test_beside_another_filter_it_shadows_until_it_is_switched(around, tmp_path):
    with site(around, tmp_path) as it:
        train(it.data)
        it.postfix.configure("-e", f"smtpd_milters = {it.postfix.setting('smtpd_milters')}, unix:rspamd/milter.sock")
        for file in (it.postfix.folder / "main.cf", it.postfix.folder / "master.cf"):
            file.symlink_to(file.rename(file.with_suffix(".live")))
        before = it.files()
        assert "another filter (unix:rspamd/milter.sock)" in it.setup("--yes")
        flagged = it.received(b"X-Spam-Flag: YES\r\n" + SPAM, "INBOX")
        assert (verdict_of(flagged), b"X-Spam-Flag: YES" in flagged) == ("spam", True)
        assert "There is nothing to change" in it.setup("--yes")
        it.setup("--switch", "--yes")
        it.received(samples("spam", 1, seed=2)[0], "Junk")
        it.setup("--undo", "--yes")
        assert it.files() == before


def test_where_dovecots_lda_delivers_it_becomes_a_milter_and_fits_the_sites_names(around, tmp_path):
    own = """namespace inbox {
      mailbox Rubbish {
        auto = subscribe
        special_use = \\Junk
      }
    }
    plugin {
      sieve_plugins = sieve_imapsieve
      imapsieve_mailbox1_name = *
    }
    """
    with site(around, tmp_path, "virtual_transport = lda", own + LDA) as it:
        (it.dovecot.folder / "log").chmod(0o666)  # the delivery agent writes to it itself
        it.config.parent.mkdir()
        it.config.write_bytes(f'\ufeff# Ours\r\nmilter.listen = "127.0.0.1:{free_port()}"\r\n'.encode())
        train(it.data)
        before = it.files()
        said = it.setup("--yes")
        assert ("becomes its last milter" in said, "Left to you: Spam" in said) == (True, False)
        assert it.config.read_text().startswith("# Ours")
        assert b"dmarc=" in it.received(SPAM, "Rubbish")
        with it.dovecot.log_in(INBOX) as client:
            client.move_all("Rubbish", "INBOX")
        assert wait_for(lambda: lessons(it, "imap")) == ["ham"]
        assert "There is nothing to change" in it.setup("--yes")
        it.setup("--undo", "--yes")
        assert it.files() == before


def test_a_dovecot_that_it_cannot_join_is_left_alone_and_users_report_by_mail(around, tmp_path):
    with site(around, tmp_path, dovecot="plugin {\n  sieve_before10 = /nowhere\n}\n") as it:
        before = it.dovecot.config.read_bytes()
        said = it.setup("--yes")
        assert re.search(r"Left to you: Dovecot's Sieve rules already use(?s:.*)imapsieve_mailbox10_before", said)
        assert it.dovecot.config.read_bytes() == before
        submit(it.submission, it.dovecot, INBOX, forward(SPAM), ["spam@reports.example.com"])
        assert wait_for(lambda: lessons(it, "mail")) == ["spam"]
        assert "There is nothing to change" in it.setup("--yes")


def test_a_failed_step_puts_everything_back(around, tmp_path):
    with site(around, tmp_path, dovecot="service imap {\n  extra_groups = mail\n}\n") as it:
        before = it.files()
        said = it.setup("--yes", code=1)
        assert ("IMAP processes cannot write" in said, "has put everything back" in said) == (True, True)
        assert (it.files(), it.data.exists()) == (before, False)
        assert b"X-Bayesd" not in it.received(message(), "INBOX")


def test_copies_of_the_settings_are_wired_and_the_running_servers_hear_nothing(around, tmp_path):
    with site(around, tmp_path) as it:
        copies = {name: tmp_path / name for name in ("postfix", "dovecot")}
        for source in (it.postfix.folder / "main.cf", it.postfix.folder / "master.cf", it.dovecot.config):
            (folder := copies["dovecot" if source.suffix == ".conf" else "postfix"]).mkdir(exist_ok=True)
            shutil.copy2(source, folder)
        places = "--postfix", copies["postfix"], "--dovecot", copies["dovecot"]
        before = it.files()
        said = it.setup(*places, "--yes")
        assert all(f"{name} is not running with these settings" in said for name in ("Postfix", "Dovecot"))
        assert all(str(path) in said for path in (it.data, it.config, it.config.with_suffix(".setup")))
        assert "bayesd-lmtp" in (copies["postfix"] / "main.cf").read_text()
        assert "There is nothing to change" in it.setup(*places, "--yes")
        assert "was not that of" in it.setup("--undo", "--yes", code=64)
        it.setup(*places, "--undo", "--yes")
        assert it.files() == before
        assert (copies["dovecot"] / "dovecot.conf").read_bytes() == it.dovecot.config.read_bytes()
        assert ("reload --" in it.postfix.log, "SIGHUP" in it.dovecot.log) == (False, False)


def test_undo_keeps_the_operators_later_edits(around, tmp_path):
    with site(around, tmp_path) as it:
        main, original = it.postfix.folder / "main.cf", (it.postfix.folder / "main.cf").read_text()
        it.setup("--yes")
        attached = main.read_text()
        main.write_text(attached.replace("bayesd-lmtp:", "mine:"))
        assert "main.cf has been edited" in it.setup("--undo", "--yes", code=1)
        assert running(it.data)
        main.write_text(f"biff = no\n{attached}")
        it.config.write_text(it.config.read_text() + "# Mine\n")
        it.setup("--undo", "--yes")
        assert main.read_text() == f"biff = no\n{original}"
        assert it.config.read_text().endswith("# Mine\n")
