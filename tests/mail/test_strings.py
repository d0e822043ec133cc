"""StringZilla picks its code by the CPU and by the text's length, so it is held against `bytes` wherever tests run."""

from hypothesis import given
from hypothesis import strategies as st

from bayesd.mail import strings

PIECES = st.sampled_from([b"\r", b"\n", b".", b"\r\n.", b"\0", b"\xff", b"A", b"a" * 15, b"b" * 61, b"c" * 1000])
TEXTS = st.lists(PIECES, max_size=40).map(b"".join)


@given(TEXTS, st.sampled_from([b".", b"\n.", b"\r\n.", b"\r\n.\r", b"\r\n.\r\n", b"\xff\0Aaaaaaaaaa"]))
def test_each_does_as_bytes_does(text, needle):
    assert strings.find(text, needle) == text.find(needle)
    assert strings.contains(text, needle) == (needle in text)
    assert strings.find_any(text, needle) == min((text.index(byte) for byte in needle if byte in text), default=-1)
    assert strings.replace(text, needle, b"new") == text.replace(needle, b"new")
    assert strings.translate(text, strings.LOWER_CASE) == text.lower()
