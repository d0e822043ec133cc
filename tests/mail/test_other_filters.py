import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.extract import extract
from bayesd.mail.other_filters import as_sent
from bayesd.mail.subject_tags import untagged
from tests.support.mail import bounce, message
from tests.support.other_filters import tagged, with_fields, wrapped

SPAM = message("Gift card", "Claim your prize before midnight.", headers="Message-ID: <1@example.net>\n")


@pytest.mark.parametrize(
    "kind", [b"message/rfc822; x-spam-type=original", b'text/plain; x-spam-type="original"', b"message/rfc822"]
)
def test_a_wrapper_is_taken_off(kind):
    assert as_sent(wrapped(SPAM, kind)) == as_sent(wrapped(wrapped(SPAM, kind), kind)) == SPAM


def test_a_forward_or_a_bounce_is_no_wrapper():
    forward = wrapped(SPAM, b"message/rfc822").replace(b"<1@", b"<2@", 1)
    assert as_sent(forward).endswith(forward[-300:])
    assert as_sent(bounce(SPAM)) == bounce(SPAM)


def test_a_scan_reads_the_notice_too():
    assert b"Claim your prize" in extract(wrapped(message(), notice=b"Claim your prize")).text


@pytest.mark.parametrize(
    "tag",
    [
        *("***SPAM***", "*****SPAM*****", "*** SPAM ***", "***SPAM(7.3)***", "[SPAM]", "[spam]", "[SPAM 12.0/5.0]"),
        *("{Spam?}", "{Definitely Spam?}", "[Possible Spam]", "[SUSPECTED SPAM]", "[!!Spam]", "[?? Probable Spam]"),
        *("SPAM:", "SPAM-LOW:", "[BULK]", "[Spam-Verdacht]", "***UNCHECKED***", "[SPAM] ***SPAM***", "[*SPAM*]"),
        *("[Spam Score: 7.3]", "=?utf-8?q?=5BSPAM=5D?=", "[СПАМ]"),
    ],
)
def test_a_tag_is_no_part_of_the_subject(tag):
    assert extract(tagged(SPAM, tag.encode())) == extract(SPAM)


@pytest.mark.parametrize(
    "subject", [b"[Spambayes] tests", b"Re: the case for spam", b"[spam: cheap pills]", b"Bulk order (junk yard)"]
)
def test_a_subjects_own_words_stay(subject):
    assert untagged(subject) == subject


def test_a_reply_keeps_its_re():
    assert untagged(b"Re: ***SPAM*** Minutes") == b"Re: Minutes"


def test_a_tag_of_any_words_is_known_by_the_subject_that_the_filter_kept():
    marked = with_fields(tagged(SPAM, b"<<Rubbish, says the gate>>"), b"X-Spam-Prev-Subject: Gift\n card\n")
    assert extract(as_sent(marked)) == extract(SPAM)
    assert extract(as_sent(with_fields(SPAM, b"X-Spam-Prev-Subject: Minutes\n"))).subject == b"Gift card"


@pytest.mark.parametrize(
    "field",
    [
        b"X-Ham-Report: Nothing to remark.",
        b"X-Mox-Reason: msgfromfull",
        b"X-Barracuda-Bayes: GLOBAL 0.9",
        b"X-Proofpoint-Virus-Version: vendor=any",
        b"X-Junk-Level: 4",
        b"Spam-Rating: 9",
    ],
)
def test_a_known_filters_field_is_never_read(field):
    assert extract(with_fields(SPAM, field + b"\n")) == extract(SPAM)


@pytest.mark.parametrize("value", [b"Spam", b"clean", b"rated as\n\tjunk (9)", b"yes, score=9.1"])
def test_an_unknown_filters_verdict_is_not_taught(value):
    assert as_sent(with_fields(SPAM, b"X-Gate-Class: %b\n" % value)) == SPAM


def test_the_senders_own_fields_and_our_id_stay():
    fields = b"X-Bayesd: spam; id=1\nX-Mailer: Cleanmail\nX-Report-Abuse: spam@example.net\nOrganization: Ham Radio\n"
    assert as_sent(with_fields(SPAM, fields)) == with_fields(SPAM, fields)


@settings(max_examples=150)
@given(st.integers(0, 700), st.integers(0, 40), st.binary(max_size=12))
def test_a_damaged_wrapper_gives_part_of_itself(start, length, noise):
    whole = wrapped(SPAM)
    damaged = whole[:start] + noise + whole[start + length :]
    assert 0 < len(as_sent(damaged)) <= len(damaged)
