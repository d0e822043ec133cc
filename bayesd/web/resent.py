"""A message as it would be if it were sent again."""

import re

import msgspec

from bayesd.mail.extract import Extract

_MESSAGE_ID = re.compile(rb"^(message-id:\s*<?)(.?)", re.MULTILINE)


def resent(extracted: Extract) -> Extract:
    """It has another Message-ID, so it escapes a lesson that holds only for the very same message."""
    headers = _MESSAGE_ID.sub(lambda found: found[1] + (b"1" if found[2] == b"0" else b"0"), extracted.headers, 1)
    return msgspec.structs.replace(extracted, headers=headers)
