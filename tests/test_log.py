import os
import subprocess
import sys

import pytest

SCRIPT = """
import logging, bayesd.log
bayesd.log.start_log()
log = logging.getLogger("bayesd")
log.info("one"), log.warning("two"), log.error("three\\nfour")
"""


@pytest.mark.parametrize(
    ("environment", "endings"),
    [
        ({}, ["0 one", "0 warning: two", "0 error: three", "four"]),
        ({"JOURNAL_STREAM": "1:2"}, ["<6>one", "<4>warning: two", "<3>error: three", "<3>four"]),
    ],
)
def test_lines_show_their_severity(environment, endings):
    environment |= {name: value for name, value in os.environ.items() if name != "JOURNAL_STREAM"}
    lines = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True).stderr
    assert [line[-len(end) :] for line, end in zip(lines.splitlines(), endings, strict=True)] == endings
