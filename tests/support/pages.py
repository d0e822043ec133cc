"""Seeded pages of nested elements with conflicting styles, in which every word is different."""

import random
from itertools import count

_HIDING = """display:none | DISPLAY : NONE | visibility:hidden | visibility:collapse | opacity:0 | opacity:0.01
| opacity:2% | font-size:0 | font-size:1px | font-size:0em | font-size:1pt | font:0/0 a | color:#fff | color:white
| color:transparent | color:rgba(0,0,0,0) | color:rgb(254 254 254) | color:hsl(0,0%,100%) | color:#036;background:#036
| height:0;overflow:hidden | max-height:0px;overflow:hidden | max-width:0;overflow:hidden | width:0;overflow-x:hidden
| position:absolute;clip:rect(0,0,0,0) | position:absolute;width:1px;height:1px;overflow:hidden | clip-path:inset(50%)
| transform:scale(0) | position:absolute;left:-9999px | position:relative;top:-9999px | text-indent:-9999px
| margin-left:-9999px;width:500px | transform:translateX(-9999px) | filter:opacity(0) | d\\69 splay:none
| display:/**/none | -webkit-text-fill-color:transparent"""
_SHOWING = """display:block | display:inline | display:inline-block | display:flex | visibility:visible | opacity:1
| opacity:.8 | font-size:14px | font-size:120% | font-size:large | font-size:1rem | font:bold 15px/1.4 Arial
| color:#000 | color:navy | color:inherit | color:initial | background:#036 | background-color:#fff | background:black
| background:rgba(0,0,0,.8) | background:linear-gradient(red,blue) | max-height:0 | overflow:hidden | height:auto
| overflow:visible | min-height:200px | text-indent:0 | transform:none | clip:rect(0,0,0,0) | left:-9999px
| display:nonsense | font-size:-1px | font-size:0 px | color:#ff | mso-hide:all | content:'display:none;'"""
_DECLARATIONS = [[each.strip() for each in text.split("|")] for text in (_HIDING, _SHOWING)]
_SELECTORS = """.a | .b | .c | .A | #one | #two | p | span | td | div.a | .a.b | .a .b | div > .c | .b + span | b, .c
| [title] | span:first-child | p:not(.a) | body .b | .a:hover | .b::before | table span"""
_MEDIA = ("print", "screen", "(max-width:480px)", "only screen and (min-width:600px)", "(prefers-color-scheme:dark)")
_TAGS = (*["div", "span"] * 3, "p", "b", "font", "a", "center", "h2", "section")
_ATTRIBUTES = ("hidden", 'title="display:none"', 'title="a > b"', "color=white", "size=2", "href=/", 'alt="<!--"')
_UNSEEN = ("<!-- {} -->", *(f"<{tag}>{{}}</{tag}>" for tag in ("noembed", "noframes", "template", "script", "title")))
_OTHERS = ("<noscript>{}</noscript>", "<details>{}</details>", '<img alt="<!--">{}', "<br>{}", "</p>{}", "</b>{}")


def generated_page(seed):
    chance, words, ids = random.Random(seed), (f" w{number} " for number in count()), ["one", "two"]

    def declarations():
        chosen = [chance.choice(_DECLARATIONS[chance.random() < 0.65]) for _ in range(chance.choice((1, 1, 2, 3)))]
        return ";".join(each + chance.choice(("", "", "", "", " !important")) for each in chosen)

    def rule():
        text = f"{chance.choice(_SELECTORS.split('|')).strip()} {{ {declarations()} }}"
        return f"@media {chance.choice(_MEDIA)} {{ {text} }}" if chance.random() < 0.2 else text

    def attributes():
        options = (
            (0.45, lambda: f'style="{declarations()}"'),
            (0.4, lambda: f'class="{" ".join(chance.sample("abc", chance.choice((1, 2))))}"'),
            (0.1, lambda: f"id={ids.pop()}" if ids else ""),
            (0.15, lambda: chance.choice(_ATTRIBUTES)),
        )
        return " ".join(make() for odds, make in options if chance.random() < odds)

    def content(depth):
        return "".join(node(depth) for _ in range(chance.randint(1, 3)))

    def node(depth):
        kind = chance.random() if depth else 0
        if kind < 0.3:
            return next(words)
        if kind < 0.4:
            return chance.choice(_UNSEEN + _OTHERS).format(next(words))
        if kind < 0.5:
            color = chance.choice(("", "bgcolor=#003366", "bgcolor=white"))
            return f"<table {color}><tr><td {attributes()}>{content(depth - 1)}</td></tr></table>"
        tag = chance.choice(_TAGS)
        return f"<{tag} {attributes()}>{content(depth - 1)}" + f"</{tag}>" * (chance.random() < 0.95)

    sheet, body = f"<style>{' '.join(rule() for _ in range(chance.randint(0, 5)))}</style>", content(3) + content(3)
    return chance.choice(("", "<!DOCTYPE html>")) + chance.choice((sheet + body, body + sheet))
