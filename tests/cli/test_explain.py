import json
import os

import pytest

from tests.support.daemon import run_bayesd
from tests.support.mail import message, samples


def test_json_parts_add_up_to_what_score_says(data):
    raw = samples("spam", 1, seed=5)[0]
    scored, explained = (
        json.loads(run_bayesd(command, "-", "--json", "--data", data, stdin=raw).stdout)
        for command in ("score", "explain")
    )
    assert explained["verdict"] == scored["verdict"] == "spam"
    assert explained["probability"] == pytest.approx(scored["probability"], abs=1e-4)
    parts = explained["evidence"] + explained["rest"]
    assert sum(part["weight"] for part in parts) == pytest.approx(explained["log_odds"], abs=1e-5)


def test_text_names_a_users_own_lesson_and_sends_the_terminal_no_escapes(data):
    raw = message("Agenda", "The minutes of the meeting are attached.", headers="X-Note: \x1b[2J example\n")
    run_bayesd("learn", "spam", "-", "--user", "desk@example.com", "--data", data, stdin=raw)
    shown = run_bayesd("explain", "-", "--user", "Desk+x@example.com", "--data", data, stdin=raw).stdout.decode()
    assert shown.startswith("-: spam, probability")
    assert " minutes\n" in shown and " personal\n" in shown and "\x1b" not in shown


def test_faults_are_named_and_no_store_is_made(data, tmp_path):
    assert b"the message is empty" in run_bayesd("explain", "-", "--data", data, code=os.EX_DATAERR).stderr
    (tmp_path / "empty").mkdir()
    assert b"no messages" in run_bayesd("explain", tmp_path / "empty", "--data", data, code=os.EX_DATAERR).stderr
    run_bayesd("explain", "-", "--data", tmp_path / "none", stdin=message(), code=os.EX_IOERR)
    assert not (tmp_path / "none").exists()


def test_an_unreadable_message_is_named_and_the_rest_are_explained(data, site):
    folder = site.save("mixed", [message("one"), b"", message("two")])
    done = run_bayesd("explain", folder, "--json", "--data", data, code=os.EX_DATAERR)
    assert done.stderr.decode() == f"bayesd: skipped {folder}/0001.eml: the message is empty\n"
    assert len(done.stdout.splitlines()) == 2
