"""The scenarios of benchmarks/resilience, in small. Each raises Failure if a promise is broken; speed is not judged."""

import math
import subprocess
import sys
from pathlib import Path

import pytest

from bayesd.config import Limits
from benchmarks.resilience import crashes, disks, growth, limits, load, odd_mail
from tests.support.mail import samples
from tests.support.programs import need_own_mounts

SMALL = Limits(message_mb=2, buffered_mb=6, connections=50)


def test_kills_lose_no_message_and_no_lesson(tmp_path):
    assert "parent" in dict(crashes.kills(tmp_path, count=5, seed=1))["Kills"]


def test_stops_and_reloads_drop_no_transaction(tmp_path):
    assert dict(crashes.stops_and_reloads(tmp_path, count=3, seed=1))


def test_a_full_or_read_only_disk_stops_only_feedback():
    need_own_mounts()
    command = [sys.executable, "-m", "benchmarks.resilience", "disks"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("recovered")) == (0, 3), done.stderr


def test_failing_writes_stop_only_feedback(tmp_path):
    assert len(dict(disks.failing_writes(tmp_path))) == 2


def test_damaged_files_are_replaced(tmp_path):
    assert len(dict(disks.damaged_files(tmp_path))) == 2


@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
def test_listeners_share_their_limits_and_say_which_was_passed(tmp_path, protocol):
    assert dict(limits.past_the_limits(tmp_path, protocol, SMALL))


def test_idle_and_slow_clients_are_cut_off(tmp_path):
    assert dict(limits.idle_and_slow(tmp_path))


@pytest.mark.parametrize("protocol", ["smtp", "lmtp"])
def test_odd_mail_is_scored_and_delivered_intact(tmp_path, protocol):
    assert dict(odd_mail.odd_mail(tmp_path, protocol, most_cpu_seconds=math.inf)).keys() == odd_mail.ODD.keys()


def test_a_thousand_messages_can_be_in_progress_at_once(tmp_path):
    assert dict(load.many_connections(tmp_path, 1000))


def test_overload_is_deferred_and_passes(tmp_path):
    assert dict(load.overload(tmp_path, connections=50, seconds=2))


def test_a_long_run_counts_every_message(tmp_path):
    assert dict(load.long_run(tmp_path, 1000))


def test_a_ledger_is_sound_through_growth_undo_corrections_and_expiry(tmp_path):
    mail = [(label, message) for label in ("spam", "ham") for message in samples(label, 20)]
    assert dict(growth.Ledgers(tmp_path, mail, 1000, correcting_seconds=1).measure())
