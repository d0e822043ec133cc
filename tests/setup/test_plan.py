"""The way in that setup chooses, from settings as the real postconf and doveconf read them. Nothing is started."""

import os
import socket

import pytest

from bayesd.config import load_config
from bayesd.errors import BayesdError
from bayesd.setup.host import Host, find_host
from bayesd.setup.survey import make_plan
from tests.support.programs import program

MAIN = "compatibility_level = 3.6\nmyhostname = mail.example.com\nmynetworks = 127.0.0.0/8\n"
MASTER = "smtp inet n - n - - smtpd\nlmtp unix - - n - - lmtp\n"
DOVECOT = "protocols = imap lmtp\nssl = no\nnamespace inbox {\n  inbox = yes\n}\n"
ACCOUNTS = "userdb {\n  driver = passwd\n}\nuserdb {\n  driver = prefetch\n}\n"
LMTP = "virtual_mailbox_domains = example.com\nvirtual_transport = lmtp:inet:127.0.0.1:24\n"


@pytest.fixture
def plan(tmp_path):
    program("postconf"), program("sievec")

    def make(main="", master="", dovecot=ACCOUNTS):
        for name, text in (
            ("main.cf", MAIN + main),
            ("master.cf", MASTER + master),
            ("dovecot.conf", DOVECOT + dovecot),
        ):
            (tmp_path / name).write_bytes(text.encode("latin-1"))
            os.utime(tmp_path / name, (0, 0))
        host = Host(tmp_path / "bayesd.toml", tmp_path / "data", tmp_path, tmp_path)
        made = make_plan(host, load_config(None, {"data": str(host.data)}), switch=False)
        return made, {path.name: text for path, text in made.files.items()}

    return make


@pytest.mark.parametrize(
    ("main", "dovecot", "way"),
    [
        ("", ACCOUNTS, "lmtp"),
        (LMTP, "", "lmtp"),
        ("", "userdb {\n  driver = passwd-file\n  args = /dev/null\n}\n", "milter"),
        ("", ACCOUNTS + "first_valid_uid = 5000\n", "milter"),
        ("mailbox_command = /usr/bin/maildrop\n", ACCOUNTS, "milter"),
        ("virtual_mailbox_domains = example.com\n", ACCOUNTS, "milter"),
        (LMTP + "lmtp_generic_maps = static:someone\n", "", "milter"),
        (LMTP + "transport_maps = inline:{ example.com=lmtp:inet:127.0.0.1:24 }\n", "", "milter"),
        (LMTP.replace("inet:127.0.0.1:24", "unix:/run/cyrus/lmtp"), "", "milter"),
    ],
)
def test_delivery_is_joined_only_where_it_would_go_on_working(plan, main, dovecot, way):
    made, _ = plan(main, dovecot=dovecot)
    assert set(made.config.listeners) == {"http", "proxy" if way == "lmtp" else "milter"}


@pytest.mark.parametrize(
    ("main", "dovecot", "domains"),
    [
        ("mailbox_transport = lmtp:inet:127.0.0.1:24\n", "auth_username_format = %Ln\n", ("example.com",)),
        ("mailbox_transport = lmtp:inet:127.0.0.1:24\n", "", ()),
        ("mailbox_command = /usr/lib/dovecot/dovecot-lda\n", "", ("example.com",)),
    ],
)
def test_mail_is_scanned_under_the_names_that_users_log_in_by(plan, main, dovecot, domains):
    made, _ = plan(f"mydestination = example.com\n{main}", dovecot=ACCOUNTS + dovecot)
    assert made.config.users.local_domains == domains


def test_a_copy_of_main_cf_that_names_the_original_folder_is_edited_where_it_is(plan, tmp_path, tmp_path_factory):
    original = tmp_path_factory.mktemp("original")
    for name, text in (("main.cf", MAIN + LMTP), ("master.cf", MASTER)):
        (original / name).write_text(text)
    made, _ = plan(f"{LMTP}config_directory = {original}\n")
    assert tmp_path / "main.cf" in made.files
    assert all(file.is_relative_to(tmp_path) for file in made.files)


def test_a_folder_that_the_settings_could_not_name_is_refused(tmp_path):
    with pytest.raises(BayesdError, match="because of its ' '"):
        find_host(load_config(None, {"data": str(tmp_path / "my store")}), None, tmp_path, tmp_path)


def test_both_scripts_can_enter_a_folder_that_is_closed_to_others(plan, tmp_path):
    tmp_path.chmod(0o750)
    _, files = plan(LMTP)
    for service in ("bayesd-report", "bayesd-hold"):
        assert f"service {service} {{\n  extra_groups = {tmp_path.group()}\n" in files["dovecot-2.3.conf"]


def test_a_port_that_another_program_has_is_passed_over(plan):
    amavis = "127.0.0.1:10025 inet n - n - - smtpd -o content_filter=\n"
    made, files = plan(LMTP + "content_filter = amavis:[127.0.0.1]:10024\n", amavis)
    _, port = made.config.listeners["proxy"]
    assert port != 10025
    assert f"virtual_transport = bayesd-lmtp:inet:127.0.0.1:{port}\n" in files["main.cf"]
    assert made.config.headers.shadow
    with socket.create_server(("127.0.0.1", port)):
        assert plan(LMTP, amavis)[0].config.listeners["proxy"][1] > port


def test_milters_with_options_and_a_services_own_list_are_kept(plan):
    own = "{ inet:127.0.0.1:8891, default_action = accept }"
    submission = "submission inet n - n - - smtpd -o smtpd_sasl_auth_enable=yes\n"
    _, files = plan(f"{LMTP}smtpd_milters = {own}\n", submission)
    assert f"bayesd_submission_smtpd_milters = {own},$bayesd_outgoing_milter\n" in files["main.cf"]
    assert "smtpd_milters=$bayesd_submission_smtpd_milters" in files["master.cf"]


def test_odd_bytes_and_a_missing_last_line_end_survive(plan):
    _, files = plan("# Grüße\n" + LMTP.rstrip(), "# Grüße", "# Grüße")
    for name in ("main.cf", "master.cf", "dovecot.conf"):
        assert "# Grüße\n".encode("latin-1") in files[name].encode(errors="surrogateescape")


def test_a_postfix_that_no_milter_can_see_into_is_left_alone(plan):
    with pytest.raises(BayesdError, match=r"nothing was changed(?s:.*)content_filter=bayesd"):
        plan("smtpd_proxy_filter = 127.0.0.1:10024\n", dovecot="")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_the_operators_settings_and_comments_stay(plan, tmp_path, line_end):
    (tmp_path / "bayesd.toml").write_bytes(line_end.join([b"# Ours", b"[proxy]", b"relay_timeout = 5  # slow", b""]))
    _, files = plan(LMTP)
    assert "# Ours" in files["bayesd.toml"]
    assert '[proxy]\nrelay_timeout = 5  # slow\nprotocol = "lmtp"\n' in files["bayesd.toml"]
