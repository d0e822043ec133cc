"""Rules, levels and correspondents, and the order in which they decide."""

import random
import time

import pytest

from bayesd.engine.history import Selection
from bayesd.errors import InputError
from bayesd.mail.extract import extract
from bayesd.verdict import Score
from tests.support.lessons import teach
from tests.support.mail import message, samples

DESK, SALES, ABROAD = "desk@example.com", "sales@example.com", "desk@example.net"
TRUSTED = ["mx.example.com"]
CUSTOMER = "orders@shop.example.org"


@pytest.fixture
def engine(data, new_engine):
    return new_engine(senders__authserv_ids=TRUSTED)


def rule(engine, action, sender=None, **scope):
    return engine.rules.set([engine.rules.draft(action, sender, **scope)], "cli")


def spam_from(sender, passed=None, by="mx.example.com", headers=""):
    """A message that the model junks. `passed` is the domain for which DMARC passed."""
    results = f"Authentication-Results: {by}; dmarc=pass header.from={passed}\n" if passed else ""
    lines = samples("spam", 1, 1)[0].splitlines(keepends=True)
    rest = b"".join(line for line in lines if not line.startswith(b"From:"))
    return f"{results}{headers}From: {sender}\n".replace("\n", "\r\n").encode() + rest


def judged(engine, raw, user=DESK):
    score = engine.score(extract(raw, TRUSTED), user)
    return score.verdict, score.by


@pytest.mark.parametrize(
    "allowed", [CUSTOMER, "shop.example.org", "example.org", "*@Example.ORG", f"Shop <{CUSTOMER}>"]
)
def test_an_allow_holds_for_the_authenticated_sender_alone(engine, allowed):
    genuine = spam_from(CUSTOMER, "shop.example.org")
    assert judged(engine, genuine) == ("spam", "")
    rule(engine, "allow", allowed)
    verdict, by = judged(engine, genuine)
    assert (verdict, by.startswith("site rule: allow ")) == ("ham", True)
    forgeries = [
        spam_from(CUSTOMER),
        spam_from(CUSTOMER, "elsewhere.test"),
        spam_from(CUSTOMER, "shop.example.org", by="mx.elsewhere.test"),
        spam_from(f'"{CUSTOMER}" <a@elsewhere.test>', "elsewhere.test"),
        spam_from("orders@shop.example.org.elsewhere.test", "shop.example.org.elsewhere.test"),
        spam_from("orders@shop-example.org", "shop-example.org"),
        spam_from("orders@shop.ехаmple.org", "shop.ехаmple.org"),
        spam_from(f"{CUSTOMER}, a@elsewhere.test", "elsewhere.test"),
        spam_from("a@elsewhere.test", "elsewhere.test", headers=f"Return-Path: <{CUSTOMER}>\n"),
    ]
    assert [judged(engine, raw)[1] for raw in forgeries] == [""] * len(forgeries)


def test_an_allow_does_not_cover_subdomains_that_are_handed_out_to_strangers(engine):
    rule(engine, "allow", "amazonaws.com")
    assert judged(engine, spam_from("a@theirs.s3.amazonaws.com", "theirs.s3.amazonaws.com")) == ("spam", "")


def test_a_site_that_authenticates_nobody_allows_only_unverified(data, new_engine):
    engine = new_engine()
    with pytest.raises(InputError, match="--unverified"):
        rule(engine, "allow", CUSTOMER)
    rule(engine, "allow", CUSTOMER, unverified=True)
    assert judged(engine, spam_from(CUSTOMER)) == ("ham", f"site rule: allow {CUSTOMER} unverified")


@pytest.mark.parametrize(
    ("blocked", "raw"),
    [
        ("a@example.org", message(sender="Office <A@Example.org>")),
        ("a@example.org", message(sender="a+bills@example.org")),
        ("example.org", message(sender="a@a.b.c.d.e.f.g.h.example.org")),
        ("example.org", message(sender="b@example.net, a@example.org")),
        ("example.org", message(sender="b@example.net", headers="Return-Path: <a@example.org>\n")),
        ("bücher.example", message(sender="a@xn--bcher-kva.example")),
        ("xn--bcher-kva.example", message(sender="a@bücher.example")),
    ],
)
def test_a_block_holds_however_the_sender_is_written_and_without_a_model(new_engine, blocked, raw):
    engine = new_engine()
    rule(engine, "block", blocked)
    assert judged(engine, raw)[0] == "spam"
    assert judged(engine, message(sender="a@notexample.org")) == ("unsure", "")


def test_the_narrowest_rule_wins(engine):
    raw = spam_from(CUSTOMER, "shop.example.org")

    def verdicts():
        return [judged(engine, raw, user)[0] for user in (DESK, SALES, ABROAD)]

    for action, sender, scope, expected in [
        ("allow", "example.org", {}, "ham ham ham"),
        ("block", "shop.example.org", {}, "spam spam spam"),
        ("allow", CUSTOMER, {}, "ham ham ham"),
        ("block", "example.org", {"domain": "Example.com"}, "spam spam ham"),
        ("allow", "example.org", {"user": "Desk+x@example.com"}, "ham spam ham"),
        ("off", None, {"user": SALES}, "ham ham ham"),
        ("block", CUSTOMER, {"user": SALES}, "ham spam ham"),
        (None, "example.org", {"user": DESK}, "spam spam ham"),
    ]:
        rule(engine, action, sender, **scope)
        assert verdicts() == expected.split()


@pytest.mark.parametrize(
    "settings",
    [
        {"users__local_domains": ["example.com", "localhost"]},
        {"users__local_domains": ["example.com"], "users__default_domain": "mail.example.org"},
        {"users__alias_file": "aliases"},
    ],
)
def test_a_domains_rule_reaches_users_who_are_named_without_that_domain(new_engine, settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "aliases").write_text(f"{DESK} desk\n")
    engine = new_engine(**settings)
    rule(engine, "block", CUSTOMER, domain="example.com")
    verdicts = [judged(engine, message(sender=CUSTOMER), engine.users.name(each))[0] for each in (DESK, ABROAD)]
    assert verdicts == ["spam", "unsure"]


def test_a_level_moves_mail_between_unsure_and_spam(engine, monkeypatch):
    rule(engine, "strict", user=DESK)
    rule(engine, "lenient", domain="example.com")
    rule(engine, "off")
    rule(engine, "normal", user=ABROAD)
    for site, expected in [
        (Score("unsure", 2, 3), [("spam", "user rule: level strict"), ("unsure", ""), ("unsure", "")]),
        (Score("spam", 4, 3), [("spam", ""), ("unsure", "domain rule: level lenient"), ("spam", "")]),
        (Score("spam", 9, 3), [("spam", "")] * 3),
        (Score("ham", -3, -2), [("ham", "")] * 3),
    ]:
        monkeypatch.setattr(engine.current_model(), "score_all", lambda *_, site=site: [site])
        assert [judged(engine, message(), user) for user in (DESK, SALES, ABROAD)] == expected
        assert judged(engine, message(), "other@example.net") == ("ham", "site rule: level off")


def test_no_level_junks_mail_while_the_model_knows_nothing(new_engine):
    engine = new_engine()
    rule(engine, "strict")
    assert judged(engine, message()) == ("unsure", "")


def test_a_rule_goes_before_a_correspondent_and_that_before_a_lesson(engine):
    raw = spam_from(CUSTOMER, "shop.example.org")
    teach(engine, [raw], "spam", DESK)
    lesson = next(engine.history(Selection(DESK)))
    assert judged(engine, raw) == ("spam", f"lesson {lesson.stamp.hex()}")
    engine.correspondents.note([DESK], [CUSTOMER], b"")
    assert judged(engine, raw) == ("ham", "correspondent")
    rule(engine, "block", CUSTOMER, user=DESK)
    assert judged(engine, raw) == ("spam", f"user rule: block {CUSTOMER}")


@pytest.mark.parametrize("field", ["In-Reply-To: {}", "References: {}\n <other@example.org>"])
@pytest.mark.parametrize("sent", ["<1@example.com>", f"<{'long' * 50}@example.com>"])
def test_a_reply_arrives_only_from_a_recipient_and_only_for_the_sender(engine, field, sent):
    engine.correspondents.note([DESK], [CUSTOMER.upper()], sent.encode())
    answer = field.format(sent) + "\n"
    assert judged(engine, spam_from(CUSTOMER, headers=answer)) == ("ham", "reply")
    assert judged(engine, spam_from(CUSTOMER, headers=answer), SALES) == ("spam", "")
    assert judged(engine, spam_from("a@elsewhere.test", "elsewhere.test", headers=answer))[1] == ""
    assert judged(engine, spam_from(CUSTOMER, headers="In-Reply-To: <2@example.com>\n")) == ("spam", "")
    assert judged(engine, spam_from(CUSTOMER)) == ("spam", "")


def test_correspondents_are_kept_as_digests_and_only_for_their_time(engine, monkeypatch):
    raw, time_ns = spam_from(CUSTOMER, "shop.example.org"), time.time_ns
    engine.correspondents.note([DESK], [CUSTOMER], b"<1@example.com>")
    assert CUSTOMER.encode() not in (engine.config.data_dir / "ledger.mdb").read_bytes()
    for days, expected, records in ((179, "ham", 301), (181, "spam", 300)):
        monkeypatch.setattr(time, "time_ns", lambda days=days: time_ns() + days * 86400 * 10**9)
        assert judged(engine, raw)[0] == expected
        engine.tidy()
        assert len([*engine.records()]) == records


def test_undo_brings_back_the_rule_before_and_erasure_takes_a_users_own(engine):
    raw = spam_from(CUSTOMER, "shop.example.org")
    rule(engine, "allow", CUSTOMER)
    assert rule(engine, "allow", CUSTOMER) == []
    assert engine.undo(rule(engine, "block", CUSTOMER) + rule(engine, None, CUSTOMER)) == 2
    assert judged(engine, raw)[0] == "ham"
    rule(engine, None, CUSTOMER)
    for user in (DESK, SALES):
        rule(engine, "allow", CUSTOMER, user=user)
        engine.correspondents.note([user], [CUSTOMER], b"")
    engine.erase(DESK)
    assert [judged(engine, raw, user)[0] for user in (DESK, SALES)] == ["spam", "ham"]
    assert DESK not in repr([*engine.records()])


@pytest.mark.parametrize("seed", range(5))
def test_the_order_in_which_rules_arrive_does_not_matter(new_engine, seed):
    chance, source, copy, records = random.Random(seed), new_engine("source"), new_engine("copy"), {}
    for _ in range(100):
        user, draw = chance.choice([None, DESK, SALES]), chance.random()
        if draw < 0.1:
            source.undo(chance.sample([*records], min(2, len(records))))
        elif draw < 0.13:
            source.erase(DESK)
        elif draw < 0.3:
            source.correspondents.note([user or DESK], [CUSTOMER], b"<%d@example.com>" % chance.randrange(3))
        else:
            rule(
                source,
                chance.choice(["allow", "block", None]),
                f"{chance.randrange(4)}.test",
                user=user,
                unverified=True,
            )
        records |= {record.stamp: record for record in source.records()}
    for record in chance.sample([*records.values()] * 2, 2 * len(records)):
        with copy._ledger.write() as commit:
            commit.enter(record)
    assert copy.rules.in_force() == source.rules.in_force() != []
    assert ([*copy.records()], copy.ledger_faults()) == ([*source.records()], [])


@pytest.mark.parametrize(
    ("sender", "cause"),
    [
        ("", "is not a domain"),
        ("example", "is not a domain"),
        ("a@", "is not a domain"),
        ("a@b@example.com", "is not an address"),
        ("a b@example.com", "one at a time"),
        ("a@example.com,b@example.com", "one at a time"),
        ("news-*@example.com", "patterns are not supported"),
        ("example..com", "is not a domain"),
        ("192.0.2.1", "is not a domain"),
        ("https://example.com/", "is not a domain"),
        ('a"\r\nX-Spam-Flag: YES@example.com', "is not an address"),
        ("\udcff@example.com", "is not an address"),
        ("a" * 300 + "@example.com", "too long"),
        ("co.uk", "anybody can register"),
    ],
)
def test_a_bad_sender_is_refused_with_its_cause(engine, sender, cause):
    with pytest.raises(InputError, match=cause):
        rule(engine, "allow", sender)
