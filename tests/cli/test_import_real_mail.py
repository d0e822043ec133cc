"""However real mail was marked and stored, `learn` must catch as much spam afterwards as it does from clean files."""

import gzip

import pytest

from tests.cli.conftest import Site
from tests.support.corpora import corpus
from tests.support.mail import write
from tests.support.other_filters import emlx, in_takeout, in_thunderbird, mbox_of, tagged, with_fields, wrapped

TAUGHT, LATER, MISSED = 300, 500, 60


@pytest.fixture(scope="module")
def mail():
    """Ham and spam to teach, spam that somebody deleted or never read, and later spam."""
    ham, spam = ([raw for label, raw in corpus("mixed") if label == kind] for kind in ("ham", "spam"))
    return ham[:TAUGHT], spam[:TAUGHT], spam[TAUGHT : TAUGHT + MISSED], spam[-LATER:]


@pytest.fixture(scope="module")
def caught_by(mail, tmp_path_factory):
    later = Site(tmp_path_factory.mktemp("later")).save("spam", mail[-1])
    return lambda site: sum(line["verdict"] == "spam" for line in site.json("score", later))


@pytest.fixture(scope="module")
def from_clean_files(mail, caught_by, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("clean"))
    for label, messages in zip(("ham", "spam"), mail, strict=False):
        site.run("learn", label, site.save(label, messages))
    caught = caught_by(site)
    assert caught > LATER / 2
    return caught


def files(pattern, messages):
    return {pattern.format(number): raw for number, raw in enumerate(messages)}


def maildir(ham, spam):
    return files("cur/{}:2,S", ham) | files(".Junk/new/{}", spam)


def judged(messages, *fields):
    return [with_fields(raw, b"\n".join(fields) + b"\n") for raw in messages]


FORMS = {
    "wrapped": lambda ham, spam, gone: maildir(ham, map(wrapped, spam)),
    "tagged": lambda ham, spam, gone: maildir(ham, map(tagged, spam)),
    "judged": lambda ham, spam, gone: maildir(
        judged(ham, b"X-Ham-Report: The filter on this host found nothing wrong", b"X-Gate-Class: clean"),
        judged(spam, b"X-Mox-Reason: junkcontent", b"X-Gate-Class: spam (content)"),
    ),
    "compressed": lambda ham, spam, gone: (
        maildir(map(gzip.compress, ham), map(gzip.compress, spam)) | files("cur/gone{}:2,ST", gone)
    ),
    "thunderbird": lambda ham, spam, gone: {
        "Inbox": mbox_of([*map(in_thunderbird, ham), *(in_thunderbird(raw, "0009") for raw in gone)]),
        "Junk": mbox_of(in_thunderbird(raw, "0000") for raw in spam),
    },
    "takeout": lambda ham, spam, gone: {
        "All mail.mbox": mbox_of(
            in_takeout(raw, labels)
            for messages, labels in ((ham, "Inbox,Opened"), (spam, "Spam,Unread"), (gone, "Trash,Opened"))
            for raw in messages
        )
    },
    "apple": lambda ham, spam, gone: (
        files("INBOX.mbox/Data/Messages/{}.emlx", [*map(emlx, ham), *(emlx(raw, 3) for raw in gone)])
        | files("Junk.mbox/Data/Messages/{}.emlx", map(emlx, spam))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_mailbox_teaches_as_clean_files_do(site, mail, caught_by, from_clean_files, form):
    write(site.folder / "account", FORMS[form](*mail[:3]))
    site.run("learn", "mailbox", site.folder / "account")
    assert caught_by(site) == pytest.approx(from_clean_files, abs=LATER / 100)


@pytest.mark.parametrize("owner", [[], ["--user", "inbox@example.com"]], ids=["operator", "user"])
def test_learning_a_mailbox_again_does_not_make_ham_of_missed_spam(site, mail, caught_by, owner):
    ham, spam, missed, _ = mail
    write(account := site.folder / "Maildir", maildir(ham, spam))
    site.run("learn", "mailbox", account, *owner)
    before = caught_by(site)
    opened = (b"X-Bayesd: unsure; probability=0.6000; id=1\n" + raw for raw in missed[40:])
    write(account, files("new/{}", missed[:20]) | files("cur/a{}:2,", missed[20:40]) | files("cur/b{}:2,S", opened))
    said = site.run("learn", "mailbox", account, *owner).stdout
    assert caught_by(site) >= 0.95 * before > LATER / 2
    assert b"Left out: 40 unread, 20 still where bayesd filed them." in said
