"""A message's envelope sender and client are read alike wherever it is met."""

import pytest

from bayesd.mail.origin import Client, Envelope
from bayesd.mail.reading import read_mail

SENT = b"Received: from desk ([10.1.1.1]) by out.example.net; today\nFrom: a@example.net\nSubject: x\n\ntext\n"
WITHIN_THE_SITE = (
    b"Return-Path: <Bounces@example.net>\n"
    b"Received: from mx.example.org ([198.51.100.1])\n\tby store with LMTP id 1\n"
    b"Received: from localhost (localhost [IPv6:::1]) by mx.example.org (Postfix)\n"
    b"Received: from edge (edge [172.16.0.9]) by mx.example.org (Postfix)\n"
)


def read(message, *envelope):
    return read_mail(message, (), Envelope(*envelope))[0]


@pytest.mark.parametrize(
    ("hop", "address", "name", "helo"),
    [
        (b"Out (out.example.net [192.0.2.1])\n\t(using TLSv1.3)", b"192.0.2.1", b"out.example.net", b"Out"),
        (b"[10.0.0.1] (unknown [192.0.2.1])", b"192.0.2.1", b"[192.0.2.1]", b"[10.0.0.1]"),
        (b"out (out.example.net [IPv6:2001:db8::1])", b"2001:db8::1", b"out.example.net", b"out"),
        (b"out (me@out.example.net [192.0.2.1] (may be forged))", b"192.0.2.1", b"out.example.net", b"out"),
        (b"out.example.net ([192.0.2.1]:2525 helo=out)", b"192.0.2.1", b"out.example.net", b"out"),
        (b"[192.0.2.1] (helo=[10.0.0.1])", b"192.0.2.1", b"", b"[10.0.0.1]"),
        (b"unknown (HELO out) (192.0.2.1)", b"192.0.2.1", b"", b"out"),
    ],
)
def test_a_milter_s_envelope_and_a_mailbox_s_fields_give_one_extract(hop, address, name, helo):
    received = b"Received: from %b\n\tby edge.example.org with ESMTPS id 4F2\n\tfor <b@example.org>; today\n" % hop
    told = ("Bounces@example.net", Client(address, name, helo))
    stored = read(WITHIN_THE_SITE + received + SENT)
    assert stored == read(SENT, *told) == read(received + SENT, *told)
    assert stored == read(received + SENT, "bounces@example.net", Client(b"172.16.0.9", b"edge", b"edge"))
    assert stored.envelope_sender == b"bounces@example.net"
    assert b"[%b]" % address in stored.headers
    assert b"from desk" in stored.headers
    assert b"example.org" not in stored.headers


def test_the_null_sender_differs_from_an_unknown_one():
    assert read(SENT).envelope_sender == b""
    assert read(SENT, "").envelope_sender == read(b"Return-Path: <>\n" + SENT).envelope_sender == b"<>"


def test_forged_fields_displace_neither_the_envelope_nor_the_client():
    forged = b"Return-Path: <boss@example.org>\n" + b"Received: from a (a [203.0.113.5]) by b\n" * 20
    reading = read(forged + SENT, "a@example.net", Client(b"192.0.2.1"))
    assert reading.envelope_sender == b"a@example.net"
    assert b"[192.0.2.1]" in reading.headers


def test_mail_from_within_the_site_is_known_as_such():
    stored = read(WITHIN_THE_SITE + SENT)
    assert stored == read(SENT[SENT.index(b"From:") :], "bounces@example.net", Client(b"127.0.0.1"))
    assert b"received: within the site" in stored.headers
