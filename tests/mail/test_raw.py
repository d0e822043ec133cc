import tempfile
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from bayesd.mail import raw
from bayesd.mail.extract import extract
from bayesd.mail.raw import MessageFile, blocks
from tests.support.mail import message
from tests.support.smtp import forward

texts = st.text("ab ", min_size=1, max_size=40).map(str.encode)
places = st.integers(0, 45)


def in_a_file(data):
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - the message closes it
    file.write(data)
    return MessageFile.of(file)


@given(texts, st.text("ab", min_size=1, max_size=3).map(str.encode), places, places)
def test_a_file_reads_as_its_bytes_do(data, needle, start, end):
    def answers(text):
        searches = text.find(needle, start, end), text.find(needle), needle in text, text.isspace()
        ends = text.startswith(needle, start, end), text.startswith((needle, b" ")), text.endswith(needle, start, end)
        return len(text), text[start:end], text[-end:], b"".join(blocks(text, start)), searches, ends

    with patch.object(raw, "BLOCK", 2):
        assert answers(in_a_file(data)) == answers(data)


def test_a_message_has_the_same_extract_in_a_file():
    mail = forward(message() + b"filler\r\n" * 300_000, message())
    assert extract(in_a_file(mail)) == extract(mail)
