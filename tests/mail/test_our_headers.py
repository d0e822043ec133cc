from email import message_from_bytes
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesd.config import Headers
from bayesd.mail import our_headers
from bayesd.mail.our_headers import find_id, header_fields, own_names, with_verdict
from bayesd.verdict import UNSCORED, Score

SPAM, HAM = Score("spam", 7.0, 2.1), Score("ham", -7.0, 2.1)
OURS = b"X-Bayesd: ham; probability=0.0009; id=ab12\nX-Spam-Status: No, score=-4.1 required=5.0\n"


def test_spam_gets_every_header_that_is_switched_on():
    assert header_fields(SPAM, "ab12", Headers(spam_level=True, bogosity=True)) == [
        ("X-Bayesd", "spam; probability=0.9991; id=ab12"),
        ("X-Spam-Flag", "YES"),
        ("X-Spam-Status", "Yes, score=9.9 required=5.0"),
        ("X-Spam-Level", "*********"),
        ("X-Bogosity", "Spam, tests=bogofilter, spamicity=0.999089"),
    ]


@pytest.mark.parametrize("score", [HAM, Score("unsure", 2.09, 2.1), UNSCORED])
def test_sieve_finds_no_yes_in_other_mail(score):
    fields = dict(header_fields(score, "ab12", Headers()))
    assert "X-Spam-Flag" not in fields
    assert "yes" not in fields["X-Spam-Status"].lower()


def test_shadow_mode_leaves_another_filters_headers():
    shadow = Headers(shadow=True, spam_level=True)
    assert own_names(shadow) == {"x-bayesd"}
    filtered = with_verdict(b"X-Spam-Flag: NO\nX-Bayesd: ham\n\n", SPAM, "ab12", shadow)
    assert filtered == b"X-Bayesd: spam; probability=0.9991; id=ab12\nX-Spam-Flag: NO\n\n"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("lead", [b"", b"\xef\xbb\xbf", b"From office@example.org Thu Jan  1 00:00:00 2026\n"])
def test_forged_copies_go_and_all_else_stays(lead, line_end):
    forged = b"x-spam-FLAG : NO\nTo: a\nX-Bayesd: ham;\n\tid=99\nX-Spam-Status: No\nX-Spam-Flags: b\n\nX-Bayesd: c\n"
    kept = b"To: a\nX-Spam-Flags: b\n\nX-Bayesd: c\n"
    filtered = with_verdict((lead + forged).replace(b"\n", line_end), HAM, "ab12", Headers())
    assert filtered == (lead + OURS + kept).replace(b"\n", line_end)


@pytest.mark.parametrize("blank", [b" ", b"\t"])
@pytest.mark.parametrize("lead", [b"", b"From office@example.org Thu Jan  1 00:00:00 2026\n"])
def test_an_indented_first_line_continues_no_verdict(lead, blank):
    rest = blank + b"Yes\nTo: a\n\nHello\n"
    filtered = with_verdict(lead + rest, HAM, "ab12", Headers())
    assert filtered.endswith(rest)
    read = message_from_bytes(filtered)
    assert read.items()[:2] == header_fields(HAM, "ab12", Headers())
    assert read["To"] == "a"


def test_an_obsolete_from_header_is_no_mbox_line():
    assert with_verdict(b"From : a\n\n", HAM, "ab12", Headers()) == OURS + b"From : a\n\n"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (b"Received: x\r\nx-bayesd: ham;\r\n id=AB12\r\nX-Bayesd: ham; id=cd\r\n\r\n", "ab12"),
        (b"X-Bayesd: ham\nX-Other: id=12\nX-Bayesd: ham; id=cd\n\n", None),
        (b"To: a\n\nX-Bayesd: ham; id=cd\n", None),
        (b"", None),
    ],
)
def test_the_id_is_that_of_the_first_header(message, expected):
    assert find_id(message) == expected


LINES = [b"X-Bayesd: ham; id=99\n", b"X-SPAM-FLAG: no\n", b"To: a\n", b"To: a\n folded\n", b"\n", b"no colon\n"]


@given(st.lists(st.sampled_from(LINES), min_size=1).map(lambda lines: b"To: b\n" + b"".join(lines)))
def test_a_second_verdict_replaces_the_first(message):
    once = with_verdict(message, HAM, "ab12", Headers())
    assert with_verdict(with_verdict(message, SPAM, "cd34", Headers()), HAM, "ab12", Headers()) == once
    assert once.partition(b"\n\n")[2] == message.partition(b"\n\n")[2]
    assert once.partition(b"\n\n")[0].lower().count(b"x-bayesd") == 1


@given(
    st.lists(st.sampled_from([*LINES, b"\r\n", b" " * 50 + b"on\n", b"X-Bayesd:" + b"x" * 90 + b"\n", b"y" * 70])),
    st.integers(25, 80),
)
def test_where_the_blocks_are_cut_makes_no_difference(lines, block):
    message = b"".join(lines)
    whole = with_verdict(message, HAM, "ab12", Headers())
    with patch.multiple(our_headers, BLOCK=block, _LONGEST_GAP=12):
        assert with_verdict(message, HAM, "ab12", Headers()) == whole
