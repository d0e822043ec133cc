"""`bayesd doctor` beside a real daemon. The findings about Postfix have their own tests in tests/doctor."""

import json
import os
import re
import shutil
import smtplib

import pytest

from tests.support.daemon import Daemon, free_port, run_bayesd, wait_for
from tests.support.dovecot import Dovecot
from tests.support.mail import message, open_engine
from tests.support.next_hop import NextHop
from tests.support.postfix import Postfix, shipped
from tests.support.programs import need_root

ALL_OFF = 'proxy.listen = "off"\nfeedback.listen = "off"\nhttp.listen = "off"\n'
UNWIRED = re.compile("Postfix|no way to report")


@pytest.fixture
def doctor(tmp_path):
    """Gives the faults and warnings as text, each with its fix. Its Postfix and Dovecot have nothing to do with us."""
    postfix = tmp_path / "postfix"
    postfix.mkdir()
    for name, text in (("main.cf", "myhostname = mail.example.com\n"), ("master.cf", ""), ("dovecot.conf", "")):
        (postfix / name).write_text(text)
        os.utime(postfix / name, (0, 0))

    def examine(settings=None):
        config = tmp_path / "bayesd.toml"
        if settings is not None:
            config.write_text(settings)
        flags = ("--json", "--config", config, "--data", tmp_path / "data", "--postfix", postfix, "--dovecot", postfix)
        done = run_bayesd("doctor", *flags, code=None)
        findings = [json.loads(line) for line in done.stdout.splitlines()]
        assert (done.returncode, done.stderr) == (any(each["level"] == "fault" for each in findings), b"")
        problems = [each for each in findings if each["level"] != "ok" and not UNWIRED.search(each["text"])]
        assert all(each["fix"] for each in problems)
        return "\n".join("{level}: {text}; {fix}".format(**each) for each in problems)

    return examine


def test_a_sound_site_passes_and_is_left_as_it_was(tmp_path, data):
    ports = {port: free_port() for port in (25, 587, 10025, 10026, 10027)}
    flags = ("--listen", f"127.0.0.1:{ports[10025]}", "--relay", f"smtp://127.0.0.1:{ports[10026]}")
    flags += ("--feedback-listen", f"127.0.0.1:{ports[10027]}")
    with Postfix(**shipped("content-filter feedback", ports)) as postfix, Daemon(tmp_path, *flags) as daemon:
        before = (data / "ledger.mdb").read_bytes()
        (tmp_path / "dovecot.conf").touch()
        output = daemon.run("doctor", "--postfix", postfix.folder, "--dovecot", tmp_path).stdout.decode()
        assert output.endswith("0 faults, 0 warnings.\n")
        for words in ("reaches the daemon's ledger", "scores with this store's ledger", "XFORWARD", "Postfix passes"):
            assert words in output
        assert postfix.queued() == 0
        assert daemon.metric("bayesd_messages_total") == 0
        assert (data / "ledger.mdb").read_bytes() == before
    with open_engine(data).receipts.connection() as db:
        assert db.execute("SELECT * FROM receipts").fetchall() == db.execute("SELECT * FROM traffic").fetchall() == []


def test_an_untrained_daemon_on_unix_sockets_only_needs_teaching(tmp_path, doctor):
    flags = [f"--{name}=unix:{tmp_path}/{name}" for name in ("listen", "feedback-listen", "http", "milter", "spamd")]
    with Daemon(tmp_path, *flags, "--protocol=lmtp"):
        (finding,) = doctor().splitlines()
    assert finding.startswith("warning: every verdict is unsure")
    assert "bayesd learn" in finding


def test_a_missing_store_is_named_and_not_made(tmp_path, doctor):
    findings = doctor(ALL_OFF)
    assert "fault: no daemon runs" in findings
    assert "fault: there is no store" in findings
    assert not (tmp_path / "data").exists()


def test_a_daemon_on_another_store_is_suspected(tmp_path, data, doctor):
    with Daemon(tmp_path / "other") as other:
        findings = doctor(ALL_OFF.replace("off", "{}:{}".format(*other.address("proxy")), 1))
    assert "that daemon has another store" in findings


def test_a_ledger_replaced_under_the_daemon(tmp_path, data, doctor):
    with Daemon(tmp_path):
        open_engine(tmp_path / "new").close()
        for file in (tmp_path / "new").glob("ledger.mdb*"):
            file.replace(data / file.name)
        assert "fault: the daemon has another ledger open" in doctor()


def test_a_copy_of_the_ledger_that_the_daemon_does_not_see(tmp_path, data, doctor):
    with Daemon(tmp_path) as daemon:
        (data / "ledger.mdb-lock").unlink()
        shutil.copy(data / "ledger.mdb", tmp_path / "copy").replace(data / "ledger.mdb")
        daemon.run("learn", "spam", "-", stdin=message())
        assert "fault: the daemon's scores are not those" in doctor()


def test_a_token_replaced_under_the_daemon(tmp_path, data, doctor):
    with Daemon(tmp_path):
        (data / "token").write_text("0" * 48)
        assert "401 Unauthorized; restart the daemon" in doctor()


def test_listeners_that_turn_this_host_away(tmp_path, data, doctor):
    with Daemon(tmp_path, settings='server.networks = ["192.0.2.0/24"]'):
        findings = doctor()
    assert "fault: the proxy listener" in findings
    assert "fault: the feedback listener" in findings


def test_settings_that_differ_from_the_daemons(tmp_path, data, doctor):
    with Daemon(tmp_path, "--http=off"):
        findings = doctor('users.delimiters = "-"\nheaders.shadow = true')
    assert [line.split()[0] for line in findings.splitlines()] == ["warning:"] * 3
    assert all(words in findings for words in ("other [users] settings", "shadow mode", "HTTP listener is off"))


def test_a_bad_alias_file(tmp_path, data, doctor):
    assert "fault: users.alias_file: cannot read" in doctor(f'{ALL_OFF}users.alias_file = "{tmp_path}/none"')


@pytest.mark.parametrize(
    ("login", "fix"),
    [
        ("inbox", 'users.default_domain = "example.com"'),
        ("inbox@example.org", "`inbox@example.com inbox@example.org`"),
        ("u1001", "map each address to its login"),
        ("Inbox+lists@example.com", None),
    ],
)
def test_users_who_report_under_another_name(tmp_path, data, doctor, login, fix):
    with Daemon(tmp_path) as daemon:
        with smtplib.SMTP(*daemon.address("proxy"), local_hostname="example.org") as client:
            client.sendmail("office@example.org", ["inbox@example.com"], message())
        daemon.run("learn", "spam", "-", "--user", login, stdin=message())
        wait_for(open_engine(data).receipts.users)
        findings = doctor()
    assert fix in findings if fix else not findings


def test_permissions(data, doctor):
    need_root()
    assert "chmod" not in doctor(ALL_OFF)
    (data / "ledger.mdb").chmod(0o444)
    shutil.chown(data, "nobody")
    findings = doctor()
    assert f"other users have access to ledger.mdb; chmod -R go= {data}" in findings
    assert f"cannot write to ledger.mdb; chmod -R u+w {data}" in findings
    assert f"chown -R nobody {data}" in findings


def test_a_next_hop_that_is_down_or_ourselves_or_no_maildir(tmp_path, data, doctor):
    address = f"127.0.0.1:{free_port()}"
    relay = f'proxy.relay = "smtp://{address}"\n'
    assert "all mail is deferred: Connection refused" in doctor(relay + ALL_OFF)
    assert "goes round in a loop" in doctor(relay + ALL_OFF.replace("off", address, 1))
    assert "cannot be delivered to the Maildir" in doctor(f'{ALL_OFF}proxy.relay = "maildir:{data}/ledger.mdb/mail"')


def test_a_next_hops_protocol_extensions_and_certificate(data, doctor):
    with Dovecot() as dovecot:
        assert "takes no mail" in doctor(f'{ALL_OFF}proxy.relay = "smtp://127.0.0.1:{dovecot.lmtp}"')
        settings = f'{ALL_OFF}proxy.relay = "lmtp://127.0.0.1:{dovecot.lmtp}"\nproxy.relay_starttls = true\n'
        assert "certificate that is not trusted" in doctor(settings)
        findings = doctor(f'{settings}proxy.relay_ca_file = "{dovecot.ca_file}"')
    assert "lacks SMTPUTF8" in findings
    assert "lacks 8BITMIME" not in findings


def test_exposed_listeners(data, doctor):
    """The daemon is down and the doctor never listens, so nothing is really opened."""
    exposed = ALL_OFF.replace("off", "0.0.0.0:0")
    findings = doctor(exposed + 'server.networks = ["127.0.0.0/8", "192.0.2.0/24"]')
    assert "lets any host in 192.0.2.0/24 report" in findings
    assert "without TLS" in findings
    assert "is open to every host" in doctor(exposed + 'server.networks = ["0.0.0.0/0"]')


def test_a_next_hop_without_starttls_is_named(data, doctor):
    with NextHop() as hop:
        assert "unset proxy.relay_starttls" in doctor(
            f'{ALL_OFF}proxy.relay = "{hop.url}"\nproxy.relay_starttls = true'
        )
