import re
from itertools import chain, product
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.config import Headers
from bayesd.mail.stamp import stamped_pieces
from bayesd.protocols.smtp import data
from bayesd.protocols.smtp.data import DataReader, wire_writes

ATOMS = [b"\r", b"\n", b"\r\n", b".", b"\r\n.", b"x", b"\0", b"\x0c", b"\xef\xbb\xbf", b"X-Bayesd: a", b"From "]
streams = st.lists(st.sampled_from(ATOMS), max_size=30).map(lambda atoms: b"".join(atoms) + b"\r\n.\r\nQUIT")
seeded = settings(max_examples=500)


def by_the_rfc(stream):
    lines = stream.split(b"\r\n")
    end = lines.index(b".")
    message = b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end])
    return re.sub(rb"\r\n|\r|\n", b"\r\n", message), b"\r\n".join(lines[end + 1 :])


def read(stream, size):
    reader = DataReader()
    for start in range(0, len(stream), size):
        if (rest := reader.feed(stream[start : start + size])) is not None:
            assert reader.size == len(reader.message())
            return reader, rest + stream[start + size :]
    raise AssertionError("the message did not end")


def test_every_short_mix_of_line_ends_and_dots_is_read_alike_in_any_chunks():
    for length in range(7):
        for codes in product(b"\r\n.x", repeat=length):
            stream = bytes(codes) + b"\r\n.\r\n"
            for size in (1, 3, 100):
                reader, rest = read(stream, size)
                assert (reader.message(), rest) == by_the_rfc(stream)


@seeded
@given(streams, st.integers(1, 200), st.integers(1, 200))
def test_chunks_and_blocks_make_no_difference(stream, chunk, block):
    with patch.object(data, "_BLOCK", block):
        reader, rest = read(stream, chunk)
    assert (reader.message(), rest) == by_the_rfc(stream)


@seeded
@given(streams, st.integers(1, 200))
def test_the_next_hop_sees_one_message_whatever_it_takes_for_a_line_end(stream, block):
    with patch.object(data, "_WRITE", block):
        reader, _ = read(stream, 50)
        pieces = stamped_pieces(reader.message(), [("X-Bayesd", "ham")], Headers())
        wire = b"".join(chain.from_iterable(wire_writes(pieces, reader.may_have_dots)))
    assert wire.splitlines() == wire.split(b"\r\n")[:-1]
    assert by_the_rfc(wire) == (b"".join(pieces), b"")


def test_a_discarded_message_is_still_read_to_its_end():
    reader = DataReader()
    reader.feed(b"one\r\n")
    reader.discard()
    assert reader.feed(b"two\r\n.\r\nQUIT") == b"QUIT"
    assert (reader.message(), reader.size) == (b"", 10)
