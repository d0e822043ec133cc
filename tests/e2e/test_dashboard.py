"""The dashboard in Chromium, as an operator uses it."""

import re

import pytest
from playwright.sync_api import expect

from bayesd.cli.sample_mail import campaign
from tests.support.api import Api
from tests.support.browser import chromium, log_in
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message, samples, train
from tests.support.redis_server import RedisServer

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content policy, or a request to anywhere but the daemon."""
    page, problems = browser.new_page(locale="en-US"), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "console", lambda line: line.type == "error" and "Failed to load" not in line.text and problems.append(line)
    )
    page.on(
        "request", lambda sent: re.match(r"http://127.0.0.1:\d+/($|#|api/|static/)", sent.url) or problems.append(sent)
    )
    yield page
    page.close()
    assert not problems


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("dashboard"), "--workers", 2)
    train(daemon.data)
    with daemon:
        api = Api(daemon)
        api.deliver(*samples("spam", 30, seed=1), *samples("ham", 40, seed=1))
        yield api


def test_logging_in_and_out(page, api):
    page.goto(api.daemon.url("/"))
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("alert")).to_contain_text("not this daemon's token")
    log_in(page, api.daemon)
    page.reload()
    expect(page.get_by_text("Mail is flowing")).to_be_visible()
    assert page.evaluate("() => [document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_new_site_is_guided_and_its_charts_outlive_a_restart(page, tmp_path):
    with Daemon(tmp_path) as daemon:
        log_in(page, daemon)
        expect(page.get_by_role("heading", level=1)).to_contain_text("No mail yet")
        expect(page.locator(".steps")).to_contain_text("bayesd learn")
        Api(daemon).deliver(message("One"), message("Two"))
        expect(page.get_by_role("heading", level=1)).to_contain_text("The filter needs lessons")
    expect(page.get_by_role("heading", level=1)).to_contain_text("No word from the daemon")
    with daemon:
        page.goto(daemon.url("/"))
        for period, bars in (("Hour", 60), ("Month", 30), ("Day", 48)):
            page.get_by_role("button", name=period).click()
            expect(page.locator(".chart").first.locator(".bar")).to_have_count(bars)
            expect(page.locator(".legend").first).to_have_text("Ham0Unsure2Spam0")


def test_a_cluster_shows_its_members_and_its_trouble(page, tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Daemon(tmp_path, "--cluster", redis.url) as daemon:
        log_in(page, daemon)
        expect(page.get_by_role("table")).to_contain_text(Api(daemon).get("/api/status")["node"])
        redis.kill()
        expect(page.get_by_role("heading", level=1)).to_contain_text("This node is cut off")


def test_the_review_queue_is_worked_by_keys_and_buttons(page, tmp_path):
    with Daemon(tmp_path) as daemon:
        api = Api(daemon)
        api.deliver(
            *(message(subject, f"About {subject}") for subject in ("Lunch", "Prize", "Prize", "Agenda", "Loan"))
        )
        first, second, third, fourth = (receipt["subject"] for receipt in api.listed("/api/review"))

        def taught():
            return {lesson["subject"]: lesson["label"] for lesson in api.listed("/api/lessons", route="dashboard")}

        log_in(page, daemon, "review")
        subjects = page.locator(".row .subject")
        expect(subjects).to_have_text([first, second, third, fourth])
        page.keyboard.press("j")
        expect(page.locator(".preview")).to_contain_text(f"About {second}")
        page.keyboard.press("s")
        expect(page.get_by_role("status")).to_contain_text("Learned as spam")
        page.keyboard.press("h")
        expect(page.get_by_role("status")).to_contain_text("Learned as ham")
        assert taught() == {second: "spam", third: "ham"}
        page.keyboard.press("u")
        expect(subjects).to_have_text([first, third, fourth])
        page.locator(".row", has_text=fourth).get_by_role("button", name="Ham").click()
        wait_for(lambda: taught() == {second: "spam", fourth: "ham"})
        page.reload()
        expect(subjects).to_have_text([first, third])


def test_an_undo_before_the_answer_takes_back_the_latest_decision(page, tmp_path):
    with Daemon(tmp_path) as daemon:
        api, held = Api(daemon), []
        api.deliver(*(message(subject, f"About {subject}") for subject in ("Lunch", "Prize")))
        first, second = (receipt["subject"] for receipt in api.listed("/api/review"))
        log_in(page, daemon, "review")
        expect(page.locator(".row")).to_have_count(2)
        page.keyboard.press("h")
        expect(page.get_by_role("status")).to_contain_text("Learned as ham")
        page.route("**/api/learn*", lambda route: held.append(route))
        page.keyboard.press("s")
        page.keyboard.press("u")
        wait_for(lambda: page.title() and held)
        held[0].continue_()
        expect(page.locator(".row .subject")).to_have_text([second])
        assert [lesson["subject"] for lesson in api.listed("/api/lessons")] == [first]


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
    expect(page.get_by_role("status")).to_contain_text("empty")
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
        ("test", "Test a message"),
    ]:
        page.goto(api.daemon.url(f"/#/{place}"))
        page.get_by_role("heading", name=title, exact=True).wait_for()
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, place
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")
