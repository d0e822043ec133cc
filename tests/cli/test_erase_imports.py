"""Erasing a user removes their mail from the operator's lessons too."""

import json

import pytest

from tests.support.mail import message, write

LIST = "List-Id: <garden.example.org>\n"


def mailbox(name):
    """Personal mail, a list's, a reply, and spam that names somebody else. Each subject begins with the owner."""
    address = f"{name}@example.com".encode()
    mail = {
        "cur/1": (message(f"{name} letter"), address),
        "cur/4": (message(f"{name} invoice"), b'"Front, Desk" <%b>' % address.upper()),
        "cur/3": (message(f"{name} list", headers=LIST), b"garden@example.org"),
        ".Sent/cur/4": (message(f"{name} reply", sender=address.decode()), b"office@example.org"),
        ".Junk/cur/5": (message(f"{name} spam"), b"undisclosed-recipients:;"),
    }
    return {file: raw.replace(b"inbox@example.com", to) for file, (raw, to) in mail.items()}


def subjects(site):
    return sorted(lesson["subject"] for lesson in site.json("history"))


def as_format_1(site):
    """Its lessons had no owners, and no time but their stamp's."""
    lines = [json.loads(line) for line in site.run("export").stdout.splitlines()]
    kept = ({name: value for name, value in line.items() if name not in ("owners", "time_ns")} for line in lines)
    write(site.folder, {"export": "".join(f"{json.dumps(line)}\n" for line in kept).encode()})
    site.run("restore", site.folder / "export", "--force")


def erase(site, user):
    return site.run("erase", "--user", user, "--yes").stdout


@pytest.mark.parametrize("layout", ["vmail/example.com/{}/Maildir", "home/{}/Maildir", "copies/{}"])
def test_an_imported_mailbox_goes_with_its_owner(site, layout):
    for name in ("desk", "sales"):
        write(site.folder / layout.format(name), mailbox(name))
    site.run("learn", "mailbox", *(site.folder / layout.format(name) for name in ("desk", "sales")))
    assert b"5 of the operator's" in site.run("erase", "--user", "desk@example.com").stdout
    assert b"Erased 5 lessons" in erase(site, "desk@example.com")
    assert [subject.split()[0] for subject in subjects(site)] == ["sales"] * 5
    assert b"desk" not in site.run("export").stdout
    site.run("check")


def test_a_folder_that_was_taught_with_a_label_goes_too(site):
    write(site.folder / "example.com/desk/Maildir", mailbox("desk"))
    site.run("learn", "spam", site.folder / "example.com/desk/Maildir/.Junk")
    assert b"Erased 1 lesson " in erase(site, "desk@example.com")


def test_the_operator_may_name_the_owner(site):
    write(site.folder / "copy", mailbox("desk"))
    said = site.run("learn", "mailbox", site.folder / "copy", "--owner", "Office@example.com").stdout
    assert b"office@example.com" in said
    assert b"Erased 0 lessons" in erase(site, "desk@example.com")
    assert b"Erased 5 lessons" in erase(site, "office@example.com")


@pytest.mark.parametrize(("names", "left"), [(["desk"], []), (["desk", "sales"], ["desk spam", *["sales"] * 5])])
def test_a_mailbox_that_the_first_release_imported(site, names, left):
    for name in names:
        write(site.folder / name, mailbox(name))
    site.run("learn", "mailbox", *(site.folder / name for name in names))
    as_format_1(site)
    erase(site, "desk@example.com")
    assert [subject if "desk" in subject else "sales" for subject in subjects(site)] == left
