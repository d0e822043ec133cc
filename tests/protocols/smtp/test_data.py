import re
from itertools import chain, pairwise, product

from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.config import Headers
from bayesd.mail.our_headers import blocks_with_fields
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
    message = bytearray()
    reader = DataReader(message.extend)
    for start in range(0, len(stream), size):
        if (rest := reader.feed(stream[start : start + size])) is not None:
            return bytes(message), rest + stream[start + size :]
    raise AssertionError("the message did not end")


def test_every_short_mix_of_line_ends_and_dots_is_read_alike_in_any_chunks():
    for length in range(7):
        for codes in product(b"\r\n.x", repeat=length):
            stream = bytes(codes) + b"\r\n.\r\n"
            for size in (1, 3, 100):
                assert read(stream, size) == by_the_rfc(stream)


@seeded
@given(streams, st.integers(1, 200))
def test_chunks_make_no_difference(stream, chunk):
    assert read(stream, chunk) == by_the_rfc(stream)


@seeded
@given(streams, st.lists(st.integers(0, 100)))
def test_the_next_hop_sees_one_message_whatever_it_takes_for_a_line_end(stream, cuts):
    filtered = b"".join(blocks_with_fields(read(stream, 50)[0], [("X-Bayesd", "ham")], Headers()))
    blocks = [filtered[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    wire = b"".join(chain.from_iterable(wire_writes(blocks)))
    assert wire.splitlines() == wire.split(b"\r\n")[:-1]
    assert by_the_rfc(wire) == (filtered, b"")
