import base64
import unicodedata

import pytest

from bayesd.mail.extract import extract
from bayesd.mail.text import as_read
from bayesd.model.lookalikes import fold


@pytest.mark.parametrize(
    ("sent", "read", "disguise"),
    [
        ("Pay \u202eeef eht\u202c now", "Pay the fee now", "reversed"),
        ("\u202eeef eht yaP\nnow", "Pay the fee\nnow", "reversed"),
        ("\u202ewon \u202d100\u202c yaP", "Pay 100 now", "reversed"),
        ("\u202e" + "x" * 9000 + " yaP", "Pay " + "x" * 96, "reversed"),
        ("\u202eשלום\u202c \u202bעולם\u202c", "שלום עולם", None),
        ("P\u200ba\u2060y\U000e0041", "Pay", "invisible"),
        ("Pay\u200b \u034f\u200c now\xad", "Pay  now", None),
        ("P\u0336a\u0336y\u0336", "Pay", "marks"),
        ("P\u0301a\u0301y\u0301 x\u0301", "Pay x", "marks"),
        ("Pa\u073fy n\u05c1ow", "Pay now", "marks"),
        (unicodedata.normalize("NFD", "Crème, Việt, мой"), "Crème, Việt, мой", None),
        ("हिन्दी สวัสดี", "हिन्दी สวัสดี", None),
        ("Pаy", "Pаy", "lookalike"),
        ("𝐏𝐚𝐲", "𝐏𝐚𝐲", "lookalike"),
        ("Привет, Linux 5 μs", "Привет, Linux 5 μs", None),
        ("." + "\u3000" * 9000 + "Pay", ". Pay", None),
        ("." + "\u3164\u2800\n" * 9000 + "Pay", ". Pay", None),
    ],
    ids=range(17),
)
def test_text_is_read_as_it_shows(sent, read, disguise):
    disguises = set()
    assert as_read(sent, 100, disguises, keeps_lines=True).decode() == read
    assert disguises == {disguise} - {None}


def test_a_subject_is_turned_round_too():
    subject = base64.b64encode("\u202eeef eht yaP".encode())
    assert extract(b"Subject: =?utf-8?b?%b?=\n\n" % subject).subject == b"Pay the fee"


@pytest.mark.parametrize("disguised", ["ǫᴜɪᴄᴋ ғᴇᴇ", "ꞯᴜɪᴄᴋ ꜰᴇᴇ", "🆀🆄🅸🅲🅺 🄵🄴🄴", "qᵘⁱᶜᵏ ᶠᵉᵉ", "ԛսꓲꓚꓗ ƒᎬꓰ", "ⓠⓤⓘⓒⓚ ｆｅｅ"])
def test_lookalike_letters_are_folded(disguised):
    assert fold(disguised.encode()).lower() == b"quick fee"


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("us-ascii", b"caf\xe9 \x80", "café €"),
        ("ISO_8859-2:1987", b"\xb3", "ł"),
        ("x-mac-ukrainian", b"\x80", "А"),
        ("csKSC56011987", b"\xb0\xa1", "가"),
        ("dos-874", b"\xa1", "ก"),
        ("iso-2022-jp", b'\x1b$B-"\x1b(I12\x1b(B\x1b$B$"\x1b(B', "②ｱｲあ"),
        ("utf-16le", "Pay".encode("utf-16-le"), "Pay"),
        ("utf-7", b"+AFA-ay", "Pay"),
        ("iso-8859-1", "\ufeffcafé".encode(), "café"),
        ("nonesuch", "café".encode(), "café"),
        ("", "Оплатите доставку посылки".encode("cp1251"), "Оплатите доставку посылки"),
    ],
)
def test_charsets(label, data, text):
    assert extract(b"Content-Type: text/plain; charset=%b\n\n%b" % (label.encode(), data)).text.decode() == text


@pytest.mark.parametrize("before", [b"", b"<style>%b</style>" % (b" " * 3000)])
def test_a_charset_in_meta_serves_if_the_header_has_none(before):
    page = before + b'<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-7">\xe1'
    assert extract(b"Content-Type: text/html\n\n" + page).text.decode() == "α"
    assert extract(b"Content-Type: text/html; charset=latin1\n\n" + page).text.decode() == "á"


@pytest.mark.parametrize("codec", ["gbk", "utf-8"])
@pytest.mark.parametrize("multipart", ["", "Content-Type: multipart/mixed; boundary=b\n\n--b\n"])
def test_raw_bytes_in_the_header_are_utf8_or_in_the_charset_of_the_body(codec, multipart):
    raw = f"Subject: 优惠\nFrom: 张 <a@example.org>\n{multipart}Content-Type: text/plain; charset=gb2312\n\nx"
    found = extract(raw.encode(codec))
    assert (found.subject.decode(), found.sender.decode()) == ("优惠", "张 <a@example.org>")
