"""`pytest --quick`: skip each test at the moment when it asks for another program or opens a corpus.

Servers, the daemon and the commands are all other programs, so a new test needs no mark to be sorted rightly.
"""

import sys

import pytest

from tests.support.corpora import ARCHIVES

_WAS_SKIPPED = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests that start a program or read a corpus")


def pytest_collection_finish(session):
    if session.config.getoption("quick"):
        sys.addaudithook(_skip_if_slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A skip stays a skip if the test's clean-up then fails, for want of the program that never started."""
    error = call.excinfo and call.excinfo.value
    while error and not isinstance(error, pytest.skip.Exception):
        error = error.__context__
    if error:
        item.stash[_WAS_SKIPPED], call.excinfo = True, pytest.ExceptionInfo.from_exception(error)
    elif item.stash.get(_WAS_SKIPPED, False):
        call.excinfo = None
    return (yield)


def _skip_if_slow(event, args):
    if event in ("subprocess.Popen", "tests.program"):
        pytest.skip("it starts another program")
    if event == "open" and str(args[0]).startswith(str(ARCHIVES)):
        pytest.skip("it reads a corpus")
