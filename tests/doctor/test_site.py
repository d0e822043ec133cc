import pytest

from bayesd.config import load_config
from bayesd.doctor.site import find_site


def listener_at(tmp_path, listen, address):
    return find_site(load_config(None, {"data": str(tmp_path), "proxy.listen": listen})).listener_at(address)


@pytest.mark.parametrize(
    ("own", "target", "found"),
    [
        ("localhost", "127.0.0.1", "proxy"),
        ("127.0.0.1", "127.1", "proxy"),
        ("localhost", "127.0.0.2", None),
        ("0.0.0.0", "::1", None),
    ],
)
def test_a_listener_is_recognised_as_the_daemon_would(tmp_path, own, target, found):
    assert listener_at(tmp_path, f"{own}:10025", (target, 10025)) == found


def test_a_unix_listener_is_recognised_through_a_link(tmp_path):
    (tmp_path / "socket").touch()
    (tmp_path / "link").symlink_to("socket")
    assert listener_at(tmp_path, f"unix:{tmp_path}/socket", f"{tmp_path}/link") == "proxy"
