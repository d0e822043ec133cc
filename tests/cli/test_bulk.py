import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from bayesd.cli.bulk import in_parallel
from bayesd.errors import StoreError, TemporaryError
from tests.support.daemon import wait_for

# Python warns of a fork beside the threads that other tests have left; the commands have none.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True, params=[2, 5])
def cores(request, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(request.param))


def spread(function, count):
    return in_parallel(lambda bundle: list(map(function, bundle)), range(count), weigh=lambda _: 0)


def open_files():
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            found.add((link, link.readlink()))
    return found


@pytest.mark.parametrize("count", [0, 192, 193, 4096, 9001])
def test_results_come_in_order_and_leave_nothing_open(count):
    before = open_files()
    assert list(spread(lambda number: b"%5000d" % number, count)) == [b"%5000d" % number for number in range(count)]
    assert open_files() <= before  # not a count: what other tests left may be closed meanwhile


def test_a_thousand_open_files_do_no_harm():
    with ExitStack() as stack:
        for _ in range(1030):
            stack.enter_context(Path(os.devnull).open())
        assert list(spread(str, 1000)) == list(map(str, range(1000)))


def test_children_work_on_while_the_parent_is_busy(tmp_path):
    def work(number):
        if number == 499:
            (tmp_path / "last").touch()
        return bytes(10_000), os.getpid()

    results = spread(work, 500)
    wait_for((tmp_path / "last").exists)
    assert os.getpid() not in {pid for _, pid in results}


def test_an_error_comes_in_its_place():
    def work(number):
        if number == 640:
            raise StoreError("damaged")
        return number

    got = []
    with pytest.raises(StoreError, match="damaged"):
        got.extend(spread(work, 1000))
    assert got == list(range(640))


def test_a_child_that_dies_is_not_taken_for_the_end(tmp_path):
    parent = os.getpid()

    def work(number):
        if os.getpid() != parent:
            (tmp_path / "dying").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    results = spread(work, 1000)
    wait_for((tmp_path / "dying").exists)
    with pytest.raises(TemporaryError, match="died"):
        list(results)
