"""The real programs that tests drive. In CI a missing one is a failure; elsewhere its tests skip, and say why."""

import os
import shutil
import subprocess
import sys

import pytest


def _lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}; `make test` as root provides it")


def program(name, *folders):
    sys.audit("tests.program", name)  # for `--quick`
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
    return shutil.which(name, path=path) or _lacking(name)


def need_own_mounts():
    if subprocess.run([program("unshare"), "--map-root-user", "--mount", "true"], capture_output=True).returncode:
        _lacking("a mount namespace of its own")


def need_root():
    if os.geteuid() != 0:
        _lacking("root")
