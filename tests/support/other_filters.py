"""Mail as other filters leave it, and mailboxes as other programs keep them."""

import re

from bayesd.mail.mime import read_message

NOTICE = (
    b"The mail filter on gate.example.com rates this message as likely junk, and has attached it unchanged.\n"
    b"If that is a mistake, ask the postmaster to let this sender through.\n\n"
    b"Points: 9.1 of the 5.0 that are needed\n 3.5 LISTED_RELAY  The relay is on a block list\n"
)
SEPARATOR = b"From - Mon Jan 05 10:00:00 2026\n"


def wrapped(original, kind=b"message/rfc822; x-spam-type=original", notice=NOTICE):
    """As SpamAssassin's report_safe leaves a message."""
    header = read_message(original)
    copied = b"".join(b"%b: %b\n" % (name.title(), header.field(name)) for name in (b"from", b"to", b"message-id"))
    return (
        b"Received: from localhost by gate.example.com\n\twith SpamAssassin; Mon, 05 Jan 2026 10:00:00 +0000\n"
        + copied
        + b"Subject: *****SPAM***** %b\nX-Spam-Flag: YES\n" % header.field(b"subject")
        + b'Content-Type: multipart/mixed; boundary="--=_%d"\n\n' % len(original)
        + b"----=_%d\nContent-Type: text/plain\n\n%b\n" % (len(original), notice)
        + b"----=_%d\nContent-Type: %b\n\n%b\n----=_%d--\n" % (len(original), kind, original, len(original))
    )


def tagged(message, tag=b"***SPAM***"):
    return re.sub(rb"(?im)^subject: *", lambda field: field[0] + tag + b" ", message, count=1)


def with_fields(message, fields):
    """With more fields at the end of the header, where a milter adds them."""
    return re.sub(rb"\n(?=\r?\n)", lambda _: b"\n" + fields, message, count=1)


def mbox_of(messages):
    return b"".join(SEPARATOR + re.sub(rb"(?m)^(>*From )", rb">\1", each) + b"\n" for each in messages)


def in_thunderbird(message, status="0001", more="00000000"):
    return f"X-Mozilla-Status: {status}\nX-Mozilla-Status2: {more}\n".encode() + message


def in_takeout(message, labels):
    return f"X-GM-THRID: 1789\nX-Gmail-Labels: {labels}\n".encode() + message


def emlx(message, flags=1):
    plist = f'<?xml version="1.0"?>\n<plist><dict><key>flags</key>\n\t<integer>{flags}</integer></dict></plist>\n'
    return b"%-10d\n%b%b" % (len(message), message, plist.encode())
