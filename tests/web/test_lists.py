"""Finding scanned mail and lessons, and undoing all of one account's."""

import smtplib

import pytest

from tests.support.daemon import wait_for
from tests.support.mail import message, samples


@pytest.fixture(scope="module")
def invoice(api):
    with smtplib.SMTP(*api.daemon.address("proxy"), "client.example.org") as client:
        raw = message("Your invoice", sender='"O\'Neil, Pat" <pat+bills@supplier.example>')
        client.sendmail("bounce-77@esp.example", ["Caller+shop@example.com"], raw)
    return wait_for(lambda: api.listed("/api/receipts", search="supplier.example"))


@pytest.mark.parametrize(
    "text",
    [
        "caller+shop@example.com",
        "Caller+shop",
        "bounce-77@esp.example",
        "from=<bounce-77@esp.example>,",
        "<caller@example.com>",
        "mailto:pat+bills@supplier.example",
        '"Pat O\'Neil"',
        "“your invoice”",
        "Pat O'Neil <pat+bills@supplier.example>;",
        "(@supplier.example).",
    ],
)
def test_a_message_is_found_by_whatever_address_a_caller_gives(api, invoice, text):
    assert api.listed("/api/receipts", search=text) == invoice


@pytest.mark.parametrize("text", ["other+shop@example.com", "<>;", "<caller@example.net>"])
def test_other_addresses_find_nothing(api, invoice, text):
    assert api.listed("/api/receipts", search=text) == []


def test_a_lesson_comes_with_its_stamp_unless_it_changed_nothing(api):
    stamp = api.post("/api/learn", message("Stamped"), label="ham")["stamp"]
    assert api.get(f"/api/lessons/{stamp}")["subject"] == "Stamped"
    assert api.post("/api/learn", message("Stamped"), label="ham")["stamp"] is None
    assert [api.request("GET", f"/api/lessons/{each}").status for each in ("0" * 24, "junk")] == [404, 404]


def test_a_withdrawal_shows_the_message_that_it_is_about(api):
    user = "withdrawer@example.com"
    stamp = api.post("/api/learn", message("Withdrawn"), label="spam", user=user)["stamp"]
    api.post("/api/forget", message("Withdrawn"), user=user)
    forget, _ = api.listed("/api/lessons", user=user)
    assert (forget["label"], forget["subject"], forget["has_message"]) == (None, "Withdrawn", True)
    assert api.post("/api/explain", lesson=forget["stamp"])["extract"]["subject"] == "Withdrawn"
    api.post("/api/undo", {"lessons": [stamp]})
    assert [each["has_message"] for each in api.listed("/api/lessons", user=user)] == [False]


def test_an_undo_of_an_account_takes_what_its_preview_counted_and_no_more(api):
    bad, good = "bad@tally.example", "good@tally.example"
    *mail, late = samples("ham", 61, seed=11)
    for raw in mail:
        api.post("/api/learn", raw, label="spam", user=bad)
    api.post("/api/learn", mail[0], label="ham", user=bad)
    api.post("/api/learn", mail[0], label="ham", user=good)
    for text in ("@tally.example", "TALLY", "Bad One <bad+x@tally.example>"):
        assert len(api.listed("/api/lessons", search=text)) == (61 if "<" in text else 62)
    tallies = api.get("/api/accounts", search="@tally.example")
    assert [[each[name] for name in ("user", "lessons", "spam", "ham")] for each in tallies["items"]] == [
        [bad, 61, 59, 1],
        [good, 1, 0, 1],
    ]
    assert (tallies["count"], tallies["total"]["lessons"]) == (2, 62)

    through = api.get("/api/accounts", user=bad)["through"]
    stamp = api.post("/api/learn", late, label="spam", user=bad)["stamp"]
    for unsafe in ({"user": bad}, {"through": through}, {"since": 0, "through": through}):
        assert api.request("POST", "/api/undo", **unsafe).status == 400
    assert api.post("/api/undo", user=bad, through=through) == {"undone": 61}
    assert [each["stamp"] for each in api.listed("/api/lessons", user=bad)] == [stamp]
    assert len(api.listed("/api/lessons", user=good)) == 1


def test_moving_mail_is_refused_until_it_is_set_up(api, invoice):
    answer = api.request("POST", "/api/recall/preview", id=invoice[0]["id"])
    assert (answer.status, "dovecot.api_url" in answer.body["error"]) == (409, True)
