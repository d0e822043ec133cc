"""Reaching Redis as hosting services offer it."""

import pytest
import redis
import trustme

from bayesd.cluster.connection import MEMBERS, connect
from bayesd.errors import ConfigError
from tests.support.api import Api
from tests.support.client import api
from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.redis_server import RedisServer

ANOTHER_NODES_ID = "1" * 48


def test_a_node_follows_a_failover_behind_one_address(tmp_path):
    """The address is a link to a Unix socket. As with a name in DNS, open connections stay where they are."""
    endpoint = tmp_path / "endpoint"
    endpoint.symlink_to(tmp_path / "old.sock")
    with (
        RedisServer(tmp_path / "old", f"unixsocket {tmp_path}/old.sock") as old,
        RedisServer(tmp_path / "new", f"unixsocket {tmp_path}/new.sock") as new,
        Daemon(tmp_path / "node", "--cluster", f"unix://{endpoint}") as node,
    ):
        wait_for(lambda: api(node, "status")["cluster"]["connected"])
        old.client.replicaof("127.0.0.1", new.port)
        wait_for(lambda: "read only" in (api(node, "status")["cluster"]["error"] or ""))
        Api(node).request("POST", "/api/score", id=ANOTHER_NODES_ID)
        endpoint.unlink()
        endpoint.symlink_to(tmp_path / "new.sock")
        wait_for(lambda: new.client.hlen(MEMBERS) and api(node, "status")["cluster"]["connected"])
        lookups = old.client.info("commandstats")["cmdstat_hvals"]["calls"]
        assert Api(node).request("POST", "/api/score", id=ANOTHER_NODES_ID).status == 400
        assert old.client.info("commandstats")["cmdstat_hvals"]["calls"] == lookups


def test_a_sentinel_url_takes_numbers_and_a_login_for_the_sentinels(tmp_path):
    with RedisServer(tmp_path / "master") as master:
        users = "user default off\nuser watcher on >sesame allcommands allchannels"
        settings = f"sentinel monitor mail 127.0.0.1 {master.port} 1\n{users}"
        with RedisServer(tmp_path / "sentinel", settings, "--sentinel") as sentinel:
            url = f"redis+sentinel://127.0.0.1:{sentinel.port}/mail?socket_connect_timeout=2"
            assert connect(f"{url}&sentinel_username=watcher&sentinel_password=sesame").ping()


@pytest.mark.parametrize("start", ["redis://127.0.0.1", "redis+sentinel://127.0.0.1/mail"])
@pytest.mark.parametrize("query", ["socket_connect_timeout=soon", "no_such_option=1"])
def test_a_bad_option_stops_the_start(start, query):
    with pytest.raises(ConfigError, match=r"cluster\.url"):
        connect(f"{start}?{query}")


def test_a_certificate_for_another_host_is_refused(tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("other.example").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "redis.pem")
    with RedisServer(
        tmp_path / "redis", f"tls-port {port}\ntls-cert-file {pem}\ntls-key-file {pem}\ntls-auth-clients no"
    ):
        url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={tmp_path}/ca.pem"
        assert connect(f"{url}&ssl_check_hostname=false").ping()
        with pytest.raises(redis.ConnectionError, match="mismatch"):
            connect(url).ping()
