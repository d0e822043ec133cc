"""Telling a message from the other files that people hand in by mistake."""

import re

from bayesd.errors import InputError
from bayesd.mail.packing import is_emlx

DBOX = (
    "Dovecot's mdbox or sdbox storage, whose folders and deletions only Dovecot can read; "
    "run `bayesd learn mailboxes` with no pattern, or `bayesd learn mailbox imaps://USER@HOST`"
)

_HEADER_FIELD = re.compile(rb"[A-Za-z][\w-]{0,100}:[\s!-~]")
_FOREIGN = {
    rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04|(?s:.{257})ustar[ \0]": (
        "it is compressed or an archive; unpack it first"
    ),
    rb"\d M[0-9a-f]+ [^\n]*\n(?:\x01\x02|\Z)": f"it is {DBOX}",
    rb"CRYPTED\x03\x07": "Dovecot has encrypted it; run `bayesd learn mailboxes` with no pattern, or read it by IMAP",
    rb"// <!-- <mdb:mork|<\?xml[^>]*>\s*<(?:!DOCTYPE )?plist": "it is a mail client's index or settings",
    rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){4}|(?:\0[^\0]){4}": "it is UTF-16 or UTF-32 text; save it as UTF-8",
    rb"\xd0\xcf\x11\xe0|!BDN": "it is an Outlook or Office file; export the mail as .eml or mbox",
    rb"%PDF-|[^\0]{0,512}\0": "it is a binary file",
    rb"[^\r\n]*+\r[^\n]++\Z": "its lines end in CR alone; save it with LF or CRLF line ends",
}


def check_is_message(data: bytes) -> None:
    if _HEADER_FIELD.match(data) and b"\n" in data:
        return
    if not data.removeprefix(b"\xef\xbb\xbf").strip():
        raise InputError("the message is empty")
    if is_emlx(data):
        raise InputError("not a message: it is an .emlx file; in Apple Mail, save the message as Raw Message Source")
    for signature, cause in _FOREIGN.items():
        if re.match(signature, data):
            raise InputError(f"not a message: {cause}")
