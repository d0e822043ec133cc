import json
import os
import re
import subprocess
import urllib.request

import pytest

from tests.support.daemon import BAYESD


@pytest.fixture
def demo(tmp_path):
    """Starts the demo with a home and a temporary folder of its own, which it must leave empty."""
    environment = {**os.environ, "TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    started = []

    def start(*flags):
        started.append(subprocess.Popen([*BAYESD, "demo", *flags], env=environment, stdout=subprocess.PIPE, text=True))
        return started[0]

    yield start
    with started[0] as process:
        process.terminate()
    assert list(tmp_path.iterdir()) == []


def test_a_report_changes_the_verdict(demo):
    process = demo()
    output = process.stdout.read()
    assert process.wait() == 0
    assert re.search(r"filed in Inbox\n.*spam: learned.*near-copy.*spam, probability=\S+ filed in Junk", output, re.S)


def test_it_can_stay_up_to_show_the_dashboard(demo):
    process = demo("--stay")
    url = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
    token = process.stdout.readline().split()[-1]
    request = urllib.request.Request(f"{url}api/status", headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request, timeout=30) as reply:
        status = json.load(reply)
    assert (status["spam"], status["ham"]) == (151, 150)
    process.terminate()
    assert process.wait(60) == 0
    with pytest.raises(OSError, match="refused"):
        urllib.request.urlopen(request, timeout=30)
