import os
import subprocess
import sys

import pytest

INTERRUPTED_START = """
import os, signal, sys

module = sys.argv.pop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
sys.addaudithook(lambda event, args: event == "import" and args[0] == module and os.kill(os.getpid(), signal.SIGINT))

from bayesd.cli.main import main

sys.exit(main())
"""


@pytest.mark.parametrize("module", ["argparse", "msgspec", "bayesd.cli.output"])
@pytest.mark.parametrize(("command", "code"), [("status", 130), ("filter", os.EX_TEMPFAIL)])
def test_ctrl_c_during_the_imports_ends_quietly(site, module, command, code):
    args = [module, command, "--config", os.devnull, "--data", site.data]
    done = subprocess.run([sys.executable, "-c", INTERRUPTED_START, *args], input=b"", capture_output=True)
    assert (done.returncode, done.stderr) == (code, b"")
