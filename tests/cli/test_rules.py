import os

import pytest

from tests.support.mail import message

DESK = "desk@example.com"
SPAMASSASSIN = """# local.cf
required_score 5.0
whitelist_from a@example.org *@Example.net  # two at once
welcomelist_from_rcvd b@example.org relay.example.org
welcomelist_auth *@*.shop.test
BLACKLIST_FROM c@example.org gone@example.org
unblacklist_from gone@example.org
blocklist_from *offers*@example.org
whitelist_to desk@example.com
"""


def listed(site):
    return {(rule["action"], rule["sender"], rule["user"], rule["domain"]) for rule in site.json("rules")}


def test_a_rule_is_listed_explained_backed_up_undone_and_erased(trained, other_site):
    file = trained.save("mail", [message(sender="a@example.org")])
    assert (
        b"From now on: block example.org for the domain"
        in trained.run("block", "example.org", "--domain", "example.com").stdout
    )
    trained.run("level", "Strict", "--user", DESK)
    both = {("block", "example.org", None, "example.com"), ("strict", None, DESK, None)}
    assert listed(trained) == both
    (score,) = trained.json("score", file, "--user", DESK)
    assert (score["verdict"], score["by"]) == ("spam", "domain rule: block example.org")
    assert b"Decided by: domain rule: block example.org" in trained.run("explain", file, "--user", DESK).stdout
    assert [each["label"] for each in trained.json("history", "--limit", 3)] == ["rule", "rule", "ham"]

    trained.run("backup", trained.folder / "backup")
    other_site.run("restore", trained.folder / "backup")
    assert listed(other_site) == both
    other_site.run("erase", "--user", DESK, "--yes")
    other_site.run("rules", "--remove", "example.org", "--domain", "example.com")
    assert listed(other_site) == set()
    assert (
        b"has no rule for example.org" in other_site.run("rules", "--remove", "example.org", code=os.EX_DATAERR).stderr
    )

    since = trained.json("history", "--limit", 2)[-1]["time"] - 0.001
    assert b"Undid 2 rules" in trained.run("undo", "--since", f"@{since:.6f}", "--yes").stdout
    assert (listed(trained), trained.counts()) == (set(), (150, 150))


def test_allow_says_when_the_site_authenticates_nobody(trained):
    assert b"add --unverified" in trained.run("allow", "a@example.org", code=os.EX_DATAERR).stderr
    assert b"is not a domain" in trained.run("block", "a@example.org", "nonsense", code=os.EX_DATAERR).stderr
    assert listed(trained) == set()


def test_spamassassins_lists_are_imported_and_what_is_not_is_named(trained):
    (file := trained.folder / "local.cf").write_text(SPAMASSASSIN)
    done = trained.run("rules", "--import", file, "--unverified", code=os.EX_DATAERR)
    assert b"line 8: '*offers*@example.org' is not an address: patterns" in done.stderr
    allowed = {
        ("allow", sender, None, None) for sender in ("a@example.org", "example.net", "b@example.org", "shop.test")
    }
    assert listed(trained) == {*allowed, ("block", "c@example.org", None, None)}


@pytest.mark.parametrize(
    "text", ["a@example.org\nexample.net\n", '\ufeff# ours\r\n\r\n "A@Example.org", \r\n@example.net']
)
def test_a_list_is_imported_however_it_was_saved(trained, text):
    (file := trained.folder / "list").write_bytes(text.encode())
    assert b"2 rules set" in trained.run("block", "--import", file, "--user", DESK).stdout
    assert listed(trained) == {("block", "a@example.org", DESK, None), ("block", "example.net", DESK, None)}


def test_explain_takes_the_id_in_our_header(trained):
    trained.run("block", "a@example.org", "--user", DESK)
    header = (
        trained.run("filter", "--user", DESK, stdin=message(sender="a@example.org")).stdout.splitlines()[0].decode()
    )
    assert header.endswith('; by="user rule: block a@example.org"')
    trained.run("rules", "--remove", "a@example.org", "--user", DESK)
    (explained,) = trained.json("explain", header)
    assert explained["scanned"] == [{"user": DESK, "verdict": "spam", "by": "user rule: block a@example.org"}]
    assert (explained["by"], bool(explained["evidence"])) == (None, True)
    assert b"spam, by user rule: block a@example.org" in trained.run("explain", header).stdout
    assert b"no receipt" in trained.run("explain", "0" * 48, code=os.EX_DATAERR).stderr
