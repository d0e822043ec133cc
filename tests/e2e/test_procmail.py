"""The manual's recipes, run by procmail."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import BAYESD, Daemon
from tests.support.mail import samples, train
from tests.support.programs import program

MANUAL = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
RECIPE, SPAMC_LINE = re.findall(r"```procmail\n(.*?)```", MANUAL, re.DOTALL)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("procmail"), "--spamd", "127.0.0.1:0")
    train(daemon.data)
    with daemon:
        yield daemon


@pytest.mark.parametrize("client", ["bayesd", "spamc"])
@pytest.mark.parametrize(("label", "folder"), [("spam", ".Junk"), ("ham", "inbox")])
def test_mail_is_filed_by_its_verdict(daemon, tmp_path, client, label, folder):
    lines = {
        "bayesd": f"| {shlex.join(BAYESD)} filter --config {daemon.config} --data {daemon.data}\n",
        "spamc": SPAMC_LINE.replace("7830", f"{daemon.address('spamd')[1]} -d 127.0.0.1"),
    }
    recipe = tmp_path / "procmailrc"
    recipe.write_text(f"MAILDIR={tmp_path}\nDEFAULT=inbox/\n" + RECIPE.replace("| bayesd filter\n", lines[client]))
    sent = samples(label, 1, seed=1)[0].replace(b"\r\n", b"\n")
    program("spamc")
    subprocess.run([program("procmail"), "-m", recipe], input=sent, check=True, timeout=60)
    [delivered] = tmp_path.glob("*/new/*")
    assert delivered.parts[-3] == folder
    assert delivered.read_bytes().startswith(f"X-Bayesd: {label};".encode())
    assert sent in delivered.read_bytes()
