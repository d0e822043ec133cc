import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.extract import extract
from bayesd.mail.html.page import read_page
from tests.support.pages import generated_page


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
        ('V<div style="display:inline">ia</div><i style="font-size:0">x </i>gra', "Viagra"),
        ('V<i style="visibility:hidden;position:absolute">x</i>ia<div hidden>x</div>gra', "Viagra"),
        ('one<i style="display:block">two</i>three<i style="color:#fff">x</i>four', "one two three four"),
        ('<a style="padding:0 8px">one</a><a style="padding:0 8px">two</a>', "one two"),
        ('<img alt="<!--">one <p title="<style>">two', "one two"),
        ('<bdo dir="rtl">eno</bdo> <i style="direction:rtl;unicode-bidi:bidi-override">o<b>wt</b></i>', "one two"),
        ("<p>&#x202e;eno\n<b>sulp</b></p>two", "plus one two"),
        ("<details><summary>one</summary>no</details><details open>two</details>", "one two"),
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
        "<noembed>no</noembed>",
        '<body link="white"><a href="/">no</a>',
        "<style>u{display:none}</style><u>no</u>",
        "<style>@media screen{.x{font:0/0 a}}</style><p class=x>no</p>",
        "<style>#x{opacity:.01}.x{opacity:1}</style><p id=x class=x>no</p>",
        "<style>.x{display:none!important}</style><p class=x style=display:block>no</p>",
        '<p style="display:none;display:wrong">no</p>',
        '<p style="max-width:0;overflow:hidden">no</p>',
        '<p style="position:absolute;clip:rect(0 0 0 0)">no</p>',
        '<p style="transform:scale(0)">no</p>',
        '<p style="background:#036"><i style="color:rgb(0,51,102)">no</i></p>',
        "<table bgcolor=black><td>no</table>",
        f"<style>{'<p>not CSS ' * 200}{{color:red}}</style><p hidden>no</p>",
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
        '<div title="display:none">yes</div>',
        '<p style="display:none;display:block">yes</p>',
        '<p style="visibility:hidden">no<b style="visibility:visible">yes</b></p>',
        "<style>.x{display:none}</style><p class=x style=display:block>yes</p>",
        '<p style="max-height:0">yes</p>',
        '<span style="height:0;overflow:hidden;transform:scale(0)">yes</span>',
        '<div style="height:0;overflow:hidden"><p style="position:absolute">yes</p></div>',
        '<p style="text-indent:-9999px">no<br>yes</p>',
        '<p style="display:none;display:var(--shown)">yes</p>',
        '<p style="color:transparent;background:linear-gradient(red,blue);background-clip:text">yes</p>',
        '<p style="opacity:0;animation:appear 1s forwards">yes</p>',
        "<style>@supports (no:such){p{display:none}}</style><p>yes</p>",
        "<style>p{display:none}@supports (display:block){p{display:block}}</style><p>yes</p>",
        "<style>p{display:none;&{display:block}}</style><p>yes</p>",
        '<meta name="color-scheme" content="dark"><p style="color:#fff">yes</p>',
        '<html style="color-scheme:only dark"><p style="background:#000">yes</p>',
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


def test_links_and_images_are_those_that_are_shown():
    page = read_page(
        '<a href="https://a.example/?x=1&amp;y=2">Your <b>bank</b></a><img src="https://b.example/logo">'
        '<div hidden><a href="https://c.example/">no</a><img src="https://c.example/logo"></div>'
        '<a href="https://d.example/" style="font-size:0">no</a><form action="https://e.example/">'
    )
    assert page.targets == [b"https://a.example/?x=1&y=2", b"https://e.example/"]
    assert page.images == [b"https://b.example/logo"]
    assert page.hidden == len("nono")


@pytest.mark.parametrize("tag", ["details", "video", "audio"])
def test_what_follows_an_element_whose_content_is_not_shown_is_read_as_usual(tag):
    page = read_page(f"one <{tag}><a href=//a.example>no</a></{tag}> <style>p{{}}</style><a href=//b.example>two</a>")
    assert (page.text, page.targets) == (b"one two", [b"//b.example"])


def test_closed_details_show_the_links_of_their_summary():
    page = read_page("<details><a href=//a.example>no</a><summary><a href=//b.example>yes</a></summary></details>")
    assert (page.text, page.targets) == (b"yes", [b"//b.example"])


def test_a_page_whose_rules_cost_too_much_is_read_without_its_styles():
    sheet = "<style>" + "i:nth-child(0) ~ i ~ b {color:#fff}" * 100 + "p{display:block!important}</style>"
    assert seen(sheet + "<i></i>" * 500 + '<p style="display:none">yes') == "yes"


@pytest.mark.parametrize(
    ("page", "within", "past"),
    [
        (lambda n: "<style>" + "".join(f".a{i}{{top:{i}px;left:0}}" for i in range(n)) + "</style>", 3000, 7000),
        (lambda n: "".join(f'<hr style="{f"top:{i}px;" * 100}">' for i in range(n)), 150, 250),
        (lambda n: "<style>" + ",".join(f".a{i}" for i in range(n)) + "{display:none}</style>", 3000, 5000),
        (lambda n: "<style>" + f"{'a ' * 400}{{display:none}}" * n + "</style>", 1, 300),
        (lambda n: "<div>" * n + " " * 200_000, 100, 200),
    ],
    ids=["rules", "declarations", "selectors", "long selectors", "blanks within many levels"],
)
def test_styles_count_up_to_each_limit(page, within, past):
    assert read_page(page(within) + "<p hidden>no</p>yes").text == b"yes"
    assert read_page(page(past) + "<p hidden>no</p>yes").text == b"no yes"


def test_a_style_that_is_repeated_counts_once_towards_the_limit():
    assert seen('<hr style="top:0;left:0;color:red;margin:0">' * 8000 + "<p hidden>no</p>yes") == "yes"


def test_a_long_link_that_is_left_open_is_not_read_again_in_every_paragraph():
    page = read_page(f'<p><a href="https://a.example/{"x" * 500_000}">' + "<p>word" * 15_000)
    assert page.text.startswith(b"word word") and len(page.targets) == 1
    assert page.link_count < 10


def test_a_large_page_keeps_the_attributes_of_its_formatting():
    page = read_page('<p><a href="https://a.example/">yes</a><font color=white>no</font></p>' * 3000)
    assert page.link_count == 3000 and b"no" not in page.text


_CSS = st.lists(
    st.sampled_from(
        [
            *"{}()[]:;,\\'!*/>+~.#@ %-0",
            *("color:", "background:", "font:", "margin:", "overflow:", "clip:rect(", "transform:", "clip-path:"),
            *("display:", "none", "inherit", "rgb(", "hsl(", "scale(", "translate(", "matrix(", "inset(", "circle("),
            *("1e999", "9px", "1 ", "@media ", "width:", ":not(", ":has(", "p", "html", "body", "contents", "flex"),
        ]
    ),
    max_size=14,
).map("".join)


@settings(max_examples=400)
@given(st.integers(0, 10_000), _CSS, _CSS, _CSS)
def test_any_style_on_any_page_gives_only_words_of_the_page(seed, selector, rule, inline):
    page = generated_page(seed)
    text = seen(f'<style>{selector}{{{rule}}}</style><body style="{inline}"><p style="{rule}">{page}')
    assert all(f" {word} " in page for word in text.split())
