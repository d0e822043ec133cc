"""The operator's jobs, each from start to end on a phone. test_site.py has those that need Postfix and Dovecot."""

import re
import smtplib

from playwright.sync_api import expect

from tests.support.browser import log_in
from tests.support.daemon import wait_for
from tests.support.mail import message, samples


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.get_by_role("searchbox").press("Enter")


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def test_missing_mail_is_found_rescued_and_its_sender_allowed(phone, api):
    first, later = (re.sub(rb"(?m)^From: .*", b"From: Sam <sam@shop.example>\r", raw) for raw in samples("spam", 2, 21))
    with smtplib.SMTP(*api.daemon.address("proxy"), "client.example.org") as client:
        client.sendmail("bounce-9@esp.example", ["caller+shop@example.com"], first)
    wait_for(lambda: api.listed("/api/receipts", search="sam@shop"))
    log_in(phone, api.daemon, "messages")
    for text in ("caller+shop@example.com", "bounce-9@esp.example", '"Sam" <sam@shop.example>'):
        search(phone, "nothing like it")
        expect(phone.locator(".empty")).to_be_visible()
        search(phone, text)
        expect(phone.locator(".row")).to_have_count(1)
    phone.locator(".row a").click()
    expect(phone.locator(".recipients")).to_contain_text(re.compile("caller@example.com.*Spam.*the site's model"))

    click(phone, "Rescue")
    status = phone.get_by_role("status")
    expect(status).to_contain_text("ask its owner to look in Junk")
    promised = re.search(r"will be (\w+)", status.inner_text())[1]
    (again,) = api.deliver(re.sub(rb"(?i)(message-id: <)", rb"\1again", first), to=["caller@example.com"])
    assert again["verdict"] == promised == "ham"

    status.get_by_role("button", name="Allow sender").click()
    click(phone, "Save")  # the risk has not been accepted yet
    assert api.listed("/api/rules") == []
    phone.get_by_label("Allow it unverified").check()
    click(phone, "Save")
    expect(status).to_contain_text("sam@shop.example is allowed for caller@example.com")
    verdicts = [api.deliver(later, to=[f"{name}@example.com"])[0]["verdict"] for name in ("caller", "other")]
    assert verdicts == ["ham", "spam"]

    click(phone, "Allow sender")
    phone.get_by_role("combobox", name="For").select_option(label="Everyone")
    phone.get_by_label("Allow it unverified").check()
    click(phone, "Save")
    expect(status).to_contain_text("allowed for everyone")
    assert api.deliver(later, to=["other@example.com"])[0]["verdict"] == "ham"
    for rule in api.listed("/api/rules"):
        api.post("/api/undo", {"lessons": [rule["stamp"]]})


def test_a_lesson_that_a_rule_outranks_promises_nothing_false(phone, api):
    rule = api.post("/api/rules", action="block", sender="pest.example")
    (receipt,) = api.deliver(message("Blocked", sender="a@pest.example"))
    log_in(phone, api.daemon, f"messages/{receipt['id']}")
    click(phone, "Ham")
    expect(phone.get_by_role("status")).to_contain_text("will be spam (site rule: block pest.example)")
    click(phone, "Undo")
    expect(phone.locator(".receipt")).to_contain_text("Not yet")
    api.post("/api/undo", {"lessons": [rule["stamp"]]})


def test_the_page_promises_what_a_resend_gets_when_one_lesson_is_not_enough(phone, api):
    (raw,) = samples("ham", 1, seed=23)
    (receipt,) = api.deliver(raw)
    log_in(phone, api.daemon, f"messages/{receipt['id']}")
    click(phone, "Spam")
    expect(phone.locator(".inspection .badge")).to_contain_text("Spam")
    (again,) = api.deliver(re.sub(rb"(?i)(message-id: <)", rb"\1again", raw))
    expect(phone.get_by_role("status")).to_contain_text(f"The next such message will be {again['verdict']}")
    assert again["verdict"] != "spam"
    click(phone, "Undo")
    expect(phone.get_by_role("status")).to_have_text("Undone.")


def test_one_message_to_ten_shows_all_ten_before_any_report(phone, api):
    users = [f"user{number}@example.com" for number in range(10)]
    (receipt,) = api.deliver(message("Your mailbox is full", "Log in here to keep it."), to=users)
    log_in(phone, api.daemon, f"messages/{receipt['id']}")
    expect(phone.locator(".people bdi")).to_have_text(users)
    for name in phone.locator(".people bdi").all():
        expect(name).to_be_visible()
    click(phone, "Recall")
    expect(phone.get_by_role("dialog")).to_contain_text(f"bayesd recall {receipt['id']} --config")


def test_a_warning_leads_to_the_account_behind_it_and_all_its_lessons_are_undone(phone, api):
    for number, raw in enumerate(samples("ham", 12, seed=22)):
        api.post("/api/learn", raw, label="ham", user=f"reader{number}@example.com")
    for raw in samples("spam", 60, seed=22):
        api.post("/api/learn", raw, label="ham", user="stolen@example.com")
    log_in(phone, api.daemon, "lessons")
    search(phone, "@example.com")
    expect(phone.locator(".tally")).to_contain_text("72 lessons from 13 sources")
    expect(phone.locator(".accounts li").first).to_contain_text(re.compile("stolen@example.com.*60 ham"))

    phone.get_by_role("link", name="Overview").click()
    expect(phone.get_by_role("heading", level=1)).to_contain_text("Wanted mail is being junked")
    phone.get_by_role("link", name="stolen@example.com").click()
    click(phone, "Undo all")
    expect(phone.get_by_role("dialog")).to_contain_text("0 spam and 60 ham in force")
    assert len(api.listed("/api/lessons", user="stolen@example.com")) == 60
    click(phone, "Undo 60 lessons")
    expect(phone.get_by_role("status")).to_have_text("60 lessons undone.")
    expect(phone.locator(".empty")).to_contain_text("None matches")
    assert len(api.listed("/api/lessons", search="@example.com")) == 12
    phone.get_by_role("link", name="Overview").click()
    expect(phone.get_by_role("heading", level=1)).to_contain_text("All is well")


def test_rules_and_levels_are_added_changed_and_removed(phone, api):
    def rules():
        return [(each["action"], each["sender"], each["domain"]) for each in api.listed("/api/rules")]

    log_in(phone, api.daemon, "rules")
    click(phone, "Add a rule")
    phone.get_by_role("combobox", name="Action").select_option("block")
    phone.get_by_role("textbox", name="Sender").fill("*.casino*")
    click(phone, "Save")
    expect(phone.get_by_role("alert")).to_contain_text("patterns are not supported")
    phone.get_by_role("textbox", name="Sender").fill("casino.example")
    click(phone, "Save")
    expect(phone.locator(".row")).to_contain_text("casino.example")

    click(phone, "Set a level")
    phone.get_by_role("combobox", name="For").select_option("domain")
    phone.get_by_label("Recipients' domain").fill("example.com")
    click(phone, "Save")
    phone.locator(".row", has_text="Strict").get_by_role("button", name="Edit").click()
    phone.get_by_role("combobox", name="Level").select_option("lenient")
    click(phone, "Save")
    expect(phone.locator(".row .badge")).to_have_text(["Block", "Lenient"])
    assert rules() == [("block", "casino.example", None), ("lenient", None, "example.com")]

    phone.get_by_role("button", name="Remove").first.dblclick(delay=100)
    expect(phone.locator(".row .badge")).to_have_text(["Lenient"])
    click(phone, "Undo")
    expect(phone.locator(".row .badge")).to_have_text(["Block", "Lenient"])


def test_what_the_filter_taught_itself_is_seen_and_undone(phone, api):
    wait_for(lambda: api.listed("/api/lessons", route="auto"), 90)
    given = api.get("/api/accounts")["total"]["lessons"]
    log_in(phone, api.daemon, "lessons")
    phone.get_by_role("link", name="What it taught itself").click()
    expect(phone.locator(".accounts")).to_contain_text("The filter itself")
    phone.locator(".row a").first.click()
    expect(phone.locator(".receipt")).to_contain_text("Self-taught")
    phone.go_back()
    oldest = api.listed("/api/lessons", route="auto")[-1]
    click(phone, "Undo all")
    phone.get_by_role("button", name=re.compile(r"Undo \d+ lesson")).click()
    expect(phone.get_by_role("status")).to_contain_text("undone")
    assert oldest not in api.listed("/api/lessons", route="auto")
    assert api.get("/api/accounts")["total"]["lessons"] == given
