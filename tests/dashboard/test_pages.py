"""Each page of the dashboard in Chromium: what it shows, and how it shows mail."""

import gzip

import pytest
from playwright.sync_api import expect

from bayesd.cli.sample_mail import campaign
from tests.support.api import Api
from tests.support.browser import held, log_in
from tests.support.daemon import Daemon
from tests.support.mail import message, samples
from tests.support.redis_server import RedisServer


def test_logging_in_and_out(page, api):
    page.goto(api.daemon.url("/"))
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("alert")).to_contain_text("not this daemon's token")
    log_in(page, api.daemon)
    page.reload()
    expect(page.get_by_text("Mail is flowing")).to_be_visible()
    assert page.evaluate("() => [document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    cookies = page.context.cookies()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.context.add_cookies(cookies)
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_cluster_shows_its_members_and_its_trouble(page, tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Daemon(tmp_path, "--cluster", redis.url) as daemon:
        log_in(page, daemon)
        expect(page.get_by_role("table")).to_contain_text(Api(daemon).get("/api/status")["node"])
        redis.kill()
        expect(page.get_by_role("heading", level=1)).to_contain_text("This node is cut off")


def test_search_leads_to_a_message_with_its_evidence_marked(page, api):
    raw = samples("spam", 1, seed=2)[0].replace(b"Subject: ", "Subject: 🎁🎁 Needle ".encode())
    (receipt,) = api.deliver(raw, to=["haystack@example.com"])
    log_in(page, api.daemon, "messages")
    expect(page.locator(".row")).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".row")).to_have_count(len(api.listed("/api/receipts")))
    page.keyboard.press("/")
    page.keyboard.type("needle haystack@\n")
    expect(page.locator(".row")).to_have_count(1)
    page.locator(".row a").click()
    expect(page.locator(".receipt")).to_contain_text(receipt["id"])
    evidence = api.post("/api/explain", id=receipt["id"])["evidence"]
    for side, sign in (("spam", 1), ("ham", -1)):
        marked = page.locator(f"mark.{side}").all_text_contents()
        assert sorted(marked) == sorted(piece["text"] for piece in evidence if piece["weight"] * sign > 0)
    assert page.locator("mark.spam").count() > 5


def test_a_report_lists_near_copies_and_is_undone_in_the_history(page, api):
    copies, user = campaign("directory", 3), "reporter@example.com"
    for raw in copies:  # so that they are delivered
        api.post("/api/learn", raw, label="ham")
    receipts = api.deliver(*copies, to=[user])
    api.post("/api/move", id=receipts[0]["id"], user=user, to="Junk")
    log_in(page, api.daemon, f"messages/{receipts[0]['id']}")
    expect(page.locator(".copies")).to_contain_text("Of 2 messages listed, 2 would now be called spam")
    expect(page.locator(".inspection .badge")).to_contain_text("Spam")
    expect(page.locator(".weights")).to_contain_text("Personal")
    expect(page.locator(".decider")).to_contain_text(f"spam, by {user}, on “{receipts[0]['subject']}”")
    page.get_by_label("Whose verdict").select_option("")
    expect(page.locator(".weights")).not_to_contain_text("Personal")

    page.get_by_role("link", name="Lessons").click()
    page.get_by_label("Route").select_option("imap")
    expect(page.locator(".row")).to_have_count(1)
    page.locator(".row a").click()
    expect(page.locator(".copies .row")).to_have_count(3)
    page.go_back()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("1 lesson undone")
    assert api.listed("/api/lessons", user=user) == []


def test_a_message_is_pasted_or_dropped_and_taught(page, api):
    log_in(page, api.daemon, "test")
    page.get_by_role("button", name="Test").click()
    expect(page.get_by_role("status")).to_contain_text("Paste one, or choose a file")
    page.get_by_label("Message", exact=True).fill(samples("spam", 1, seed=3)[0].decode())
    page.get_by_role("button", name="Test").click()
    expect(page.locator(".inspection .badge")).to_contain_text("Spam")

    eight_bit = b"Subject: Dropped\nContent-Type: text/plain; charset=iso-8859-1\n\nCaf\xe9 at noon\n"
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "lunch.eml"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop, list(eight_bit))
    expect(page.locator(".message .text")).to_have_text("Café at noon")
    page.get_by_role("button", name="Ham").click()
    expect(page.get_by_role("status")).to_contain_text("Learned as ham")
    assert api.post("/api/learn", eight_bit, label="ham")["outcome"] == "unchanged"


def test_markup_in_mail_stays_text_on_every_page(page, tmp_path):
    markup = "<script>window.ran=1</script><img src=/loaded onerror=window.ran=1>"
    plain = message(markup, markup, f'"{markup}" <office@example.org>')
    rich = message(markup, f"{markup}<p>Shown</p>", headers="Content-Type: text/html\n")
    with Daemon(tmp_path) as daemon:
        api = Api(daemon)
        first, second, _ = api.deliver(plain, rich, plain)
        api.post("/api/learn", plain, label="spam", user=f"x{markup}x")
        (lesson,) = api.listed("/api/lessons")
        log_in(page, daemon)
        for place, selector, text in [
            ("messages", ".row >> nth=0", f'{markup}"{markup}"'),
            ("review", ".preview", markup),
            (f"messages/{first['id']}", ".message .text", markup),
            (f"messages/{second['id']}", ".message .text", "Shown"),
            ("lessons", ".source", markup),
            ("lessons", ".accounts", markup),
            (f"lessons/{lesson['stamp']}", ".message h2", markup),
        ]:
            page.goto(daemon.url(f"/#/{place}"))
            expect(page.locator(selector)).to_contain_text(text)
            assert page.locator("main :is(script, img)").count() == 0
        assert page.evaluate("() => window.ran") is None


def test_every_page_fits_a_phone_in_the_dark(page, api):
    (receipt,) = api.deliver(message("W" * 300, "W" * 900, f"{'w' * 200}@example.org"), to=[f"{'w' * 60}@example.com"])
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    log_in(page, api.daemon)
    for place, title in [
        ("", "Activity"),
        ("review", "Review"),
        ("messages", "Messages"),
        (f"messages/{receipt['id']}", "Message"),
        ("lessons", "Lessons"),
        ("rules", "Rules"),
        ("test", "Test a message"),
    ]:
        page.goto(api.daemon.url(f"/#/{place}"))
        page.get_by_role("heading", name=title, exact=True).wait_for()
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, place
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")


def test_a_refused_file_or_an_edit_leaves_no_earlier_message_to_be_taught(page, api):
    def choose(name, content):
        page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})

    log_in(page, api.daemon, "test")
    choose("first.eml", message("First"))
    expect(page.locator(".message h2")).to_have_text("First")
    choose("second.gz", gzip.compress(message("Second")))
    expect(page.get_by_role("status")).to_contain_text("compressed")
    expect(page.get_by_role("button", name="Ham")).to_have_count(0)

    with held(page, "**/api/explain*") as release:
        choose("slow.eml", message("Slow"))
        release(before=lambda: page.get_by_label("Message", exact=True).fill("Subject: Typed\n\nText"))
    page.wait_for_timeout(300)
    expect(page.get_by_role("button", name="Ham")).to_have_count(0)
    page.get_by_role("button", name="Test").click()
    page.get_by_role("button", name="Ham").click()
    expect(page.get_by_role("status")).to_contain_text("Learned as ham")
    assert api.get("/api/lessons")["items"][0]["subject"] == "Typed"
    page.get_by_label("Message", exact=True).press("x")
    expect(page.get_by_role("button", name="Ham")).to_have_count(0)


def test_pasted_text_is_shown_as_it_was_written(page, api):
    def shown(source):
        page.get_by_label("Message", exact=True).fill(source)
        page.get_by_role("button", name="Test").click()
        return page.locator(".message .text")

    log_in(page, api.daemon, "test")
    expect(shown("Subject: 发票\nContent-Type: text/plain; charset=gb2312\n\n代开发票")).to_have_text("代开发票")
    assert shown("URGENT: call\nthe office").inner_text() == "URGENT: call\nthe office"
    expect(shown("שלום לכולם")).to_have_css("direction", "rtl")
    expect(shown("many words " * 600)).to_contain_text("the filter reads no further")


def test_a_wrong_address_or_an_expired_message_is_explained_in_the_operators_words(page, api):
    log_in(page, api.daemon, "messages?verdict=junk")
    expect(page.locator(".empty")).to_contain_text("not one that the dashboard knows")
    expect(page.get_by_role("search")).to_be_visible()
    page.goto(api.daemon.url(f"/#/messages/{'0' * 48}"))
    expect(page.locator(".empty")).to_contain_text("This message is no longer kept")


@pytest.mark.parametrize("place", ["messages", "lessons"])
def test_back_returns_to_the_same_place_in_a_list(page, api, place):
    log_in(page, api.daemon, place)
    page.get_by_role("button", name="Show more").click()
    link = page.locator(".row a").nth(60)
    link.scroll_into_view_if_needed()
    rows, top = page.locator(".row").count(), link.bounding_box()["y"]
    link.click()
    expect(page.locator(".inspection")).to_be_visible()
    if place == "messages":
        page.get_by_role("button", name="Ham").click()
        expect(page.get_by_role("status")).to_contain_text("Learned as ham")
    page.go_back()
    expect(link).to_be_focused()
    assert (page.locator(".row").count(), link.bounding_box()["y"]) == (rows, top)
    if place == "messages":
        expect(page.locator(".row").nth(60)).to_contain_text("Labelled ham")
