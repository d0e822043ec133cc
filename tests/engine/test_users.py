import tracemalloc

import pytest

from bayesd.config import Users
from bayesd.engine.users import UserNames
from bayesd.errors import ConfigError, InputError
from bayesd.verdict import OPERATOR

ALIASES = """\
# who gets what
Sales@example.com  desk@example.com
shop@example.com   sales@example.com  # a chain
desk@example.com   desk@example.com

all@example.com    desk@example.com,
    office@example.com
@example.com       desk@example.com
"""


@pytest.mark.parametrize(
    "address", ["Desk@Example.COM", "<desk+news@example.com>", " desk ", '"desk"@example.com.', "desk+a+b"]
)
def test_one_user_has_one_name(address):
    assert UserNames(Users(default_domain="Example.com")).name(address) == "desk@example.com"


@pytest.mark.parametrize("address", ["", "<>", " ", "@example.com", "a\r\nb@example.com", "a" * 400])
def test_no_text_stands_for_the_operator(address):
    users = UserNames(Users())
    with pytest.raises(InputError):
        users.name(address)
    assert users.recipient(address) != OPERATOR == users.name(None)


def test_a_detail_starts_at_any_of_the_delimiters_and_at_no_other():
    name = UserNames(Users(delimiters="-=")).name
    assert [name("desk-a@x"), name("desk=a@x"), name("desk+a@x")] == ["desk@x", "desk@x", "desk+a@x"]


def test_long_addresses_are_not_kept():
    users = UserNames(Users())
    tracemalloc.start()
    names = {users.recipient(f"desk+{number:8000}@example.com") for number in range(500)}
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert names == {"desk@example.com"}
    assert kept < 1_000_000


@pytest.mark.parametrize("text", [ALIASES, "\ufeff" + ALIASES.replace("\n", "\r\n")])
def test_aliases_lead_to_their_one_user(tmp_path, text):
    (tmp_path / "aliases").write_bytes(text.encode())
    name = UserNames(Users(alias_file=str(tmp_path / "aliases"))).name
    assert name("SHOP+x@example.com") == name("sales@example.com") == "desk@example.com"
    assert [name("all@example.com"), name("office@example.com")] == ["all@example.com", "office@example.com"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("desk+bills@x sales@x", {"desk+bills@x": "sales@x", "desk@x": "desk@x", "desk+other@x": "desk@x"}),
        ("desk@x desk+kept@x\nshop@x desk+shop@x", {"desk@x": "desk@x", "shop+a@x": "desk@x"}),
        ("desk@x sales@x\ndesk+bills@x desk+bills@x", {"desk+bills@x": "desk@x", "desk@x": "sales@x"}),
        ("all@x desk@x\n# and\n\n  sales@x shop@x", {"all@x": "all@x", "sales@x": "sales@x"}),
        ("all@x desk@x\n  , sales@x\nshop@x\n\tdesk@x", {"all@x": "all@x", "shop@x": "desk@x"}),
        ("  shop@x desk@x\n  sales@x desk@x", {"shop@x": "desk@x", "sales@x": "desk@x"}),
    ],
)
def test_details_and_indented_lines_mean_what_they_do_to_postfix(tmp_path, text, expected):
    (tmp_path / "aliases").write_text(text)
    name = UserNames(Users(alias_file=str(tmp_path / "aliases"))).name
    assert {address: name(address) for address in expected} == expected


def test_the_default_domain_may_be_written_with_its_at_sign():
    assert UserNames(Users(default_domain="@example.com")).name("desk") == "desk@example.com"


@pytest.mark.parametrize(("text", "cause"), [("a b\nb a\n", "leads back to itself"), ("a b\nlonely\n", "lonely")])
def test_a_bad_alias_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "aliases").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        UserNames(Users(alias_file=str(tmp_path / "aliases")))
