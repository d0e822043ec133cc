"""The Debian package, installed, upgraded and removed on minimal Debian 12 and 13; and a pip install."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from bayesd import __version__
from bayesd.cli.dispatch import COMMANDS
from tests.support.daemon import wait_for
from tests.support.debian import debian, inside
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
SETTINGS, UNIT = "etc/bayesd/bayesd.toml", "lib/systemd/system/bayesd.service"
pytestmark = pytest.mark.timeout(900)  # the first run makes the two systems

# A copy of a system, whose changes are in memory. It lasts until standard input is closed.
_COPY = """
mount -t tmpfs none "$1"; cd "$1"; mkdir upper work root
mount -t overlay -o "lowerdir=$0,upperdir=upper,workdir=work" none root
echo mounted; exec cat
"""
# Stands in for systemd, which a chroot cannot run. It notes what it is asked, and always succeeds.
_SYSTEMCTL = '#!/bin/sh\necho "$*" >>/run/systemctl.log\n'
_READS_RECIPES = """
from bayesd.setup.recipes import recipe
print(recipe("config/dovecot/hold-spam.sieve"), recipe("systemd/bayesd.service"), end="")
"""
RECIPES = " ".join((ROOT / name).read_text() for name in ("config/dovecot/hold-spam.sieve", "systemd/bayesd.service"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    """A folder with new.deb, and old.deb, which has a lower version and a module that the new one lacks."""
    program("dh")
    folder = tmp_path_factory.mktemp("debs")
    run(ROOT / "systemd" / "debian" / "build", sys.executable, folder)
    (built,) = folder.glob(f"bayesd_{__version__}_*.deb")
    run("dpkg-deb", "--raw-extract", built.rename(folder / "new.deb"), old := folder / "old")
    control = old / "DEBIAN" / "control"
    control.write_text(re.sub("(?m)^Version: .*", r"\g<0>~old", control.read_text()))
    for package in old.glob("usr/lib/bayesd/lib/*/site-packages/bayesd"):
        (package / "dropped").mkdir()
        (package / "dropped" / "module.py").touch()
    run("dpkg-deb", "-Znone", "--build", old, folder / "old.deb")
    yield folder
    shutil.rmtree(folder)


class System:
    """It is mounted at `place`, in the mount namespace of the process `holder`."""

    def __init__(self, holder, place, debs):
        self.holder, self.place, self.debs = holder, place, debs
        self.root = Path(f"/proc/{holder}/root{place}")

    def command(self, script):
        clean = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"]
        enter = [program("nsenter"), "--mount", f"--target={self.holder}"]
        return [*enter, *inside(self.place, *clean, "sh", "-ec", script, shared=self.debs)]

    def sh(self, script):
        return run(*self.command(script))

    def apt(self, words):
        """Gives its output, and what it asked of systemd about our unit."""
        (log := self.root / "run" / "systemctl.log").write_text("")
        output = self.sh(f"cd {self.debs}; apt-get -y --no-install-recommends {words}")
        return output, re.findall(r"\b(enable|start|restart|try-restart|stop)\b.* bayesd\.service", log.read_text())

    def lessons(self):
        return json.loads(self.sh("bayesd status --json"))["lessons"]

    @contextmanager
    def daemon(self):
        """Runs the unit's command as the unit's user."""
        unit = dict(re.findall(r"(?m)^(\w+)=(.*)", (self.root / UNIT).read_text()))
        script = (
            f"export STATE_DIRECTORY=/var/lib/{unit['StateDirectory']}; exec setpriv --reuid {unit['User']} "
            f"--regid {unit['Group']} --clear-groups --no-new-privs {unit['ExecStart']} >/run/bayesd.log 2>&1"
        )
        (log := self.root / "run" / "bayesd.log").write_text("")
        with subprocess.Popen(self.command(script)) as process:
            try:
                wait_for(lambda: "ready" in log.read_text().split() or process.poll() is not None, 60)
                assert process.poll() is None, log.read_text()
                yield process
            finally:
                process.terminate()
        assert process.returncode == 0, log.read_text()


@pytest.fixture(params=["bookworm", "trixie"])
def system(request, debs, tmp_path):
    command = [program("unshare"), "--mount", "sh", "-ec", _COPY, debian(request.param), tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        system = System(holder.pid, tmp_path / "root", debs)
        system.sh("apt-get update; apt-get -y --no-install-recommends install man-db")
        (system.root / "run/systemd/system").mkdir(parents=True, exist_ok=True)
        (system.root / "usr/sbin/systemctl").write_text(_SYSTEMCTL)
        (system.root / "usr/sbin/systemctl").chmod(0o755)
        yield system


def test_install_upgrade_remove_and_purge(system):
    root, store = system.root, system.root / "var" / "lib" / "bayesd"
    output, asked = system.apt("install ./old.deb systemd-standalone-sysusers")
    assert ("bayesd setup" in output, asked) == (True, [])
    assert not [*root.glob("etc/systemd/system/*/bayesd.service")]
    assert system.sh("stat -c '%U %a' /var/lib/bayesd; bayesd --version") == f"bayesd 700\nbayesd {__version__}\n"
    assert system.sh(f"/usr/lib/bayesd/bin/python3 -c '{_READS_RECIPES}'") == RECIPES
    manual = system.sh("MANWIDTH=200 man --warnings bayesd")
    assert all(f"bayesd {name}" in manual for name in COMMANDS)
    assert ("--dry-run" in manual, "/var/lib/bayesd" in manual, "warning:" in manual) == (True, True, False)

    # A store that the first release wrote, and settings that the operator has edited.
    with tarfile.open(ROOT / "tests" / "store" / "formats" / "1.tar.xz") as archive:
        archive.extractall(system.debs / "released", filter="data")
    system.sh(f"install -o bayesd -g bayesd -m 600 {system.debs}/released/data/* /var/lib/bayesd")
    settings = (root / SETTINGS).read_text().replace('#listen = "127.0.0.1:8825"', 'listen = "127.0.0.1:0"')
    assert '"127.0.0.1:0"' in settings
    (root / SETTINGS).write_text(settings)
    with system.daemon() as process:
        assert Path(f"/proc/{process.pid}").stat().st_uid == store.stat().st_uid != 0
        assert [*json.loads((store / "daemon.json").read_text())["listeners"]] == ["http"]
        earlier = system.lessons()
        system.sh("printf 'Subject: Cheap pills\\n\\nBuy them now.\\n' >/tmp/new; bayesd learn spam /tmp/new")
        assert system.lessons() == earlier + 1 > 1
        assert "X-Bayesd: spam" in system.sh(f"bayesd filter <{system.debs}/released/mail/spam.eml")

    assert [*root.glob("usr/lib/bayesd/**/dropped/__pycache__")]
    assert system.apt("install ./new.deb")[1] == ["try-restart"]
    assert not [*root.glob("usr/lib/bayesd/**/dropped")]
    assert [*root.glob("usr/lib/bayesd/**/bayesd/cli/__pycache__/main.*.pyc")]
    assert (root / SETTINGS).read_text() == settings
    with system.daemon():
        assert system.lessons() == earlier + 1

    ledger = (store / "ledger.mdb").read_bytes()
    (root / "etc" / "bayesd" / "bayesd.setup").mkdir()
    output, asked = system.apt("remove bayesd")
    assert ("nothing to undo" in output, asked) == (True, ["stop"])  # so `setup --undo` was run
    assert not any((root / path).exists() for path in ("usr/lib/bayesd", "usr/bin/bayesd", UNIT))
    assert (root / SETTINGS).read_text() == settings
    (root / "etc" / "bayesd" / "bayesd.setup").rmdir()
    assert "is kept" in system.apt("purge bayesd")[0]
    assert not (root / "etc" / "bayesd").exists()
    assert (store / "ledger.mdb").read_bytes() == ledger


def test_the_package_names_no_folder_of_the_machine_that_built_it(debs):
    own = debs.glob("old/usr/lib/bayesd/lib/*/site-packages/bayesd-*")
    places = [*own, *(debs / "old" / name for name in ("usr/bin", "usr/share/man", "DEBIAN"))]
    found = subprocess.run(["grep", "-rlE", f"{ROOT}|{sys.prefix}|/source/", *places], capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (1, "")


def test_pip_installs_the_recipes_from_a_git_url(tmp_path):
    """It builds the wheel on its way."""
    repository, target = tmp_path / "repository", tmp_path / "target"
    repository.mkdir()
    run("cp", "-r", "pyproject.toml", "README.md", ".gitignore", "bayesd", "config", "systemd", repository, cwd=ROOT)
    git = [program("git"), "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Add the project"]):
        run(*git, *words)
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    assert run(sys.executable, "-c", "import bayesd; print(bayesd.__file__)", cwd=target).startswith(str(target))
    assert run(sys.executable, "-c", _READS_RECIPES, cwd=target) == RECIPES
    assert run(sys.executable, "-m", "bayesd", "--version", cwd=target) == f"bayesd {__version__}\n"
