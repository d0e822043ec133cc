import pytest

from tests.support.api import Api
from tests.support.daemon import Daemon
from tests.support.mail import train


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A trained daemon with two workers. Tests share it, so each uses messages and users of its own."""
    daemon = Daemon(tmp_path_factory.mktemp("web"), "--workers", 2, settings='http.hosts = ["Filter.example.com"]')
    train(daemon.data)
    with daemon:
        yield Api(daemon)
    assert "Traceback" not in daemon.log
