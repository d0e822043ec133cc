"""Messages that are merely odd, each built to make a careless reader slow or blind. All show the same pitch."""

import base64

from hypothesis import strategies as st

PITCH = b"cheap pills"
_HTML = b"Content-Type: text/html\n\n" + PITCH + b" "
_MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\n" + PITCH + b"\n"


def _nested(levels, core):
    opening = (b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n" % (level, level) for level in range(levels))
    return b"Subject: " + PITCH + b"\n" + b"".join(opening) + b"\n" + core


def _wrapped(levels, core):
    for _ in range(levels):
        core = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(core)
    return b"Subject: " + PITCH + b"\n" + core


def _four_html_parts(filler):
    part = b"--b\n" + _HTML + filler * (300_000 // len(filler)) + b"\n"
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + part * 4


ODD_MESSAGES = {
    "3,000 levels": lambda: _nested(3000, PITCH),
    "3,000 attached messages": lambda: b"Subject: %b\nContent-Type: message/rfc822\n\n" % PITCH * 3000,
    "base64 messages in messages": lambda: _wrapped(12, b"\n" + b"x" * 500_000),
    "60 MB in 40 levels": lambda: _nested(40, b"\n--b\n" * 12_000_000),
    "100,000 parts": lambda: _MIXED + b"--b\nContent-Type: text/plain\n\nx\n" * 100_000,
    "parts with long headers": lambda: _MIXED + (b"--b\n" + b"a:b\n" * 60_000 + b"\nx\n") * 100,
    "parts with many parameters": lambda: _MIXED + (b"--b\nContent-Type: multipart/x" + b";a=b" * 1000 + b"\n\n") * 999,
    "near boundaries": lambda: _MIXED + b"--bx\n" * 2_000_000,
    "100,000 headers": lambda: b"".join(b"X-%d: y\n" % number for number in range(100_000)) + b"\n" + PITCH,
    "60 MB of headers": lambda: b"Subject: " + PITCH + b"\n" + b"a:\n" * 20_000_000,
    "80 KB of parameters": lambda: b"Content-Type: multipart/mixed" + b";" * 80_000 + b"\n\n" + PITCH,
    "80 KB of encoded words": lambda: b"Subject:" + b" =?utf-8?q?a?=" * 6000 + b"\n\n" + PITCH,
    "a 10 MB line": lambda: b"Subject: x\n\n" + PITCH + b"x" * 10_000_000,
    "a 10 MB header": lambda: b"Subject: " + b"x" * 10_000_000 + b"\n\n" + PITCH,
    "a 60 MB attachment": lambda: _MIXED + b"--b\nContent-Type: application/zip\n\n" + (b"QUJD" * 19 + b"\n") * 780_000,
    "NULs": lambda: b"Subject: \0\nContent-Type: text/plain; charset=\0\n\n" + b"\0" * 100_000 + PITCH,
    "an unknown charset": lambda: b"Content-Type: text/plain; charset=x-none\n\n" + PITCH,
    "a codec that is no charset": lambda: b"Content-Type: text/plain; charset=punycode\n\n" + PITCH + b"-a" * 100_000,
    "broken base64": lambda: b"Content-Transfer-Encoding: base64\n\nY2hl!YXAg\ncGls*bHM",
    "unclosed elements": lambda: _four_html_parts(b"<b id=1><p>"),
    "unclosed tags": lambda: _four_html_parts(b"<a<"),
    "unclosed comments and styles": lambda: _four_html_parts(b"<style <!--"),
    "tiny tags": lambda: _four_html_parts(b"<p>"),
    "hidden elements": lambda: _four_html_parts(b"<i style=display:none>"),
    "marks in no tag": lambda: _four_html_parts(b" color=#fff font-size:0 hidden "),
    "marks in one tag": lambda: _four_html_parts(b"<br" + b" color=#fff" * 170 + b">"),
    "hiding rules": lambda: _four_html_parts(b"<style>" + b".a{" * 3000 + b".a{display:none}</style><i class=a>"),
    "many rules": lambda: _four_html_parts(b"<style>" + b".a,.b{display:none}/**/" * 1000 + b"</style><i class=c>"),
    "formatting that is reopened": lambda: _HTML + b"".join(b"<b id=%d>" % n for n in range(5000)) + b"<p>x" * 5000,
    "many attributes": lambda: _HTML + b"<p " + b" ".join(b"a%d" % n for n in range(100_000)) + b">",
    "selectors that climb": lambda: _HTML + b"<style>%b</style>" % (b"q * * i{color:#fff}" * 500) + b"<i>x" * 15_000,
    "selectors that search": lambda: _HTML + b"<style>i:nth-child(0)~i{opacity:0}</style>" + b"<i></i>" * 9000,
    "unclosed CSS": lambda: _four_html_parts(b"""<style>a{b:(((url("\\/*[</style><p style="(((/*'\\">"""),
    "styles within styles": lambda: _HTML + b'<i style="color:#fff;opacity:.5;margin-left:-999px">x' * 15_000,
    "piled accents": lambda: b"\n" + PITCH + b" a" + "\u0301\u0316".encode() * 500_000,
    "direction marks": lambda: b"\n" + PITCH + "\n\u202e\u202da".encode() * 100_000,
    "padded base64": lambda: b"Content-Transfer-Encoding: base64\n\nY2hlYXAgcGlsbHM=" + b"IA==" * 1_000_000,
    "unclosed PDF strings": lambda: (
        _MIXED + b"--b\nContent-Type: application/pdf\n\n%PDF-" + (b"/ObjStm stream\n" + b"/URI((" * 2000) * 50
    ),
    "invisible references": lambda: _four_html_parts(b"&#1;&zwnj;"),
    "a long reference": lambda: _HTML + b"&#" + b"9" * 100_000 + b";",
    "links": lambda: _four_html_parts(b"://a "),
}

_PIECES = [
    *(b"Content-Type: " + kind for kind in (b"text/html", b"message/rfc822", b"multipart/mixed; boundary=b")),
    *(b"; charset=" + name for name in (b"utf-16", b"utf-7", b"gb2312", b"iso-2022-jp")),
    *(b"Content-Transfer-Encoding: " + name for name in (b"base64", b"quoted-printable")),
    *(b"\n", b"\n\n", b"\n--b\n", b"\n--b--\n", b"\r", b" ", b"\0", b"\xff", b'"', b"=", b"=0A", b"word", b"+2AA-"),
    *(b"Subject: ", b"From: ", b"Received: ", b"=?utf-8?q?", b"=?utf-7?b?", b"?=", b"; name*=utf-7''%ff", b"http://"),
    *(
        b"<",
        b">",
        b"<p",
        b"</p>",
        b"<!--",
        b"-->",
        b"<style>",
        b" style=display:none",
        b" color=white",
        b"&#",
        b"xD800;",
    ),
    *(text.encode() for text in ("\u200b", "é", "发票", "ѕ", "𝐕")),
]


def mail_like_bytes():
    """Pieces of MIME and HTML in any order, which reach far deeper into a reader than random bytes do."""
    return st.lists(st.sampled_from(_PIECES) | st.binary(max_size=4), max_size=40).map(b"".join)
