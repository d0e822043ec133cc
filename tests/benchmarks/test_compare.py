"""The comparison still runs. Its figures are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

from bayesd.mail.extract import extract
from benchmarks.support.mail import with_attachment
from tests.support.mail import samples
from tests.support.programs import program

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("corpus"), []
    for number in range(20):
        for label in ("spam", "ham"):
            (folder / f"{label}{number}").write_bytes(samples(label, 20)[number])
            lines.append(f"{label} {label}{number}\n")
    (folder / "index").write_text("".join(lines))
    return folder


def test_every_row_is_measured_beside_its_peer(corpus):
    for peer in ("rspamd", "redis-server", "bogofilter"):
        program(peer)
    command = [sys.executable, "-m", "benchmarks.compare", corpus, "--count", "20"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("|")][2:]
    assert [float(row[4].strip("*")) > 0 for row in rows] == [True] * 10


def test_an_attachment_adds_its_size_and_leaves_the_text():
    for message in samples("spam", 10):
        large = with_attachment(message, 100_000)
        assert len(large) - len(message) == pytest.approx(100_000, rel=0.01)
        assert extract(large).text == extract(message).text
