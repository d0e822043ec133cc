import socket

import pytest

from bayesd.config import load_config
from bayesd.daemon.mail_loop import leads_to
from bayesd.daemon.sockets import bind_listeners
from bayesd.errors import ConfigError


@pytest.mark.parametrize(
    ("own", "relay", "is_circle"),
    [
        ("127.0.0.1", "127.0.0.1", True),
        ("127.0.0.1", "localhost", True),
        ("127.0.0.1", "127.0.0.2", False),
        ("0.0.0.0", "127.0.0.2", True),
        ("0.0.0.0", "::1", False),
    ],
)
def test_the_listeners_address_is_known_however_it_is_written(own, relay, is_circle):
    with socket.socket() as sock:
        sock.bind((own, 0))
        port = sock.getsockname()[1]
        assert leads_to((relay, port), sock.getsockname()) == is_circle
        assert not leads_to((relay, port - 1), sock.getsockname())


@pytest.mark.parametrize("listener", ["proxy", "feedback"])
def test_a_relay_to_a_listener_of_our_own_stops_the_start(tmp_path, listener):
    settings = dict.fromkeys(["proxy.listen", "feedback.listen", "http.listen"], "off")
    settings |= {f"{listener}.listen": f"unix:{tmp_path}/socket", "proxy.relay": f"smtp://unix:{tmp_path}/socket"}
    with pytest.raises(ConfigError, match=rf"^proxy\.relay: .* our own {listener} listener"):
        bind_listeners(load_config(None, settings), {})
    assert not (tmp_path / "socket").exists()
