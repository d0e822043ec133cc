import pytest

from bayesd.errors import InputError
from bayesd.mail.owners import accounts_matching, owner_of
from tests.support.mail import write


@pytest.mark.parametrize(
    ("maildir", "owner"),
    [
        ("vmail/example.com/sales/Maildir", "sales@example.com"),
        ("vmail/example.com/front.desk/Maildir/.Junk", "front.desk@example.com"),
        ("vhosts/example.co.uk/sales", "sales@example.co.uk"),
        ("vmail/sales@example.com/Maildir", "sales@example.com"),
        ("home/front.desk/Maildir", "front.desk"),
        ("home/front.desk/old/Maildir", None),
        ("copies/Maildir", None),
    ],
)
def test_the_usual_layouts_name_an_owner(tmp_path, maildir, owner):
    write(tmp_path, {f"{maildir}/cur/1": b""})
    assert owner_of(f"{tmp_path}/{maildir}/") == owner


def test_a_pattern_names_each_account_once(tmp_path):
    top = tmp_path / "mail [1]"
    accounts = ["example.com/s/sales", "example.org/d/desk@example.net", "example.com/.x/hidden", "lost+found/l/l"]
    write(top, {f"{each}/cur/1": b"" for each in accounts} | {"example.com/s/notes": b""})
    (top / "example.com/s/alias").symlink_to("sales")
    assert accounts_matching(f"{top}/{{domain}}/*/{{user}}/") == [
        ("desk@example.net", f"{top}/{accounts[1]}"),
        ("sales@example.com", f"{top}/{accounts[0]}"),
    ]


@pytest.mark.parametrize(
    ("pattern", "cause"), [("%d/%n", "holds {user}"), ("{user}/{box}", "may hold"), ("{user}/Maildir", "no folder")]
)
def test_a_bad_pattern_is_refused(tmp_path, pattern, cause):
    with pytest.raises(InputError, match=cause):
        accounts_matching(f"{tmp_path}/{pattern}")
