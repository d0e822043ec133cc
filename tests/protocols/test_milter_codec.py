import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.errors import InputError
from bayesd.protocols.milter_codec import MAX_FORGED, MAX_FRAME, Mail, Quit, Refused, Session, refusal
from tests.support import milter
from tests.support.buffer import new_buffer
from tests.support.milter import ALL_STEPS, LEADING_SPACE, encode, frame, message_steps, offer, split_frames

OURS = frozenset({"x-bayesd"})
seeded = settings(max_examples=150)
MESSAGE = b"Subject: one\r\n\ttwo\r\nX-Empty: \r\n\r\nBody\r\n"

words = st.text("abc é:;", max_size=12).map(str.encode)
fields = st.builds(
    lambda name, lines: name + b": " + b"\r\n\t".join(lines) + b"\r\n",
    st.sampled_from([b"Subject", b"X-Spam-Flag", b"received"]),
    st.lists(words, min_size=1, max_size=3),
)
messages = st.builds(lambda head, body: b"".join(head) + b"\r\n" + body, st.lists(fields, min_size=1), st.binary())
frames = st.builds(frame, st.sampled_from([bytes([each]) for each in b"ABCDEHKLLMNOQRTUZ"]), st.binary(max_size=40))


def events(pieces, message_size=10_000, most_recipients=10):
    """Everything that happens, up to an error's text or the end of the conversation."""
    buffer, seen = new_buffer(message_size), []
    session = Session(buffer, most_recipients, OURS)
    for piece in pieces:
        session.receive(piece)
        try:
            while (event := session.next_event()) is not None:
                if isinstance(event, Quit):
                    return [*seen, "quit"]
                if isinstance(event, Mail):
                    buffer.clear()
                seen.append(event)
        except InputError as error:
            return [*seen, str(error)]
    return seen


def bytewise(data):
    return [data[index : index + 1] for index in range(len(data))]


def mails(data, **limits):
    return [event for event in events([data], **limits) if isinstance(event, Mail)]


@seeded
@given(st.lists(messages, min_size=1, max_size=3), st.sampled_from([0, LEADING_SPACE, ALL_STEPS]))
def test_messages_are_rebuilt_as_they_were_sent(sent, steps):
    data = offer(steps=steps) + b"".join(encode(message_steps(each, steps & LEADING_SPACE)) for each in sent)
    assert [mail.message for mail in mails(data)] == sent
    assert events(bytewise(data)) == events([data])


@seeded
@given(st.lists(frames | st.binary(max_size=8) | st.just(frame(b"L", b"a\0b\0")), max_size=15), st.booleans())
def test_any_bytes_give_the_same_events_however_they_are_split(parts, answered):
    data = offer(steps=0 if answered else ALL_STEPS) + b"".join(parts)
    assert events(bytewise(data), message_size=50) == events([data], message_size=50)


def test_no_truncated_conversation_gives_a_message():
    data = offer() + encode(message_steps(MESSAGE, ALL_STEPS & ~0x3C))
    assert [len(mails(data[:end])) for end in range(len(data) + 1)] == [0] * len(data) + [1]


def test_a_modern_mta_hears_nothing_until_the_end_of_the_message():
    [(_, options)] = split_frames(events([offer()])[0])
    version, _, steps = struct.unpack_from(">III", options)
    said = milter.session_steps(steps) + message_steps(MESSAGE, steps)
    assert (version, options[12:]) == (6, b"\0\0\0\2{auth_authen}\0")
    assert {command for command, _ in said} == {b"C", b"H", b"D", b"M", b"R", b"L", b"B", b"E"}
    assert [type(event) for event in events([offer() + encode(said)])] == [bytes, Mail]


def test_an_old_mta_gets_an_answer_to_every_step():
    said = milter.session_steps(0) + message_steps(MESSAGE, 0)
    options, *answers, mail = events([offer(version=2, actions=0x3F, steps=0) + encode(said)])
    assert options == frame(b"O", struct.pack(">III", 2, 0x19, 0))
    assert answers == [frame(b"c")] * sum(command not in b"DE" for command, _ in said)
    assert mail.message == MESSAGE


@pytest.mark.parametrize("reset", [b"A", b"K"])
def test_nothing_carries_over_from_an_abandoned_message(reset):
    abandoned = message_steps(b"X-Old: 1\r\n\r\nold", 0, ["old@example.com"], login="sales")[:-1]
    fresh = [step for step in message_steps(MESSAGE, LEADING_SPACE) if step[0] != b"D"]
    assert mails(offer() + encode(abandoned) + frame(reset) + encode(fresh)) == [
        Mail("office@example.org", ["inbox@example.com"], "", {}, MESSAGE)
    ]


def test_a_login_lasts_for_one_message():
    data = offer() + encode(message_steps(MESSAGE, 0, login="sales") + message_steps(MESSAGE, 0)[1:])
    assert [mail.login for mail in mails(data)] == ["sales", ""]


def test_a_message_past_the_limit_is_refused_and_the_next_is_not():
    said = message_steps(MESSAGE + b"x" * 200_000, LEADING_SPACE) + message_steps(MESSAGE, LEADING_SPACE)
    _, refused, mail = events([offer(), *(frame(*step) for step in said)])
    assert refused.reply.startswith("552 5.3.4 ")
    assert mail.message == MESSAGE


def test_recipients_past_the_limit_are_not_kept():
    [mail] = mails(offer() + encode(message_steps(MESSAGE, 0, "abcde")), most_recipients=3)
    assert mail.recipients == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"EHLO client.example.org\r\n", "is not within"),
        (frame(b"M", b"<>\0"), "must offer options"),
        (frame(b"O", b"\0\0\0\6"), "must offer options"),
        (offer(version=1), "too old"),
        (offer(actions=1), "add and change headers"),
        (offer() + b"\0\0\0\0B", "a frame of 0 bytes"),
        (offer() + struct.pack(">I", MAX_FRAME + 1) + b"B", "is not within"),
        (offer() + frame(b"B") + frame(b"L", b"a\0b\0") + frame(b"E"), "after the body"),
        (offer() + frame(b"%"), "unknown command 0x25"),
        (offer() + frame(b"R", b"<inbox@example.com>"), "ended by NUL"),
        (offer() + frame(b"L", b"Subject\0") + frame(b"E"), "a name and a value"),
        (offer() + frame(b"L", b"Subject\0a\0b") + frame(b"E"), "a name and a value"),
    ],
)
def test_a_malformed_frame_is_named(data, problem):
    assert problem in events([data])[-1]


@pytest.mark.parametrize(("steps", "space"), [(ALL_STEPS, b" "), (0, b"")])
def test_forged_headers_go_last_first_and_then_ours_are_prepended(steps, space):
    session = Session(new_buffer(1000), 10, OURS)
    session.receive(offer(steps=steps))
    session.next_event()
    [mail] = mails(offer() + encode(message_steps(b"X-BAYESD: a\r\nSubject: b\r\nx-bayesd : c\r\n\r\n", 0)))
    assert split_frames(session.acceptance(mail, [("One", "1"), ("Two", "2")])) == [
        (b"m", b"\0\0\0\2x-bayesd\0\0"),
        (b"m", b"\0\0\0\1x-bayesd\0\0"),
        (b"i", b"\0\0\0\0Two\0" + space + b"2\0"),
        (b"i", b"\0\0\0\0One\0" + space + b"1\0"),
        (b"a", b""),
    ]


def test_a_percent_sign_in_a_reply_stays_text():
    assert refusal("451 4.3.0 100%s") == frame(b"y", b"451 4.3.0 100%%s\0")


@pytest.mark.parametrize(("name", "limit"), [(b"ab", 3000), (b"X-Bayesd", MAX_FORGED)])
def test_too_many_fields_are_refused(monkeypatch, name, limit):
    monkeypatch.setattr("bayesd.protocols.milter_codec.MAX_FIELDS", 3000)
    data = b"".join(frame(b"L", name + b"\0\0") * count + frame(b"E") for count in (limit + 1, limit))
    _, refused, mail = events([offer() + data], message_size=100_000)
    assert refused == Refused("", "552 5.3.4 The message has too many header fields for the spam filter")
    assert mail.message == (name + b":\r\n") * limit + b"\r\n"
