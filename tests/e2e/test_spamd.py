import re
import socket
import zlib

import pytest

from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message, samples, train
from tests.support.spamd import exchange, request, spamc

SPAM, HAM = samples("spam", 1, seed=1)[0], samples("ham", 1, seed=1)[0]
OURS = re.compile(rb"(?m)^X-(?:Bayesd|Spam-Flag|Spam-Status): .*\n")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    settings = "spamd.allow_tell = true\n[limits]\nmessage_mb = 1\nbuffered_mb = 1"
    daemon = Daemon(tmp_path_factory.mktemp("spamd"), "--spamd", "127.0.0.1:0", settings=settings)
    train(daemon.data)
    with daemon:
        yield daemon


@pytest.fixture
def address(daemon):
    return daemon.address("spamd")


@pytest.mark.parametrize(("sent", "is_spam"), [(SPAM, True), (HAM, False)], ids=["spam", "ham"])
def test_check(address, sent, is_spam):
    done = spamc(address, "-c", message=sent)
    points, threshold = map(float, done.stdout.split(b"/"))
    assert (done.returncode, points >= 5, threshold) == (is_spam, is_spam, 5)


def test_a_compressed_message_gets_the_same_reply(address):
    """Debian builds spamc without its -z."""
    reply = exchange(address, request("CHECK", zlib.compress(SPAM), "Compress: zlib"))
    assert reply == exchange(address, request("CHECK", SPAM))
    assert reply.startswith(b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; ")


def test_symbols(address):
    assert [spamc(address, "-y", message=each).stdout for each in (SPAM, HAM)] == [b"BAYESD_SPAM", b"BAYESD_HAM"]


def test_reports(address):
    assert b"/5.0\nX-Bayesd: ham; probability=" in spamc(address, "-R", message=HAM).stdout
    assert b"\nX-Spam-Flag: YES\n" in spamc(address, "-r", message=SPAM).stdout
    assert spamc(address, "-r", message=HAM).stdout == b""


@pytest.mark.parametrize("flags", [(), ("--headers",)])
@pytest.mark.parametrize(
    "sent",
    [SPAM, b"From office@example.org Mon Jan  5 09:00:00 2026\n" + SPAM.replace(b"\r", b"")],
    ids=["crlf", "mbox"],
)
def test_process_and_headers_change_only_our_headers(address, flags, sent):
    done = spamc(address, *flags, message=sent.replace(b"Subject:", b"X-Spam-Status: No\r\nSubject:", 1))
    assert done.returncode == 0
    assert [line.split()[1] for line in OURS.findall(done.stdout)] == [b"spam;", b"YES", b"Yes,"]
    assert OURS.sub(b"", done.stdout) == sent


def test_ping_and_skip(address):
    done = spamc(address, "-K")
    assert (done.returncode, done.stdout.split()) == (0, [b"SPAMD/1.5", b"0"])
    assert exchange(address, b"SKIP SPAMC/1.5\r\n\r\n") == b""


def test_tell_sets_moves_and_forgets_a_label(daemon, address):
    def tell(word):
        return spamc(address, "-u", "sales@example.com", "-L", word, message=message("Told")).stdout

    def counts():
        status = daemon.status()
        return status["spam"] - before["spam"], status["ham"] - before["ham"]

    before = daemon.status()
    assert (b"successfully" in tell("spam"), b"already" in tell("spam"), counts()) == (True, True, (1, 0))
    assert (b"successfully" in tell("ham"), counts()) == (True, (0, 1))
    assert (b"successfully" in tell("forget"), b"already" in tell("forget"), counts()) == (True, True, (0, 0))


def test_a_report_changes_that_users_verdict_alone(address):
    unwanted = samples("ham", 1, seed=7)[0]
    spamc(address, "-u", "support@example.com", "-L", "spam", message=unwanted)
    users = ("Support+news@example.com", "sales@example.com")
    assert [spamc(address, "-c", "-u", user, message=unwanted).returncode for user in users] == [1, 0]


@pytest.mark.parametrize("user", [(), ("User: ",)])
def test_tell_without_a_user_is_not_the_operators_word(daemon, address, user):
    told = request("TELL", message(f"Anonymous {user}"), "Message-class: spam", "Set: local", *user)
    assert b"DidSet: local" in exchange(address, told)
    assert b"DidRemove: local" in exchange(address, told.replace(b"Set: local", b"Remove: local\r\nUser: nobody"))


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"HELO client.example.org\r\n", 76),
        (request("CHECK", HAM)[:-5], 76),
        (request("CHECK", bytes(3_000_000)), 65),
        (request("CHECK", zlib.compress(bytes(3_000_000)), "Compress: zlib"), 65),
        (request("TELL", HAM, "Set: local"), 76),
        (request("TELL", HAM, "Message-class: ham", "Set: local", "Remove: local"), 76),
        (request("TELL", b"", "Message-class: ham", "Set: local"), 65),
    ],
    ids=["verb", "truncated", "oversized", "expands", "no class", "set and remove", "empty"],
)
def test_a_bad_request_gets_one_line_and_harms_nothing(address, data, code):
    assert re.fullmatch(rb"SPAMD/1\.0 %d EX_\w+: .+\r\n" % code, exchange(address, data))
    assert spamc(address, "-c", message=SPAM).returncode == 1


def test_clients_wait_while_the_buffers_are_full(address):
    large = request("CHECK", message(body="word " * 140_000))
    with socket.create_connection(address) as holder:
        holder.sendall(large[:-1])
        wait_for(lambda: exchange(address, large).startswith(b"SPAMD/1.0 75 "))
    wait_for(lambda: exchange(address, large).startswith(b"SPAMD/1.1 0 "))


def test_tell_is_off_by_default_and_a_stalled_client_is_dropped(tmp_path):
    with Daemon(tmp_path, "--spamd", "127.0.0.1:0", settings="limits.idle_seconds = 2") as daemon:
        assert spamc(daemon.address("spamd"), "-L", "spam", message=SPAM).returncode != 0
        assert "spamd.allow_tell" in daemon.log
        assert daemon.status()["spam"] == 0
        with socket.create_connection(daemon.address("spamd"), timeout=60) as stalled:
            stalled.sendall(b"CHECK SPAMC/1.5\r\n")
            assert stalled.recv(1000).startswith(b"SPAMD/1.0 75 EX_TEMPFAIL: silent")
            assert stalled.recv(1000) == b""
