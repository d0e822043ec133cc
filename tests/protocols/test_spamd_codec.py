import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.raw import BLOCK
from bayesd.protocols.spamd_codec import MAX_HEAD, Refusal, Request, RequestReader, Status, inflated
from tests.support.spamd import request

seeded = settings(max_examples=200)
LIMIT = 1000
fragments = st.sampled_from(
    [
        b"\r\n",
        b"\n",
        b"\r",
        b"Content-length: ",
        b"Compress: zlib\r\n",
        b"User: a",
        b"3",
        b"-",
        b":",
        zlib.compress(b"ab"),
    ]
)


def read(pieces):
    """The request with its message, or its refusal's status line."""
    message = bytearray()
    reader = RequestReader(LIMIT, message.extend)
    try:
        found = next(filter(None, map(reader.receive, pieces)), None) or reader.end()
        return found, b"".join(inflated(bytes(message))) if found.is_compressed else message
    except Refusal as refusal:
        return refusal.reply


def read_both_ways(data):
    whole = read([data])
    assert read([data[index : index + 1] for index in range(len(data))]) == whole
    return whole


@seeded
@given(st.binary(max_size=200), st.booleans(), st.booleans(), st.sampled_from([b"\r\n", b"\n"]))
def test_a_message_comes_out_as_it_went_in(message, compressed, counted, line_end):
    body = zlib.compress(message) if compressed else message
    lines = [b"PROCESS SPAMC/1.5", b"USER:  Sales "]
    lines += [b"Compress: zlib"] * compressed + [b"Content-length: %d" % len(body)] * counted
    found, read_message = read_both_ways(line_end.join([*lines, b"", body]))
    assert (found.verb, found.version, found.headers["user"], read_message) == ("PROCESS", (1, 5), "Sales", message)


@seeded
@given(st.sampled_from([b"", b"CHECK SPAMC/1.5\r\n"]), st.lists(fragments | st.binary(max_size=5), max_size=12))
def test_any_bytes_give_a_request_or_one_line_of_refusal(start, parts):
    found = read_both_ways(start + b"".join(parts))
    assert isinstance(found, tuple) or (found.startswith(b"SPAMD/1.0 ") and len(found.splitlines()) == 1)


def test_every_truncated_request_is_refused():
    data = request("CHECK", b"Subject: a\r\n\r\nb\r\n", "User: sales")
    assert all(read([data[:end]]).startswith(b"SPAMD/1.0 76 EX_PROTOCOL: ") for end in range(len(data)))


def test_bytes_after_the_stated_length_are_not_part_of_the_message():
    assert read_both_ways(request("CHECK", b"abc") + b"\r\n")[1] == b"abc"


@pytest.mark.parametrize("verb", ["PING", "SKIP"])
def test_ping_and_skip_need_only_their_line(verb):
    assert RequestReader(LIMIT, len).receive(f"{verb} SPAMC/1.2\r\n".encode()).verb == verb


@pytest.mark.parametrize(
    ("data", "status", "problem"),
    [
        (b"GET / HTTP/1.1\r\n", Status.EX_PROTOCOL, b"expected VERB"),
        (request("LEARN"), Status.EX_PROTOCOL, b"expected VERB"),
        (request("CHECK", b"", "no colon"), Status.EX_PROTOCOL, b"no colon"),
        (request("CHECK", b"", "Content-length: -1"), Status.EX_PROTOCOL, b"must be a number"),
        (request("CHECK", b"", "Content-length: " + "9" * 5000), Status.EX_PROTOCOL, b"must be a number"),
        (request("CHECK", b"", "User: " + "x" * MAX_HEAD), Status.EX_PROTOCOL, b"headers are over the limit"),
        (b"x" * MAX_HEAD, Status.EX_PROTOCOL, b"headers are over the limit"),
        (request("CHECK", b"", "Compress: gzip"), Status.EX_PROTOCOL, b"must be zlib"),
        (request("CHECK", b"plain", "Compress: zlib"), Status.EX_DATAERR, b"not zlib data"),
        (request("CHECK", zlib.compress(b"abc")[:-2], "Compress: zlib"), Status.EX_DATAERR, b"cut short"),
        (b"CHECK SPAMC/1.5\r\nContent-length: 1001\r\n\r\n", Status.EX_DATAERR, b"over the limit of 1000"),
    ],
    ids=range(11),
)
def test_a_bad_request_is_named(data, status, problem):
    reply = read_both_ways(data)
    assert reply.startswith(b"SPAMD/1.0 %d " % status)
    assert problem in reply


@pytest.mark.parametrize("encode", [lambda data: (data,), lambda data: (zlib.compress(data), "Compress: zlib")])
def test_a_message_of_exactly_the_limit_is_read(encode):
    assert read_both_ways(request("CHECK", *encode(b"x" * LIMIT)))[1] == b"x" * LIMIT


def test_zlib_data_is_expanded_a_block_at_a_time():
    sizes = [len(block) for block in inflated(zlib.compress(bytes(5_000_000)))]
    assert (sum(sizes), max(sizes)) == (5_000_000, BLOCK)


@pytest.mark.parametrize(("version", "length"), [((1, 2), b""), ((1, 3), b"Content-length: 2\r\n")])
def test_only_clients_that_expect_a_length_get_one(version, length):
    reply = Request("REPORT", version, {}).reply("Spam: True ; 9.9 / 5.0\r\n", 2)
    assert reply == b"SPAMD/1.1 0 EX_OK\r\n" + length + b"Spam: True ; 9.9 / 5.0\r\n\r\n"
