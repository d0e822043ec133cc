import os
import signal
import smtplib
import socket
import stat
import urllib.request
from contextlib import closing

import pytest

from tests.support.api import Api
from tests.support.client import api, delivered, send
from tests.support.daemon import Daemon, free_port, is_alive, run_bayesd, wait_for
from tests.support.lessons import probes
from tests.support.mail import message, samples, train


def begin_message(daemon):
    client = smtplib.SMTP(*daemon.address("proxy"), local_hostname="client.example.org", timeout=30)
    client.ehlo()
    client.mail("office@example.org")
    client.rcpt("inbox@example.com")
    return client


def test_it_says_where_its_store_and_token_are_and_logs_no_secret(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0bayesd-test-{os.getpid()}")
        systemd.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@bayesd-test-{os.getpid()}")
        with Daemon(tmp_path, "--relay", f"maildir:{tmp_path}/Maildir") as daemon:
            assert b"READY=1" in iter(lambda: systemd.recv(100), b"")
            send(daemon, message("secret subject", "secret body"))
    assert daemon.process.returncode == 0
    assert f"created the store in {daemon.data}" in daemon.log
    assert str(daemon.data / "token") in daemon.log
    assert daemon.token not in daemon.log
    assert (daemon.log.count("verdict="), "secret" in daemon.log.replace(str(tmp_path), "")) == (1, False)


def test_a_lesson_counts_for_the_very_next_message_in_every_worker(tmp_path):
    train(tmp_path / "data")
    probe = probes()[0]
    with Daemon(tmp_path, "--workers", 3) as daemon:
        seen = []
        for number, raw in enumerate(samples("spam", 3, 8)):
            (tmp_path / f"{number}.eml").write_bytes(raw)
        changes = [
            ("learn", "ham", tmp_path / "0.eml"),
            ("learn", "ham", tmp_path / "1.eml", tmp_path / "2.eml"),
            ("forget", tmp_path / "0.eml"),
        ]
        for change in changes:
            daemon.run(*change)
            probability, *others = {api(daemon, "score", probe)["probability"] for _ in range(30)}
            assert not others, change
            seen.append(probability)
        assert len(set(seen)) == len(changes)
        for _ in range(12):
            send(daemon, message())
        assert daemon.metric("bayesd_messages_total") == 12


def test_the_keeper_makes_a_correction_exact_and_expires_the_oldest_lessons(tmp_path):
    train(tmp_path / "data")
    with Daemon(tmp_path, settings="[store]\nmax_lessons = 200") as daemon:
        wait_for(lambda: (status := api(daemon, "status"))["lessons"] == 180 and status["settled"])
        before = api(daemon, "score", probes()[0])
        api(daemon, "learn", probes()[0], label="ham")
        assert api(daemon, "score", probes()[0]) != before
        api(daemon, "forget", probes()[0])
        wait_for(lambda: api(daemon, "score", probes()[0]) == before)
        assert (daemon.status()["spam"], daemon.status()["ham"]) == (30, 150)  # the spam was taught first


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_lets_the_transaction_in_progress_finish(tmp_path, how):
    with Daemon(tmp_path) as daemon:
        client = begin_message(daemon)
        daemon.process.send_signal(how)
        wait_for(lambda: "stopping" in daemon.log)
        assert client.data(message())[0] == 250
        assert daemon.process.wait(30) == 0
    assert len(delivered(daemon)) == 1


def test_a_second_interrupt_does_not_wait(tmp_path):
    with Daemon(tmp_path) as daemon, closing(begin_message(daemon)):
        daemon.process.send_signal(signal.SIGINT)
        wait_for(lambda: "stopping" in daemon.log)
        wait_for(lambda: daemon.process.send_signal(signal.SIGINT) or daemon.process.poll() is not None)
    assert not delivered(daemon)


def test_a_reload_takes_a_new_token(tmp_path):
    with Daemon(tmp_path) as daemon:
        old_token, old = daemon.token, set(daemon.children())
        (daemon.data / "token").write_text("another token")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not old & set(daemon.children()))
        assert api(daemon, "status")["lessons"] == 0
        assert Api(daemon).request("GET", "/api/status", headers={"Authorization": f"Bearer {old_token}"}).status == 401


@pytest.mark.parametrize(("settings", "mode"), [("", 0o660), ("server.socket_mode = 0o600", 0o600)])
def test_a_unix_socket_has_the_mode_that_was_set(tmp_path, settings, mode):
    with Daemon(tmp_path, "--listen", f"unix:{tmp_path}/proxy", settings=settings):
        assert stat.S_IMODE((tmp_path / "proxy").stat().st_mode) == mode


def test_a_reload_takes_good_settings_refuses_bad_ones_and_drops_nothing(tmp_path):
    with Daemon(tmp_path) as daemon:
        client, old = begin_message(daemon), set(daemon.children())
        daemon.config.write_text("[headers]\nbogosty = true")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "not reloaded" in daemon.log and "bogosty" in daemon.log)
        daemon.config.write_text('[headers]\nbogosity = true\n[spamd]\nlisten = "127.0.0.1:0"')
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: daemon.log.count("ready with") == 2)
        assert client.data(message("begun before"))[0] == 250
        wait_for(lambda: not old & set(daemon.children()))
        send(daemon, message("begun after"))
        socket.create_connection(daemon.address("spamd")).close()
    assert [b"X-Bogosity" in raw for raw in delivered(daemon)] == [False, True]


def test_dead_children_are_replaced_and_none_outlives_the_parent(tmp_path):
    with Daemon(tmp_path, "--workers", 2) as daemon:
        first = set(daemon.children())
        for child in first:
            child.kill()
        wait_for(lambda: len(set(daemon.children()) - first) == len(first))
        assert urllib.request.urlopen(daemon.url("/healthz"), timeout=30).status == 200
        second = set(daemon.children())
        daemon.stop(signal.SIGKILL)
        wait_for(lambda: not any(map(is_alive, second)))
        send(daemon.start(), message())


def test_a_busy_port_or_store_is_named_in_one_line(tmp_path):
    quiet = "--feedback-listen", "off", "--http", "off"
    with Daemon(tmp_path) as daemon:
        busy = "{}:{}".format(*daemon.address("proxy"))
        done = run_bayesd("serve", "--data", tmp_path / "other", "--listen", busy, *quiet, code=os.EX_CONFIG)
        assert done.stderr.decode() == f"bayesd: proxy.listen: cannot listen on {busy}: Address already in use\n"
        done = daemon.run("serve", "--listen", f"127.0.0.1:{free_port()}", *quiet, code=os.EX_CONFIG)
        assert done.stderr.decode() == f"bayesd: a daemon is already running on {daemon.data}; stop it first\n"


def test_a_setting_that_only_a_worker_can_try_is_named_in_one_line(tmp_path):
    (tmp_path / "bad.toml").write_text('[users]\nalias_file = "/nowhere/aliases"')
    listeners = "--listen", "127.0.0.1:0", "--feedback-listen", "off", "--http", "off"
    done = run_bayesd(
        "serve", "--data", tmp_path / "data", "--config", tmp_path / "bad.toml", *listeners, code=os.EX_CONFIG
    )
    assert done.stderr.count(b"\n") == 1
    assert b"users.alias_file" in done.stderr


def test_a_reload_applies_the_mode_of_a_socket_that_it_keeps(tmp_path):
    with Daemon(tmp_path, "--milter", f"unix:{tmp_path}/milter") as daemon:
        daemon.config.write_text("[server]\nsocket_mode = 0o600")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in daemon.log)
        assert stat.S_IMODE((tmp_path / "milter").stat().st_mode) == 0o600


def test_frozen_children_are_replaced_and_others_are_not(tmp_path):
    with Daemon(tmp_path, "--workers", 2) as daemon:
        (frozen, sound), (keeper,) = daemon.children("worker"), daemon.children("keeper")
        frozen.suspend()
        keeper.suspend()
        wait_for(lambda: len({*daemon.children()} - {frozen, keeper}) == 3, 60)
        assert [is_alive(child) for child in (frozen, keeper, sound)] == [False, False, True]
        assert f"error: worker {frozen.pid} has been frozen" in daemon.log
