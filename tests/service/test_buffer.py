import os
import resource
import signal
from pathlib import Path

import pytest

from bayesd.config import MB, Config
from bayesd.mail.raw import BLOCK, MOST_IN_MEMORY, MessageFile
from bayesd.service.buffer import MessageBuffer
from bayesd.service.capacity import Capacity
from tests.support.mail import message
from tests.support.smtp import relaying


@pytest.fixture
def capacity(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return Capacity(Config())


def filled(capacity, size):
    buffer = MessageBuffer(capacity, Config())
    buffer.write(b"a" * 10)
    buffer.write(b"b" * (size - 10))
    return buffer


def test_only_large_messages_go_to_disk_and_only_while_much_is_held(capacity):
    kinds = [type(filled(capacity, size).take()) for size in (MOST_IN_MEMORY, BLOCK, BLOCK + 1)]
    assert kinds == [bytes, bytes, MessageFile]
    assert capacity.buffered == MOST_IN_MEMORY + 2 * BLOCK + 1


def test_a_file_has_no_name_and_lasts_as_long_as_its_message(capacity, tmp_path):
    def open_files():
        return [each for each in Path("/proc/self/fd").iterdir() if str(tmp_path) in os.path.realpath(each)]

    buffer = filled(capacity, MOST_IN_MEMORY + 1)
    taken = buffer.take()
    buffer.clear()
    assert (capacity.buffered, taken[8:12], [*tmp_path.iterdir()]) == (0, b"aabb", [])
    assert {each.stat().st_mode & 0o777 for each in open_files()} == {0o600}
    del taken
    assert not open_files()


def test_a_message_that_the_disk_has_no_room_for_is_deferred_and_others_pass():
    large = message() + b"x" * 20 * MB + b"\r\n"
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with relaying() as (hop, running, client):
        resource.setrlimit(resource.RLIMIT_FSIZE, (18 * MB, limits[1]))
        try:
            assert client.codes(large) + client.codes(message()) == [452, 250]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert client.codes(large) == [250]
        assert (len(hop.received), running.service.capacity.buffered) == (2, 0)
