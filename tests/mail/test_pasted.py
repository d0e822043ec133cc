import pytest

from bayesd.mail.extract import extract
from bayesd.mail.pasted import from_pasted

SINGLE = "Subject: {text}\nContent-Type: text/{kind};\n charset={charset}\n\n{text}\n"
MULTIPART = """From: a@example.org
Content-Type: multipart/mixed; boundary=b

--b
Content-Transfer-Encoding: quoted-printable
Content-Type: text/plain; charset=iso-8859-1

Caf=E9
--b
Content-Description: {text}
Content-Type: text/{kind}; charset="{charset}"

{text}
--b--
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", ["plain", "html"])
@pytest.mark.parametrize("form", [SINGLE, MULTIPART], ids=["single", "multipart"])
@pytest.mark.parametrize(("charset", "text"), [("gb2312", "发票优惠"), ("iso-8859-1", "Grüße"), ("utf-8", "Grüße")])
def test_pasted_source_reads_as_its_file_does(form, kind, charset, text, line_end):
    source = form.format(text=text, kind=kind, charset=charset).replace("\n", line_end)
    pasted, saved = extract(from_pasted(f"\n {source}".encode())), extract(source.encode(charset))
    assert text in pasted.text.decode()
    assert (pasted.subject, pasted.text, pasted.markup) == (saved.subject, saved.text, saved.markup)


@pytest.mark.parametrize("text", ["URGENT: pay today", "Note: one\nPS: two\n\nFrom: the quoted part", "Grüße"])
def test_text_without_a_header_is_all_body(text):
    assert extract(from_pasted(text.encode())).text.decode().split() == text.split()
