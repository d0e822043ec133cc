import io
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail import mbox

SEPARATOR = b"From office@example.org Mon Jan  5 10:00:00 2026\n"
LINES = [b"", b"text", b"From here on", b">From there", b">>From afar", b"Note: yes", b"x" * 1500, SEPARATOR.strip()]

messages = st.lists(st.sampled_from(LINES), max_size=8).map(lambda body: b"\n".join([b"Subject: s", b"", *body, b""]))
seeded = settings(max_examples=150)


def split(data, step, max_size=1 << 20):
    stream = io.BytesIO(data)
    return list(mbox.split(b"", lambda size: stream.read(step), max_size))


@seeded
@given(st.lists(messages, min_size=1, max_size=5), st.sampled_from([b"\n", b"\r\n"]), st.integers(7, 4000))
def test_what_is_written_is_read_back(originals, line_end, step):
    written = b"".join(SEPARATOR + re.sub(rb"(?m)^(>*From )", rb">\1", each) + b"\n" for each in originals)
    entries = split(written.replace(b"\n", line_end), step)
    assert [mbox.unpack(data) for _, _, data in entries] == [each.replace(b"\n", line_end) for each in originals]


@seeded
@given(
    st.lists(st.sampled_from([*LINES, b"\n", b"\n", b"\r\n", b"From -\n"]) | st.binary(max_size=9), max_size=25),
    st.integers(10, 3000),
)
def test_entries_tile_any_input_however_it_arrives(pieces, max_size):
    data = SEPARATOR + b"".join(pieces)
    entries = split(data, len(data), max_size)
    assert split(data, 1, max_size) == entries
    assert b"".join(data[start : start + length] for start, length, _ in entries) == data
    for start, length, kept in entries:
        assert kept == (data[start : start + length] if length <= max_size else b"")
