"""The review queue: a decision is about one message, and an undo takes back that decision alone."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.browser import held, log_in
from tests.support.daemon import Daemon, wait_for
from tests.support.mail import message, samples, train


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("review")) as daemon:
        api = Api(daemon)
        api.deliver(*(message(name, f"About {name}") for name in ("Lunch", "Prize", "Prize", "Agenda", "Loan")))
        yield api


@pytest.fixture
def queue(page, untrained):
    """Four messages, none of them labelled."""
    api = untrained
    if stamps := [lesson["stamp"] for lesson in api.listed("/api/lessons")]:
        api.post("/api/undo", {"lessons": stamps})
    receipts = api.listed("/api/review")
    log_in(page, api.daemon, "review")
    expect(page.locator(".row")).to_have_count(4)
    return SimpleNamespace(
        api=api,
        ids=[receipt["id"] for receipt in receipts],
        names=[receipt["subject"] for receipt in receipts],
        shown=page.locator(".row .subject"),
        taught=lambda: {lesson["subject"]: lesson["label"] for lesson in api.listed("/api/lessons")},
    )


def press(page, key, answer):
    page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(answer)


def test_the_queue_is_worked_by_keys_and_buttons(page, queue):
    first, second, third, fourth = queue.names
    expect(page.locator(".heading")).to_contain_text("4 waiting")
    page.keyboard.press("j")
    expect(page.locator(".preview")).to_contain_text(f"About {second}")
    press(page, "s", "Learned as spam")
    press(page, "h", "Learned as ham")
    assert queue.taught() == {second: "spam", third: "ham"}
    expect(page.locator(".heading")).to_contain_text("2 waiting")
    page.keyboard.press("u")
    expect(queue.shown).to_have_text([first, third, fourth])
    page.locator(".row", has_text=fourth).get_by_role("button", name="Ham").click()
    wait_for(lambda: queue.taught() == {second: "spam", fourth: "ham"})
    page.reload()
    expect(queue.shown).to_have_text([first, third])


@pytest.mark.parametrize("counts", [(1, 2), (1, 1)], ids=["a double click", "two quick clicks"])
def test_a_second_click_labels_no_second_message(page, queue, counts):
    page.get_by_role("button", name="Spam").first.hover()
    for count in counts:
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
    expect(page.get_by_role("status")).to_contain_text("Learned as spam")
    expect(queue.shown).to_have_text(queue.names[1:])
    assert queue.taught() == {queue.names[0]: "spam"}


def test_an_undo_before_the_answer_takes_back_the_latest_decision(page, queue):
    press(page, "h", "Learned as ham")
    with held(page, "**/api/learn*") as release:
        page.keyboard.press("s")
        release(before=lambda: page.keyboard.press("u"))
    expect(queue.shown).to_have_text(queue.names[1:])
    assert queue.taught() == {queue.names[0]: "ham"}


def test_a_failed_slow_or_held_undo_never_reaches_the_decision_before(page, queue):
    press(page, "h", "Learned as ham")
    press(page, "s", "Learned as spam")
    page.route("**/api/undo*", lambda route: route.fulfill(status=503, json={"error": "the disk is full"}), times=1)
    press(page, "u", "The disk is full")
    with held(page, "**/api/undo*") as release:
        page.keyboard.down("u")
        release(before=lambda: (page.keyboard.up("u"), page.keyboard.down("u")))
    expect(page.get_by_role("status")).to_have_text("Undone.")
    for _ in range(5):
        page.keyboard.down("u")  # the key has not been let go
    page.wait_for_timeout(300)
    expect(queue.shown).to_have_text(queue.names[1:])
    assert queue.taught() == {queue.names[0]: "ham"}


def test_an_undo_leaves_the_lesson_of_another_login(page, queue):
    queue.api.post("/api/learn", id=queue.ids[0], label="spam")
    press(page, "s", "Already labelled spam")
    press(page, "u", "nothing to undo")
    assert queue.taught() == {queue.names[0]: "spam"}


def test_back_keeps_the_place_and_the_undo_history(page, queue):
    first, second, third, fourth = queue.names
    press(page, "s", "Learned as spam")
    page.keyboard.press("j")
    page.keyboard.press("o")
    expect(page.locator(".message h2")).to_have_text(third)
    press(page, "h", "Learned as ham")
    page.go_back()
    expect(queue.shown).to_have_text([second, fourth])
    expect(page.locator(".row[aria-current]")).to_contain_text(fourth)
    assert queue.taught() == {first: "spam", third: "ham"}
    for left in ([second, third, fourth], queue.names):
        page.keyboard.press("u")
        expect(queue.shown).to_have_text(left)
    assert queue.taught() == {}


def test_badges_show_what_the_filter_has_learned_since_the_scan(page, tmp_path):
    with Daemon(tmp_path) as daemon:
        Api(daemon).deliver(*samples("spam", 2, seed=1))
        train(daemon.data)
        log_in(page, daemon, "review")
        expect(page.locator(".row .badge.spam")).to_have_count(2)
