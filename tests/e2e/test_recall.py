"""A phish passes Postfix and bayesd into Dovecot's inboxes, and is pulled back by doveadm's command or its HTTP API."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from bayesd.cli.sample_mail import campaign
from bayesd.mail.our_headers import find_id
from bayesd.protocols.imap import PASSWORD_VARIABLE
from tests.support.daemon import free_port, run_bayesd, wait_for
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.mail import samples, train
from tests.support.postfix import Postfix, shipped

USERS = INBOX, SALES, DESK, OFFICE = [f"{name}@example.com" for name in ("inbox", "sales", "desk", "office")]
PROJECTS = "-Pr&APw-fen *"
KEY = "a key for the API"
API = """
doveadm_api_key = {key}
doveadm_allowed_commands = fetch,move,flags add,flags remove,mailbox list,mailbox create
service doveadm {{
  inet_listener http {{
    port = {port}
  }}
}}
"""


@pytest.fixture
def site(tmp_path, request):
    port = free_port()
    with ExitStack() as stack:
        dovecot = stack.enter_context(Dovecot(API.format(key=KEY, port=port), recipe=True, accounts=USERS))
        train(dovecot.data)
        (tmp_path / "key").write_text(f"{KEY}\n")
        settings = {
            "command": f'dovecot.doveadm = "doveadm -c {dovecot.config}"\n',
            "api": f'dovecot.api_url = "http://127.0.0.1:{port}"\ndovecot.api_key_file = "{tmp_path}/key"\n',
        }[getattr(request, "param", "command")]
        daemon = stack.enter_context(dovecot.daemon(tmp_path, "--milter", "127.0.0.1:0", settings=settings))
        # The milter sees an alias before Postfix expands it.
        main = f"""
            virtual_mailbox_domains = example.com
            virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp}
            virtual_alias_maps = inline:{{ {{ team@example.com = {DESK}, {OFFICE} }} }}"""
        recipe = shipped("milter", {10028: daemon.address("milter")[1]})
        recipe["main"] += "\n".join(map(str.strip, main.splitlines()))
        yield SimpleNamespace(dovecot=dovecot, daemon=daemon, postfix=stack.enter_context(Postfix(**recipe)))


def folder(site, user, name):
    with site.dovecot.log_in(user) as client:
        return client.messages(name)


def deliver(site, mail, address, *users):
    site.postfix.send(mail, recipients=[address])
    for user in users or [address]:
        (got,) = wait_for(lambda user=user: [each for each in folder(site, user, "INBOX") if each.endswith(mail)])
    site.daemon.receipt(find_id(got))
    return find_id(got)


def places(site):
    """Every account's mail, with its flags."""
    found = {}
    for user in USERS:
        with site.dovecot.log_in(user) as client:
            for name in ("INBOX", "Junk", "Trash", PROJECTS):
                if client.select(f'"{name}"', readonly=True)[0] == "OK" and (mail := client.messages(name)):
                    flags = (line.partition(b"FLAGS")[2].strip(b" ()") for line in client.fetch("1:*", "FLAGS")[1])
                    found[user, name] = {
                        (raw, *sorted(set(each.split()) - {b"\\Recent"})) for raw, each in zip(mail, flags, strict=True)
                    }
    return found


def lessons(site):
    site.dovecot.wait_for_spool()
    history = map(json.loads, site.daemon.run("history", "--json").stdout.splitlines())
    return [(lesson["user"], lesson["label"]) for lesson in history]


def log_odds(site, mail):
    return json.loads(site.daemon.run("score", "-", "--json", stdin=mail).stdout)["log_odds"]


@pytest.mark.parametrize("site", ["command", "api"], indirect=True)
def test_a_phish_is_recalled_and_put_back(site, monkeypatch):
    first, second, third, unscanned, later = campaign("directory", 5)
    phish = deliver(site, first, INBOX)
    deliver(site, second, SALES)
    deliver(site, third, "team@example.com", DESK, OFFICE)
    with site.dovecot.log_in(SALES) as client:
        client.move_all("INBOX", PROJECTS)
    with site.dovecot.log_in(OFFICE) as client:
        client.move_all("INBOX", "Trash")
    with site.dovecot.log_in(INBOX) as client:
        client.select("INBOX")
        client.store("1", "+FLAGS", "(\\Seen)")
        client.upload("INBOX", unscanned)
    deliver(site, samples("ham", 1, seed=9)[0], INBOX)
    before, taught, at_first = places(site), lessons(site), log_odds(site, later)

    preview = site.daemon.run("recall", f"X-Bayesd: unsure; id={phish.upper()}").stdout.decode()
    assert "Found 4 copies in 4 accounts." in preview
    assert f"Already read by: {INBOX}\n" in preview
    assert (places(site), lessons(site)) == (before, taught)

    assert b"Moved 3 copies to Junk" in site.daemon.run("recall", phish, "--yes").stdout
    after = places(site)
    assert {place: len(mail) for place, mail in after.items()} == {
        (INBOX, "INBOX"): 2,
        **{(user, "Junk"): 1 for user in (INBOX, SALES, DESK)},
        (OFFICE, "Trash"): 1,
    }
    assert folder(site, INBOX, "Junk")[0].endswith(first)
    assert b"no copy to move" in site.daemon.run("recall", phish, "--yes").stdout
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    for account in (site.dovecot.maildir(DESK), f"imap://{DESK}@127.0.0.1:{site.dovecot.imap}"):
        assert b"1 still where bayesd filed" in site.daemon.run("learn", "mailbox", account, "--user", DESK).stdout
    assert lessons(site) == [(None, "spam")] * 3 + taught
    assert log_odds(site, later) > at_first

    assert b"Put 3 copies back" in site.daemon.run("recall", phish, "--undo", "--yes").stdout
    assert places(site) == before
    assert lessons(site) == [(None, "forget")] * 3 + [(None, "spam")] * 3 + taught


def test_wanted_look_alikes_stay_and_one_accounts_fault_stops_no_other(site):
    ids = [deliver(site, mail, user) for mail, user in zip(campaign("directory", 4), USERS, strict=True)]
    site.daemon.run("learn", "ham", "-", stdin=folder(site, SALES, "INBOX")[0])
    with site.dovecot.log_in(INBOX) as client:
        client.select("Junk")
    (site.dovecot.maildir(INBOX) / ".Junk" / "tmp").chmod(0o500)
    done = site.daemon.run("recall", ids[0], "--except", ids[2], "--yes", code=75)
    assert b"Moved 1 copy to Junk" in done.stdout
    assert f"bayesd: {INBOX}: doveadm".encode() in done.stderr
    assert set(places(site)) == {(INBOX, "INBOX"), (SALES, "INBOX"), (DESK, "INBOX"), (OFFICE, "Junk")}


@pytest.mark.parametrize("site", ["api"], indirect=True)
def test_a_wrong_setting_or_id_is_named(site, tmp_path):
    phish = deliver(site, campaign("directory", 1)[0], INBOX)
    assert b"is not an id" in site.daemon.run("recall", "<1@example.net>", code=65).stderr
    assert b"has expired" in site.daemon.run("recall", phish[:-8] + "0" * 8, code=65).stderr
    (tmp_path / "key").write_text("another")
    assert b"dovecot.api_key_file: Dovecot's API answered 401" in site.daemon.run("recall", phish, code=78).stderr
    (tmp_path / "other.toml").write_text(f'dovecot.doveadm = "{tmp_path}/none"')
    done = run_bayesd("recall", phish, "--data", site.daemon.data, "--config", tmp_path / "other.toml", code=78)
    assert b"dovecot.doveadm: cannot run" in done.stderr


@pytest.mark.parametrize(
    ("settings", "existing", "junk"),
    [
        ("mail_location = mdbox:~/Mail\n", "Unerw&APw-nscht", "Unerw&APw-nscht"),
        ("namespace inbox {\n prefix = INBOX.\n}\n", "INBOX.Sent", "INBOX.Junk"),
    ],
    ids=["mdbox", "prefix"],
)
def test_a_login_with_no_domain_and_a_junk_folder_of_any_name_or_none(data, tmp_path, settings, existing, junk):
    with Dovecot(settings, accounts=["desk"]) as dovecot, dovecot.log_in("desk") as client:
        config = f'dovecot.doveadm = "doveadm -c {dovecot.config}"\nusers.default_domain = "example.com"'
        (tmp_path / "bayesd.toml").write_text(config)
        options = "--data", data, "--config", tmp_path / "bayesd.toml"
        scanned = run_bayesd("filter", "--user", DESK, *options, stdin=campaign("directory", 1)[0]).stdout
        client.create(existing)
        client.upload("INBOX", scanned, "(\\Answered \\Seen)")
        said = run_bayesd("recall", find_id(scanned), "--yes", *options).stdout
        assert b"Answered or forwarded by: desk\n" in said
        assert (client.messages(junk), client.messages("INBOX")) == ([scanned], [])
