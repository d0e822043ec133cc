import pytest

from bayesd.mail.extract import extract


def seen(source):
    return " ".join(extract(b"Content-Type: text/html\n\n" + source.encode()).text.decode().split())


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("V<b>ia</b>g<!-- a > b -->r<made-up>a", "Viagra"),
        ("one<BR>two<p class=x>three</td><td>four", "one two three four"),
        ("<title>no</title><STYLE>p{}</STYLE><script>a<b</script>yes", "yes"),
        ("<!-->yes<!-- never closed", "yes"),
        ("a &lt;b&gt; &#86;&#x69;&eacute;&nbsp;&amp;amp; &unknown;", "a <b> Vié &amp; &unknown;"),
        ("1 < 2 and 3 > 2", "1 < 2 and 3 > 2"),
        ("V&shy;ia&zwnj;g\u200bra", "Viagra"),
    ],
)
def test_text(source, text):
    assert seen(source) == text


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY: none">no<div>no</div>no</div>',
        "<span style='visibility:hidden'>no</span>",
        '<p style="font-size:0">no</p>',
        '<p style="margin:0;font-size: 1px">no<b>no</b></p>',
        '<div style="opacity:0">no</div>',
        '<div style="position:absolute;left:-9999px">no</div>',
        '<font color="#FFFFFF">no</font>',
        '<span style="color:white">no</span>',
        "<div hidden>no</div>",
        '<style>.x { display : none }</style><div class="a x">no</div>',
        "<div><span style=display:none>no</div>",
        "<p style=display:none>no<p>",
    ],
)
def test_hidden_elements_are_cut(hidden):
    assert seen(f"before {hidden} after") == "before after"


@pytest.mark.parametrize(
    "source",
    [
        '<td style="font-size:0px"><div style="font-size:14px">yes</div></td>',
        '<td bgcolor="#0000aa"><a style="color:#ffffff">yes</a></td>',
        '<a style="color:#fff;background:navy">yes</a>',
        '<p style="background-color:#fff;font-size:0.9em;opacity:0.5;margin-top:0">yes</p>',
        '<img style="display:none" src=x>yes',
        "<style>@media (max-width:600px){.x{display:none}}</style><p class=x>yes</p>",
    ],
)
def test_what_only_looks_hidden_is_kept(source):
    assert seen(source) == "yes"


def test_talk_of_hiding_hides_nothing():
    assert seen("<p>use display:none or the hidden attribute</p>") == "use display:none or the hidden attribute"
