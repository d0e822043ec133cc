"""The overview tells the truth, also about itself."""

import shlex
import smtplib
import subprocess

import psutil
from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.browser import log_in
from tests.support.daemon import Daemon, free_port
from tests.support.mail import message, samples, write


def headline(page):
    return page.get_by_role("heading", level=1)


def test_a_new_daemons_own_commands_and_address_set_it_going(phone, tmp_path):
    mail = {f"Maildir/cur/{n}:2,S": raw for n, raw in enumerate(samples("ham", 60))}
    mail |= {f"Maildir/.Junk/cur/{n}:2,S": raw for n, raw in enumerate(samples("spam", 60))}
    write(tmp_path, mail)
    with Daemon(tmp_path / "my site") as daemon:
        log_in(phone, daemon)
        expect(headline(phone)).to_contain_text("No mail yet")
        host, _, port = phone.locator(".steps p code").first.inner_text().rpartition(":")
        with smtplib.SMTP(host, int(port), "client.example.org") as client:
            client.sendmail("office@example.org", ["inbox@example.com"], message())
        command = shlex.split(phone.locator(".command", has_text="bayesd learn").inner_text())
        subprocess.run([tmp_path / "Maildir" if word == "PATH" else word for word in command], check=True)
        expect(headline(phone)).to_contain_text("All is well")
        expect(phone.locator(".steps")).to_have_count(0)


def test_a_daemon_that_hangs_is_missed_on_every_page_and_found_again(page, api):
    log_in(page, api.daemon)
    expect(headline(page)).to_contain_text("All is well")
    other = page.context.browser.new_page()
    log_in(other, api.daemon, "messages")
    processes = [psutil.Process(api.daemon.process.pid), *api.daemon.children()]
    try:
        for process in processes:
            process.suspend()
        other.get_by_role("link", name="Rules").click()
        expect(headline(page)).to_contain_text("No word from the daemon")
        expect(other.locator("#outage")).to_contain_text("No word from the daemon since")
    finally:
        for process in reversed(processes):
            process.resume()
    expect(headline(page)).to_contain_text("All is well")
    expect(headline(other)).to_have_text("Rules")
    expect(other.locator("#outage")).to_be_empty()
    other.close()


def test_a_page_that_could_not_load_comes_by_itself(page, api):
    log_in(page, api.daemon)
    page.route("**/api/receipts*", lambda route: route.abort(), times=1)
    page.get_by_role("link", name="Messages").click()
    expect(page.locator(".empty")).to_contain_text("does not answer")
    expect(page.locator(".row")).to_have_count(50)


def test_charts_go_on_under_the_pointer_and_outlive_a_restart(page, tmp_path):
    port = free_port()
    with Daemon(tmp_path, "--http", f"127.0.0.1:{port}") as daemon:
        log_in(page, daemon)
        page.locator(".chart .bar").nth(47).hover()
        Api(daemon).deliver(message("One"), message("Two"))
        expect(page.locator(".chart").first.locator(".bar i")).not_to_have_count(0)
        page.mouse.move(0, 0)
    page.get_by_role("button", name="Hour").click()
    expect(page.get_by_text("The charts are out of date")).to_be_visible()
    with daemon:
        expect(page.get_by_text("The charts are out of date")).to_be_hidden()
        for period, bars in (("Hour", 60), ("Month", 30), ("Day", 48)):
            page.get_by_role("button", name=period).click()
            expect(page.locator(".chart").first.locator(".bar")).to_have_count(bars)
            expect(page.locator(".legend").first).to_have_text("Ham0Unsure2Spam0")


def test_neither_the_operators_lesson_nor_a_refused_report_looks_like_feedback(page, api):
    api.post("/api/learn", message("The operator's"), label="ham")
    for _ in range(5):
        api.request("POST", "/api/learn", id="0" * 48, label="spam", user="ann@example.com")
    log_in(page, api.daemon)
    expect(headline(page)).to_contain_text("Reports are being refused")
    api.post("/api/learn", message("A user's"), label="ham", user="ann@example.com")
    page.reload()
    expect(page.locator(".check", has_text="Feedback is arriving")).to_contain_text("1 report from users")
