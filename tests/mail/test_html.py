import pytest

from bayesd.mail.extract import extract


def seen(source):
    return b" ".join(extract(b"Content-Type: text/html\n\n" + source.encode()).text.split()).decode()


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("V<b>ia</b>g<!-- a > b -->r<made-up>a", "Viagra"),
        ("one<BR>two<p class=x>three<table><td>four", "one two three four"),
        ("<title>no</title><STYLE>p{}</STYLE><script>a<b</script>yes", "yes"),
        ("<!-->yes<!-- never closed", "yes"),
        ("a &lt;b&gt; &#86;&#x69;&eacute;&nbsp;&amp;amp; &unknown;", "a <b> Vié &amp; &unknown;"),
        ("<header>one</header><section>two</section>three", "one two three"),
        ("&#8199;&#65279;&#847; " * 400 + "one&#x2800;two", "one two"),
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
        "<p style=display:none>no<div>",
        '<div title="a" hidden>no</div>',
        "<style>@media (max-width:600px){.a{margin:0}}\n.x{display:none}</style><div class=x>no</div>",
        '<style media="all" type="text/css"><!-- /* a */ div.x,.x table{display:none} --></style><div class=x>no</div>',
    ],
)
def test_hidden_elements_are_cut(hidden):
    assert seen(f"before {hidden} after") == "before after"


@pytest.mark.parametrize(
    "source",
    [
        '<table><td style="font-size:0px"><div style="font-size:14px">yes</div></td>',
        '<table><td bgcolor="#0000aa"><a style="color:#ffffff">yes</a></td>',
        '<a style="color:#fff;background:navy">yes</a>',
        '<p style="background-color:#fff;font-size:0.9em;opacity:0.5;margin-top:0">yes</p>',
        '<img style="display:none" src=x>yes',
        "<style>@media (max-width:600px){.x{display:none}}</style><p class=x>yes</p>",
        "<style>.x{display:none}@media (min-width:600px){.x{display:block}}</style><p class=x>yes</p>",
        "<style>[data-ogsc] .x{display:none}/* .x{display:none} */</style><p class=x>yes</p>",
        '<style media="print">.x{display:none}</style><p class=x>yes</p>',
        '<style media="screen and (max-width:600px)">.x{display:none}</style><p class=x>yes</p>',
        '<a title="Ten hidden gems">yes</a>',
        '<style>.text{font-size:1rem}</style><table><td style="font-size:0"><div class="text">yes</div></td>',
        '<table><td style="font-size:0"><div style="font:16px Arial">yes</div></td>',
        '<p style="font-size:0;font-size:16px;mso-bidi-font-size:1pt;backface-visibility:hidden">yes</p>',
        '<body style="background:#fff url(dark.jpg)"><p style="color:#fff">yes</p>',
    ],
)
def test_what_only_looks_hidden_is_kept(source):
    assert seen(source) == "yes"


def test_talk_of_hiding_hides_nothing():
    assert seen("<p>use display:none or the hidden attribute</p>") == "use display:none or the hidden attribute"
