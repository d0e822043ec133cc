"""The comparison still runs. Its figures are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.support.mail import GENERATED, Corpus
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


def test_every_row_is_measured_beside_every_peer(corpus):
    for peer in ("rspamd", "redis-server", "bogofilter", "spamd"):
        program(peer)
    command = [
        sys.executable,
        "-m",
        "benchmarks.compare",
        corpus,
        "--quick",
        "--count",
        "20",
        "--mail",
        "corpus",
        "50KB",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for start in (
        "SMTP, kept open: CPU | rspamd",
        "LMTP: CPU | rspamd",
        "Bulk score: time | Bogofilter",
        "Memory, one worker | rspamd",
        "Milter | 1 | rspamd",
        "spamd | 1 | SpamAssassin",
        "50KB | HTTP | bayesd",
        "One-shot filter | Bogofilter",
        "An undo",
    ):
        assert f"\n| {start} | " in done.stdout


@pytest.mark.parametrize("kind", GENERATED)
def test_generated_mail_has_its_stated_size(corpus, kind):
    [message] = Corpus.read(corpus, 4).messages(kind)
    assert len(message) == pytest.approx(GENERATED[kind][0], rel=0.1)
