"""The From address, and whether it is authenticated."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.extract import extract

OURS = ["MX.example.org"]
HOP = "Received: from a.example.net (a.example.net [192.0.2.1]) by mx.example.org"
BANK = "From: Bank <news@bank.example.com>"


def read(*lines, trusted=OURS):
    return extract("\r\n".join([*lines, "", "text"]).encode(errors="surrogateescape"), trusted)


def ours(results):
    return f"Authentication-Results: mx.example.org;\r\n\t{results}"


@pytest.mark.parametrize(
    ("field", "address"),
    [
        ("Ann@Example.COM", "ann@example.com"),
        ("Ann Lee <ann+x@example.com.>", "ann+x@example.com"),
        ('"Lee, Ann" <ann@example.com>', "ann@example.com"),
        ("Lee, Ann <ann@example.com>", "ann@example.com"),
        ('<"ann"@example.com>', "ann@example.com"),
        ("ann@example.com (Ann (the <boss@bank.example>))", "ann@example.com"),
        ('"Boss <boss@bank.example>" <ann@example.com>', "ann@example.com"),
        (r'"a\" <boss@bank.example> \"" <ann@example.com>', "ann@example.com"),
        ("boss@bank.example <ann@example.com>", "ann@example.com"),
        ("=?utf-8?q?=3Cboss=40bank.example=3E?= <ann@example.com>", "ann@example.com"),
        ('"boss@bank.example"@example.com', '"boss@bank.example"@example.com'),
        ("team: ann@example.com;", "ann@example.com"),
        ("änn@exämple.com", "änn@exämple.com"),
        ("boss@ba\udcffnk.example", "boss@ba\ufffdnk.example"),
        ("boss@bank.example, ann@example.com", ""),
        ("<boss@bank.example> <ann@example.com>", ""),
        ("boss@bank.example@example.com", ""),
        ("<boss@bank.example\0.example.com>", ""),
        ("<@bank.example:ann@example.com>", ""),
        ('"Ann <boss@bank.example>', ""),
        ("(Ann <boss@bank.example>", ""),
        ("=?utf-8?q?boss=40bank.example?=", ""),
        ("<boss@bank.example>" + " " * 5000 + ", ann@example.com", ""),
        ("", ""),
    ],
)
def test_the_address_is_the_one_that_is_not_decoration(field, address):
    assert read(f"From: {field}").address == address


def test_every_author_is_kept_so_that_a_second_one_hides_nobody():
    reading = read("From: a@example.com, B <b@example.com>", "Subject: x", "from : :( <c@example.com>")
    assert reading.authors.split() == [b"a@example.com", b"b@example.com", b"c@example.com"]
    assert reading.address == ""


@pytest.mark.parametrize(
    "fields",
    [
        [ours("dmarc=pass (p=none dis=none) header.from=bank.example.com")],
        [ours("spf=fail smtp.mailfrom=x.example; DKIM=Pass (2048-bit key; secure) header.d=Example.com header.b=a/+=")],
        [ours("dkim=fail header.d=example.com; dkim/1 = pass header.i=@mail.example.com")],
        [ours('spf=pass (as "a" said) smtp.mailfrom="a;b"@bounce.example.com; dmarc=none')],
        [ours("dmarc=none header.from=example.com"), ours("spf=none"), ours("dkim=pass header.d=example.com"), HOP],
        [HOP, ours("dmarc=pass header.from=example.com"), ours("dkim=none")],
        ['Authentication-Results: (ours) "mx.example.org" 1; dkim=pass header.d="example.com"'],
        ["Authentication-Results: inner.example.org; dkim=none", ours("dkim=pass header.d=example.com")],
    ],
)
def test_a_trusted_pass_for_the_from_domain_authenticates(fields):
    assert read(*fields, BANK).authenticated == 1
    assert read(*fields, BANK, trusted=[]).authenticated == 0
    assert read(*fields, BANK, "From: x@bank.example.com").authenticated == 0
    assert read(*fields, BANK + ", x@bank.example.com").authenticated == 0
    assert read(*fields, BANK, *["X: " + "y" * 900] * 300, "From: x@example.net").authenticated == 0
    assert read(*fields, 'From: "news@bank.example.com" <x@example.net>').authenticated == 0
    assert read(*fields).authenticated == 0


PASS = "dkim=pass header.d=example.com"


@pytest.mark.parametrize(
    "fields",
    [
        [f"Authentication-Results: mx.example.org.example.net; {PASS}"],
        [f"Authentication-Results: (mx.example.org) example.net; {PASS}"],
        [f"ARC-Authentication-Results: i=1; mx.example.org; {PASS}"],
        [ours("dkim=none"), ours(PASS)],
        [ours("none"), ours(PASS)],
        [ours("spf=none"), HOP, ours(PASS)],
        [ours("spf=none; dmarc=none"), ours(PASS)],
        [ours("dkim=none"), ours("dmarc=pass header.from=example.com")],
        [ours("dkim=fail (unclosed"), ours(PASS)],
        [ours("dmarc=fail header.from=bank.example.com"), ours(PASS)],
        [ours(f"spf=none (a (b); {PASS} )")],
        [ours(f'spf=pass smtp.mailfrom="; {PASS} "@example.net')],
        [ours("spf=pass smtp.mailfrom=example.com@example.net")],
        [ours("spf=pass smtp.helo=example.com")],
        [ours('dkim=pass reason=" header.d=example.com " header.d=example.net')],
        [ours("dkim=pass header.i=@example.com header.d=example.net")],
        [ours("dkim=pass header.d=example.net; dkim=fail header.d=example.com")],
        [ours("dkim=pass header.d=badexample.com; dkim=pass header.d=com; dkim=pass")],
        [ours("dkim=passed header.d=example.com; x-dkim=pass header.d=example.com")],
        [ours("dmarc=pass header.from=example.net; arc=pass header.d=example.com")],
    ],
)
def test_nothing_else_does(fields):
    assert read(*fields, BANK).authenticated == 0


@pytest.mark.parametrize("suffix", ["co.uk", "github.io"])
def test_neighbours_under_a_public_suffix_do_not_vouch_for_each_other(suffix):
    signed = ours(f"dkim=pass header.d=one.{suffix}")
    assert [read(signed, f"From: a@{name}.{suffix}").authenticated for name in ("mail.one", "two")] == [1, 0]


def test_the_model_is_shown_the_trusted_results_whole_and_no_others():
    real = ours(f"dkim=none ({'long ' * 50}); spf=pass smtp.mailfrom=a@example.net; dmarc=fail header.from=example.com")
    assert read(real, BANK).signals.endswith(b"\ndkim-none\nspf-pass example.net\ndmarc-fail example.com")
    assert read(real, ours(PASS), f"Authentication-Results: other; {PASS}", BANK) == read(real, BANK)


def test_only_so_many_fields_are_read():
    assert read(*[ours(f"x{number}=none") for number in range(2000)], ours(PASS), BANK).authenticated == 0


SCRAPS = [*'()";\\ =@<>,:', "\r\n ", PASS, "dmarc=pass header.from=example.com", "x@example.com"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(SCRAPS)).map("".join))
def test_what_a_sender_writes_cannot_speak_for_another_domain(text):
    quoted = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    real = ours(f"dkim=none; spf=pass smtp.mailfrom={quoted}@example.net")
    assert read(real, ours(text), BANK).authenticated == 0
    assert read(f"From: {quoted} <a@example.net>").address == "a@example.net"
    assert read(f"From: {text} <a@example.net>").address in ("", "a@example.net")
