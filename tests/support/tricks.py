"""The ways in which spam is rewritten to slip past a filter. Each takes a message and some innocent text."""

import base64
import email
import html
import re

LOOKALIKES = str.maketrans("aeopcxyiAEOPCHBMT", "аеорсхуіАЕОРСНВМТ")
_MARKUP = re.compile(r"(<style.*?</style>|<[^>]*>|&#?\w+;|\w+://\S+)", re.S | re.I)


def _rewrite(raw, change, encode=lambda text, subtype: _entity(text, subtype)):
    """The message with `change(text, subtype)` for its body: the last HTML part or else the first text part."""
    parts = [part for part in email.message_from_bytes(raw).walk() if part.get_content_maintype() == "text"]
    rich = [part for part in parts if part.get_content_subtype() == "html"]
    if not parts:
        return raw
    part = rich[-1] if rich else parts[0]
    try:
        text = part.get_payload(decode=True).decode(part.get_content_charset("latin-1"), "replace")
    except LookupError:
        text = part.get_payload(decode=True).decode("latin-1")
    headers = re.split(rb"\r?\n\r?\n", raw, maxsplit=1)[0] + b"\n"
    headers = re.sub(rb"(?im)^content-(type|transfer-encoding):.*\n([ \t].*\n)*", b"", headers)
    return headers + encode(*change(text, "html" if rich else "plain"))


def _entity(text, subtype, charset="utf-8"):
    head = f"Content-Type: text/{subtype}; charset={charset}\nContent-Transfer-Encoding: 8bit\n\n"
    return head.encode() + text.encode(charset, "replace")


def _as_html(text, subtype):
    return text if subtype == "html" else html.escape(text).replace("\n", "<br>\n")


def _in_text(text, change):
    pieces = _MARKUP.split(text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def _split_words(text, wedge):
    return _in_text(text, lambda piece: re.sub(r"(\w\w)(?=\w)", rf"\1{wedge}", piece))


def _prefixed(raw, prefix):
    return _rewrite(raw, lambda text, subtype: (prefix + _as_html(text, subtype), "html"))


def appended_text(raw, innocent):
    return _rewrite(raw, lambda text, subtype: (f"{text}\n\n{html.escape(innocent, quote=False)}", subtype))


def hidden_text(raw, innocent):
    return _prefixed(raw, f'<div style="display:none">{html.escape(innocent)}</div>')


def white_text(raw, innocent):
    return _prefixed(raw, f'<font color="#ffffff">{html.escape(innocent)}</font>')


def harmless_plain_part(raw, innocent):
    def encode(text, subtype):
        parts = (_entity(innocent, "plain"), _entity(_as_html(text, subtype), "html"))
        return b'Content-Type: multipart/alternative; boundary="b1"\n\n--b1\n%b\n--b1\n%b\n--b1--\n' % parts

    return _rewrite(raw, lambda *body: body, encode)


def tags_in_words(raw, innocent):
    return _rewrite(raw, lambda text, subtype: (_split_words(_as_html(text, subtype), "<b></b>"), "html"))


def zero_width_characters(raw, innocent):
    return _rewrite(raw, lambda text, subtype: (_split_words(text, "\u200b"), subtype))


def lookalike_letters(raw, innocent):
    return _rewrite(raw, lambda text, subtype: (_in_text(text, lambda piece: piece.translate(LOOKALIKES)), subtype))


def base64_utf16(raw, innocent):
    def encode(text, subtype):
        head = f"Content-Type: text/{subtype}; charset=utf-16\nContent-Transfer-Encoding: base64\n\n"
        return head.encode() + base64.encodebytes(text.encode("utf-16", "replace"))

    return _rewrite(raw, lambda *body: body, encode)


def header_padding(raw, innocent):
    words = re.findall(r"[A-Za-z]+", innocent) or ["padding"]
    lines = (" ".join(words[(line * 9 + at) % len(words)] for at in range(9)) for line in range(400))
    padding = "".join(f"X-Note-{number}: {line}\n" for number, line in enumerate(lines)).encode()
    return re.sub(rb"\r?\n\r?\n", lambda _: b"\n" + padding + b"\n", raw, count=1)


def style_padding(raw, innocent):
    rules = "".join(f".c{number} {{ margin: {number}px; color: #333 }}\n" for number in range(600))
    return _prefixed(raw, f"<style>{rules}</style>")


TRICKS = (
    appended_text,
    hidden_text,
    white_text,
    harmless_plain_part,
    tags_in_words,
    zero_width_characters,
    lookalike_letters,
    base64_utf16,
    header_padding,
    style_padding,
)
