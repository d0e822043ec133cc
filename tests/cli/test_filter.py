import os
import re
import subprocess

import pytest

from tests.support.daemon import BAYESD, Daemon
from tests.support.mail import message, samples

SPAM = samples("spam", 1, 3)[0]


def test_our_headers_replace_forged_ones_and_the_rest_keeps_its_bytes(trained):
    output = trained.run("filter", stdin=b"X-Spam-Status: No\r\n" + SPAM).stdout
    assert output.endswith(SPAM)
    assert re.fullmatch(
        rb"X-Bayesd: spam; [^\n]+\nX-Spam-Flag: YES\r\nX-Spam-Status: Yes[^\n]+\n", output[: -len(SPAM)]
    )


def test_the_id_teaches_the_message_as_it_was_scanned(trained):
    header = trained.run("filter", "--user", "desk@example.com", stdin=SPAM).stdout.partition(b"\n")[0]
    trained.run(
        "learn", "spam", "-", "--user", "desk@example.com", stdin=header + b"\n" + message("rebuilt by a client")
    )
    assert b"1 unchanged" in trained.run("learn", "spam", "-", "--user", "desk@example.com", stdin=SPAM).stdout


def test_a_running_daemon_gives_the_same_answer_unless_the_settings_differ(trained):
    def verdict(*flags):
        return trained.run("filter", *flags, stdin=SPAM).stdout.partition(b"; id=")[0]

    (fisher := trained.folder / "fisher.toml").write_text('[scoring]\nscorer = "fisher"')
    alone = verdict(), verdict("--config", fisher), trained.run("score", "-", "--json", stdin=SPAM).stdout
    with Daemon(trained.folder, settings="[store]\nauto_lessons = 0") as daemon:
        assert (verdict(), verdict("--config", fisher), trained.run("score", "-", "--json", stdin=SPAM).stdout) == alone
        assert daemon.metric("bayesd_messages_total", protocol="filter") == 1


@pytest.mark.parametrize(
    ("settings", "raw", "code"),
    [
        ("", SPAM, os.EX_OK),
        ("[limits]\nmessage_mb = 1", SPAM + b"x" * 3_000_000, os.EX_OK),
        ('[actions]\non_fault = "defer"', SPAM, os.EX_TEMPFAIL),
        ("nonsense", SPAM, os.EX_TEMPFAIL),
    ],
    ids=["no store", "too large", "deferred", "bad settings"],
)
def test_a_fault_passes_the_message_on_with_no_verdict_or_asks_for_another_try(site, settings, raw, code):
    (site.folder / "bayesd.toml").write_text(settings)
    done = site.run("filter", "--config", site.folder / "bayesd.toml", stdin=b"X-Bayesd: ham\r\n" + raw, code=code)
    assert done.stdout == (raw if code == os.EX_OK else b"")
    assert done.stderr.count(b"\n") == 1


def test_a_wrong_flag_defers_rather_than_bounces(site):
    site.run("filter", "--nonsense", stdin=SPAM, code=os.EX_TEMPFAIL)


def test_an_unforeseen_fault_defers_too(site):
    command = [*BAYESD, "filter", "--config", os.devnull, "--data", site.data]
    without_input = subprocess.run(command, preexec_fn=lambda: os.close(0), capture_output=True)
    assert without_input.returncode == os.EX_TEMPFAIL
