"""Findings that a test run by root, on a roomy disk, cannot meet through the command."""

import os
import pwd
import shutil

import pytest

from bayesd.config import MB, load_config
from bayesd.doctor.examine import examine
from bayesd.doctor.store import check_model
from tests.support.mail import open_engine
from tests.support.programs import need_root


def test_a_closed_folder_is_all_that_is_said(tmp_path):
    need_root()
    config = load_config(None, {"data": str(tmp_path)})
    tmp_path.chmod(0o700)
    os.seteuid(pwd.getpwnam("nobody").pw_uid)
    try:
        finding = next(findings := examine(config, tmp_path, tmp_path))
    finally:
        os.seteuid(0)
    assert "closed to this user" in finding.text
    assert list(findings) == []


@pytest.mark.parametrize(("free", "level"), [(100 * MB, "warning"), (MB, "fault")])
def test_a_disk_that_is_filling(tmp_path, monkeypatch, free, level):
    usage = shutil.disk_usage(tmp_path)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    finding = next(check_model(open_engine(tmp_path)))
    assert (finding.level, "MB free" in finding.text) == (level, True)
