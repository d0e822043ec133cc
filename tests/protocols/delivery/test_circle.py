import socket

import pytest

from bayesd.errors import ConfigError
from bayesd.protocols.delivery.circle import leads_to
from tests.support.smtp import Running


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
        assert leads_to((relay, port), sock) == is_circle
        assert not leads_to((relay, port - 1), sock)


def test_a_proxy_that_would_relay_to_itself_does_not_start(tmp_path):
    path = tmp_path / "proxy.sock"
    with pytest.raises(ConfigError, match=r"^proxy\.relay: .* own address"):
        Running(path=path, proxy__relay=f"smtp://unix:{path}").__enter__()
