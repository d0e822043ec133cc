"""The dashboard of a whole site: Postfix gives mail to bayesd by LMTP, and bayesd gives it to Dovecot."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from bayesd.cli.sample_mail import campaign
from tests.support.api import Api
from tests.support.browser import log_in
from tests.support.daemon import free_port, wait_for
from tests.support.dovecot import Dovecot
from tests.support.mail import message, samples, train
from tests.support.postfix import Postfix, shipped

USERS = ANN, BOB, DESK, SALES, OFFICE, LAB = [
    f"{name}@example.com" for name in ("ann", "bob", "desk", "sales", "office", "lab")
]
API = """
doveadm_api_key = key
service doveadm {{
  inet_listener http {{
    port = {port}
  }}
}}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    (folder / "key").write_text("key")
    settings = f'dovecot.api_url = "http://127.0.0.1:{port}"\ndovecot.api_key_file = "{folder}/key"\n'
    with ExitStack() as stack:
        dovecot = stack.enter_context(Dovecot(API.format(port=port), recipe=True, accounts=USERS))
        train(dovecot.data)
        flags = "--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}"
        daemon = stack.enter_context(dovecot.daemon(folder, *flags, settings=settings))
        recipe = shipped("lmtp", {10025: daemon.address("proxy")[1]})
        recipe["main"] += "\nvirtual_mailbox_domains = example.com"
        postfix = stack.enter_context(Postfix(**recipe))
        yield SimpleNamespace(dovecot=dovecot, daemon=daemon, postfix=postfix, api=Api(daemon))


def has(site, user, folder, mail):
    with site.dovecot.log_in(user) as client:
        return any(each.endswith(mail) for each in client.messages(folder))


def deliver(site, mail, folders):
    site.postfix.send(mail, recipients=list(folders))
    wait_for(lambda: all(has(site, user, folder, mail) for user, folder in folders.items()))


def move(site, user, source, target):
    with site.dovecot.log_in(user) as client:
        client.move_all(source, target)
    site.dovecot.wait_for_spool()


def test_a_deferring_next_hop_is_red_until_mail_is_delivered_and_the_message_counts_once(page, site):
    home = site.dovecot.maildir(LAB)
    deliver(site, samples("ham", 1, seed=31)[0], {LAB: "INBOX"})
    (home / "tmp").chmod(0o500)
    site.postfix.send(mail := message("Held up", "The agenda for the meeting."), recipients=[LAB])
    for attempts in range(1, 4):
        wait_for(lambda attempts=attempts: site.postfix.log.count("status=deferred") >= attempts)
        site.postfix.flush()
    log_in(page, site.daemon)
    tile = page.locator(".check.fault")
    expect(tile).to_contain_text(f"lmtp://127.0.0.1:{site.dovecot.lmtp} answered the message with 451")
    assert b"the next hop is failing" in site.daemon.run("doctor", code=None).stdout
    assert site.daemon.metric("bayesd_problem", problem="undelivered") == 1
    page.goto(site.daemon.url("/#/messages?search=Held"))
    expect(page.locator(".row")).to_contain_text("Deferred")
    page.go_back()

    (home / "tmp").chmod(0o700)
    site.postfix.flush()
    wait_for(lambda: has(site, LAB, "INBOX", mail))
    expect(page.locator(".check.good").first).to_contain_text("2 messages in a day")
    assert [each["undelivered"] for each in site.api.listed("/api/receipts", search="Held")] == [{}]


def test_a_rescue_by_one_of_two_recipients_is_a_false_positive(phone, site):
    site.api.post("/api/rules", action="off", user=ANN)
    first, second = samples("spam", 2, seed=32)
    deliver(site, first, {ANN: "INBOX", BOB: "Junk"})
    move(site, BOB, "Junk", "INBOX")
    log_in(phone, site.daemon)
    expect(phone.locator(".checks")).to_contain_text("1 false positive and 0 misses")

    deliver(site, second, {ANN: "INBOX", BOB: "Junk"})
    wait_for(lambda: len(site.api.listed("/api/receipts", search=BOB, verdict="spam")) == 2)
    phone.goto(site.daemon.url("/#/messages?search=bob&verdict=spam"))
    expect(phone.locator(".row").first).to_contain_text(f"Spam for {BOB}")
    phone.locator(".row a").first.click()
    phone.get_by_role("button", name="Rescue").click()
    expect(phone.get_by_role("status")).to_contain_text(f"Moved to the inbox of {BOB}")
    assert (has(site, BOB, "INBOX", second), has(site, BOB, "Junk", second)) == (True, False)


def test_a_move_into_junk_leads_to_everyone_who_got_the_phish_and_it_is_recalled(phone, site):
    first, second = campaign("directory", 2)
    deliver(site, first, {DESK: "INBOX"})
    deliver(site, second, {SALES: "INBOX", OFFICE: "INBOX"})
    move(site, DESK, "INBOX", "Junk")
    log_in(phone, site.daemon, "lessons")
    phone.locator(".row", has_text=DESK).get_by_role("link").click()
    expect(phone.locator(".people bdi")).to_have_text([DESK, OFFICE, SALES])
    phone.get_by_role("button", name="Recall").click()
    expect(phone.get_by_role("dialog")).to_contain_text("Found 3 copies in 3 accounts")
    assert has(site, SALES, "INBOX", second)
    phone.get_by_role("button", name="Move 2 copies to Junk").click()
    expect(phone.get_by_role("status")).to_contain_text("Moved 2 copies to Junk")
    assert [has(site, user, "Junk", second) for user in (SALES, OFFICE)] == [True, True]
    phone.get_by_role("button", name="Put back").click()
    expect(phone.get_by_role("status")).to_contain_text("Put 2 copies back")
    assert (has(site, SALES, "INBOX", second), has(site, DESK, "Junk", first)) == (True, True)
