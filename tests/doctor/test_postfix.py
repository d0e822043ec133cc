"""The shipped recipes as the real postconf reads them, and then with one mistake each. Nothing is connected to."""

import os

import pytest

from bayesd.config import load_config
from bayesd.doctor.postfix import check_postfix
from bayesd.doctor.site import find_site
from tests.support.postfix import SHIPPED
from tests.support.programs import program

RETURN = {"proxy.relay": "smtp://127.0.0.1:10026"}
SETTINGS = {
    "content-filter": RETURN,
    "before-queue": {**RETURN, "actions.reject_above": 0.99},
    "lmtp": {"proxy.protocol": "lmtp", "proxy.relay": "lmtp://unix:/run/dovecot/lmtp"},
    "milter": {"milter.listen": "127.0.0.1:10028"},
}
MAIN = "compatibility_level = 3.6\nmyhostname = mail.example.com\nmynetworks = 127.0.0.0/8\n"
MAIN += "virtual_mailbox_domains = example.com\n"
FEEDBACK = {"feedback.listen": "127.0.0.1:10027"}


@pytest.fixture
def findings(tmp_path):
    program("postconf")

    def examine(recipe, replace=None, main="", settings=None):
        """What is wrong with a recipe and the feedback recipe together, after a change."""
        for name, lead in (("main.cf", MAIN), ("master.cf", "")):
            files = (SHIPPED / folder / name for folder in (recipe, "feedback"))
            text = lead + "\n".join(file.read_text() for file in files if file.exists())
            if recipe == "milter" and not lead:
                text += "smtp inet n - n - - smtpd\n"
            for old, new in (replace or {}).items():
                text = text.replace(old, new)
            (tmp_path / name).write_text(f"{text}\n{main if lead else ''}\n")
            os.utime(tmp_path / name, (0, 0))  # Postfix waits for a file that has only just changed
        config = load_config(None, {"data": str(tmp_path / "data"), **FEEDBACK, **SETTINGS[recipe], **(settings or {})})
        found = check_postfix(find_site(config), tmp_path)
        return [f"{each.level}: {each.text}; {each.fix}" for each in found if each.level != "ok"]

    return examine


@pytest.mark.parametrize("recipe", SETTINGS)
def test_the_shipped_recipes_are_sound(findings, recipe):
    assert findings(recipe) == []


def test_other_spellings_of_the_addresses(findings):
    spellings = {"[127.0.0.1]:10025": "localhost:10025", "127.0.0.1:10026 inet": "localhost:10026 inet"}
    assert findings("content-filter", spellings) == []
    socket = {"proxy.listen": "unix:/var/spool/postfix/private/bayesd"}
    assert findings("lmtp", {"inet:127.0.0.1:10025": "unix:private/bayesd"}, settings=socket) == []


FILTER = "content_filter = bayesd:[127.0.0.1]:10025"
MILTER = "smtpd_milters = inet:127.0.0.1:8891"
UNBOUND = {"  -o smtp_bind_address=0.0.0.0\n": ""}
MISTAKES = {
    "loop": ("content-filter", {"  -o content_filter=\n": ""}, FILTER, "fault", "add `-o content_filter=`"),
    "proxy loop": (
        *("before-queue", {"  -o smtpd_proxy_filter=\n": ""}, "smtpd_proxy_filter = 127.0.0.1:10025"),
        *("fault", "loop"),
    ),
    "no_milters": ("content-filter", {"no_milters,": ""}, MILTER, "fault", "add no_milters"),
    "no_milters, and no milter yet": ("content-filter", {"no_milters,": ""}, "", "warning", "add no_milters"),
    "checks twice": (
        *("content-filter", {"no_header_body_checks,": ""}, "header_checks = static:DUNNO"),
        *("warning", "add no_header_body_checks"),
    ),
    "aliases twice": ("content-filter", {"no_address_mappings,": ""}, "", "warning", "add no_address_mappings"),
    "aliases never": ("content-filter", {}, "receive_override_options = no_address_mappings", "fault", "never"),
    "aliases never, before the queue": (
        *("before-queue", {"options=no_milters": "options=no_address_mappings,no_milters"}, ""),
        *("fault", "never"),
    ),
    "no cleanup": ("content-filter", {"bayesd-cleanup unix": "other unix"}, "", "fault", "named bayesd-cleanup"),
    "open return": ("content-filter", {"127.0.0.1:10026 inet": "10026 inet"}, "", "fault", "unfiltered"),
    "xforward refused": (
        *("before-queue", {"xforward_hosts=127.0.0.0/8": "xforward_hosts="}, ""),
        *("warning", "smtpd_authorized_xforward_hosts"),
    ),
    "xforward unsent": ("content-filter", {"command=yes": "command=no"}, "", "warning", "smtp_send_xforward_command"),
    "re-encoding": ("milter", {"conversion=yes": "conversion=no"}, "", "warning", "mime_output_conversion=yes"),
    "folding": ("lmtp", {"lmtp_line_length_limit=0": "lmtp_line_length_limit=998"}, "", "warning", "long lines"),
    "no transport": ("content-filter", {"bayesd unix": "scan unix"}, "", "fault", "no transport named bayesd"),
    "wrong protocol": ("content-filter", {"20 smtp": "20 lmtp"}, "", "fault", "speaks lmtp"),
    "wrong port": ("content-filter", {":10025": ":10024"}, "", "fault", "passes no mail"),
    "no such domains": ("lmtp", {}, "virtual_mailbox_domains =", "fault", "passes no mail"),
    "milters before the queue": ("before-queue", {}, MILTER, "fault", "use the milter recipe"),
    "milters replaced": ("milter", {"# While bayesd": f"{MILTER}\n#"}, "", "fault", "switched off inet:127.0.0.1:8891"),
    "wrapper mode": (
        *("lmtp", {"  -o lmtp_tls_wrappermode=no\n": ""}, "lmtp_tls_wrappermode = yes"),
        *("fault", "add `-o lmtp_tls_wrappermode=no`"),
    ),
    "bound address": ("lmtp", UNBOUND, "smtp_bind_address = 192.0.2.1", "fault", "bayesd-feedback connects from 192"),
    "one interface": ("lmtp", UNBOUND, "inet_interfaces = 192.0.2.1", "fault", "smtp_bind_address=0.0.0.0"),
    "another owner": ("lmtp", {}, "mail_owner = daemon", "fault", "server.accounts"),
    "larger mail": ("lmtp", {}, "message_size_limit = 0", "warning", "limits.message_mb"),
    "feedback by transport": (
        *("lmtp", {}, "transport_maps = inline:{ spam@example.com=smtp:[127.0.0.1]:10027 }"),
        *("fault", "transport_maps exposes the feedback port"),
    ),
    "feedback on port 25": (
        *("content-filter", {}, "smtpd_recipient_restrictions = $bayesd_submission"),
        *("fault", "service smtp exposes the feedback port"),
    ),
    "feedback in any name": ("lmtp", {"=reject_sender_login_mismatch": "=DUNNO"}, "", "fault", "another user's name"),
}


@pytest.mark.parametrize(("recipe", "replace", "main", "level", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_in_postfix(findings, recipe, replace, main, level, words):
    (finding,) = findings(recipe, replace, main)
    assert finding.startswith(level)
    assert words in finding


@pytest.mark.parametrize(
    ("recipe", "settings", "words"),
    [
        ("content-filter", {"actions.reject_above": 0.99}, "bounces it to forged senders"),
        ("content-filter", {"proxy.relay": ""}, "fault: all mail that Postfix passes to bayesd ends in one Maildir"),
        ("lmtp", {"feedback.listen": "off"}, 'they are deferred; set feedback.listen = "127.0.0.1:10027"'),
        ("content-filter", {"proxy.relay": "smtp://127.0.0.1:25"}, "in a loop; set proxy.relay"),
        ("content-filter", {"proxy.relay": "smtp://[::1]:25"}, "in a loop; set proxy.relay"),
        ("before-queue", {"proxy.protocol": "lmtp"}, "bayesd expects LMTP"),
        ("lmtp", {"proxy.relay": "smtp://127.0.0.1:587"}, "hands the mail back"),
    ],
)
def test_a_mistake_in_our_settings(findings, recipe, settings, words):
    assert words in findings(recipe, settings=settings)[0]


def test_scanning_twice(findings):
    inbound = {"submission inet": "smtp inet n - n - - smtpd\nsubmission inet"}
    (finding,) = findings("lmtp", inbound, "smtpd_milters = inet:localhost:10028", SETTINGS["milter"])
    assert "scan mail twice" in finding


def test_a_milter_on_submission_alone_scans_no_inbound_mail(findings):
    option = {
        "  -o smtpd_sasl_auth_enable=yes\n": "  -o smtpd_sasl_auth_enable=yes -o smtpd_milters=inet:localhost:10028\n"
    }
    assert findings("lmtp", option, settings=SETTINGS["milter"]) == []
    assert "passes no mail" in findings("milter", option, main="smtpd_milters =")[0]


def test_a_return_listener_that_runs_milters_before_the_queue(findings):
    assert "signs an outsider's forgery" in findings("before-queue", {"no_milters,": ""}, MILTER)[1]


def test_the_source_of_a_table_is_read(findings, tmp_path):
    table, entry = tmp_path / "transport", "spam@example.com smtp:[127.0.0.1]:10027\n"
    table.write_text(f"# {entry}")
    assert findings("lmtp", main=f"transport_maps = hash:{table}") == []
    table.write_text(entry)
    assert "exposes the feedback port" in findings("lmtp", main=f"transport_maps = hash:{table}")[0]


def test_a_folder_with_no_settings_is_a_fault(tmp_path):
    (finding,) = check_postfix(find_site(load_config(None, {"data": str(tmp_path)})), tmp_path)
    assert finding.level == "fault"
    assert f"{tmp_path}/main.cf" in finding.text
