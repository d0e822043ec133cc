"""Real daemons and a real Redis."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from shutil import copytree, rmtree

import pytest
import redis
import trustme

from bayesd.cluster.connection import MEMBERS, STREAM
from bayesd.cluster.link import STREAM_ENTRIES
from bayesd.cluster.packets import decode
from bayesd.mail.our_headers import find_id
from tests.support.api import Api
from tests.support.client import api, delivered, send
from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.lessons import probes
from tests.support.mail import message, samples, train
from tests.support.redis_server import RedisServer

USERS = "desk@example.com", "office@example.com"
CAP = "[store]\nmax_lessons = 100"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(stack, tmp_path):
    return stack.enter_context(RedisServer(tmp_path / "redis"))


@pytest.fixture
def join(stack, server, tmp_path):
    def start(name, url=server.url, settings=""):
        return stack.enter_context(Daemon(tmp_path / name, "--cluster", url, settings=settings))

    return start


def view(node):
    status = api(node, "status")
    scores = [api(node, "score", raw, **query)["probability"] for raw in probes() for query in ({}, {"user": USERS[0]})]
    return status["spam"], status["ham"], status["lessons"], status["settled"], scores


def agree(nodes, lessons):
    """Wait until every node has that many lessons, and gives the same scores."""

    def is_so():
        first, *others = map(view, nodes)
        return first[2:4] == (lessons, True) and all(other == first for other in others)

    wait_for(is_so, 60)


def report(node, seed, count=5, **query):
    for label in ("spam", "ham"):
        for raw in samples(label, count, seed):
            assert api(node, "learn", raw, label=label, **query)["outcome"] == "learned"


def cluster(node):
    return api(node, "status")["cluster"]


def test_three_nodes_agree_through_conflicts_and_failures(join, server):
    nodes = a, b, c = [join(name) for name in "abc"]

    def argue(index):
        report(nodes[index], seed=index, user=USERS[index % 2])
        answers = [api(nodes[index], "learn", raw, label=("spam", "ham")[index % 2], user=USERS[0]) for raw in probes()]
        return sum(answer["outcome"] != "unchanged" for answer in answers)

    with ThreadPoolExecutor(3) as pool:
        lessons = 30 + sum(pool.map(argue, range(3)))
    agree(nodes, lessons)
    assert len(cluster(a)["members"]) == 3
    assert a.metric("bayesd_cluster_connected") == 1

    c.stop(signal.SIGKILL)
    report(a, seed=3)
    report(c.start(), seed=4)
    agree(nodes, lessons := lessons + 20)

    server.kill()
    report(a, seed=5)
    report(b, seed=6, user=USERS[1])
    send(a, message())
    wait_for(lambda: (state := cluster(a))["outbox"] == 10 and not state["connected"])
    assert b"not connected" in a.run("status").stdout
    server.start()
    agree(nodes, lessons := lessons + 20)

    wait_for(lambda: all(cluster(node)["outbox"] == 0 for node in nodes))
    server.client.flushall()
    report(c, seed=7)
    agree(nodes, lessons := lessons + 10)
    wait_for(lambda: all("Redis has lost" in node.log for node in nodes))

    c.run("undo", "--user", USERS[1], "--yes")
    api(b, "forget", samples("spam", 5, 7)[0])
    agree(nodes, lessons - 20 + 1)
    for node in nodes:
        node.run("check")


def test_a_new_node_catches_up_after_a_trim_and_brings_its_own_lessons(join, server, tmp_path):
    train(tmp_path / "a" / "data", 120)
    a = join("a", settings="[store]\nmax_lessons = 200")
    wait_for(lambda: api(a, "status")["lessons"] == 180 and cluster(a)["outbox"] == 0)
    assert 0 < server.client.xlen(STREAM) <= STREAM_ENTRIES
    server.client.xtrim(STREAM, 0, approximate=False)
    with Daemon(tmp_path / "b") as alone:
        report(alone, seed=1, user=USERS[0])
    b = join("b")
    agree([a, b], 190)
    assert view(b)[:2] == (65, 125)  # the spam was taught first, so 60 of it have expired


def lesson_count(node):
    return api(node, "status")["lessons"]


def test_nodes_that_pass_the_cap_apart_merge(join, server):
    nodes = a, b = join("a", settings=CAP), join("b", settings=CAP)
    report(a, seed=1, count=1)
    report(b, seed=2, count=1)
    agree(nodes, 4)
    server.kill()
    for seed, node in enumerate(nodes, 3):
        report(node, seed, count=55)
        wait_for(lambda node=node: "have expired" in node.log)
    server.start()
    wait_for(lambda: (state := view(a)) == view(b) and state[2] <= 100 and state[3], 60)
    assert lesson_count(a) >= 90


def test_an_erasure_and_an_expiry_that_cross_both_hold(join, server):
    nodes = expiring, erasing = join("a", settings=CAP), join("b", settings=CAP)
    report(expiring, seed=1, count=50, user=USERS[0])
    agree(nodes, 100)
    erasing.stop()
    assert b"Erased 100 lessons" in erasing.run("erase", "--user", USERS[0], "--yes").stdout
    report(expiring, seed=3)
    wait_for(lambda: "have expired" in expiring.log)
    agree([expiring, erasing.start()], 10)
    for node in nodes:
        node.run("check")
        assert USERS[0].encode() not in node.run("export").stdout
    wait_for(lambda: USERS[0] not in repr(server.client.xrange(STREAM)))


def test_an_id_teaches_on_any_node_and_erasure_reaches_them_all(join, server):
    a, b = join("a"), join("b")
    wait_for(lambda: len(cluster(b)["members"]) == 2)
    send(a, message("private matter"), USERS[0])
    receipt_id = find_id(delivered(a)[0])

    def report_by_id(node, user):
        return Api(node).request("POST", "/api/learn", {"id": receipt_id, "label": "spam", "user": user}).status

    def users_in_redis():
        own_format = json.loads(server.client.hvals("bayesd:members")[0])["format"]
        segments = [decode(fields[b"packet"], own_format).segment for _, fields in server.client.xrange(STREAM)]
        return {record.lesson.user for each in segments for record in each.records if hasattr(record, "lesson")}

    assert (report_by_id(b, USERS[1]), report_by_id(b, USERS[0])) == (400, 200)
    report(a, seed=1, user=USERS[1])
    agree([a, b], 11)
    assert b"private matter" in a.run("history").stdout
    assert users_in_redis() == set(USERS)
    b.run("erase", "--user", USERS[0], "--yes")
    agree([a, b], 10)
    wait_for(lambda: users_in_redis() == {USERS[1]})
    assert report_by_id(a, USERS[0]) == 400
    a.stop()
    assert report_by_id(b, USERS[0]) == 503


def test_rules_hold_on_every_node_and_go_with_their_undo_or_their_user(join, server):
    a, b = join("a"), join("b")

    def wait_until_decided_by(*expected):
        def decided(node):
            return tuple(api(node, "score", message(), user=user)["by"] for user in USERS)

        wait_for(lambda: decided(a) == decided(b) == expected)

    blocked, allowed = "site rule: block example.org", "user rule: allow office@example.org unverified"
    a.run("block", "example.org")
    b.run("allow", "office@example.org", "--user", USERS[0], "--unverified")
    wait_until_decided_by(allowed, blocked)
    send(b, message(), USERS[1])
    assert f'by="{blocked}"'.encode() in delivered(b)[0]

    server.kill()
    a.run("level", "off", "--user", USERS[1])
    b.run("level", "default", "--user", USERS[1], code=65)
    server.start()
    wait_until_decided_by(allowed, "user rule: level off")
    b.run("undo", "--user", USERS[1], "--yes")
    a.run("erase", "--user", USERS[0], "--yes")
    wait_until_decided_by(blocked, blocked)
    assert all(USERS[0].encode() not in node.run("export").stdout for node in (a, b))
    wait_for(lambda: USERS[0] not in repr(server.client.xrange(STREAM)))


def test_incompatible_nodes_refuse_each_other(join):
    nodes = join("a"), join("b", settings="[scoring]\ntable_bits = 14")
    report(nodes[0], seed=1)
    for node in nodes:
        wait_for(lambda node=node: "incompatible" in (cluster(node)["error"] or "") and "incompatible" in node.log)
    wait_for(lambda: cluster(nodes[0])["outbox"] == 0)
    assert api(nodes[1], "status")["lessons"] == 0


def test_a_copied_store_is_kept_out(join, tmp_path):
    train(tmp_path / "a" / "data", 5)
    copytree(tmp_path / "a" / "data", tmp_path / "b" / "data")
    a = join("a")
    wait_for(lambda: cluster(a)["connected"])
    b = join("b")
    wait_for(lambda: "is a copy of" in (cluster(b)["error"] or ""))


def test_a_clone_with_the_same_host_name_and_path_is_kept_out(join, server):
    a = join("a")
    wait_for(lambda: cluster(a)["connected"])
    ((node, heartbeat),) = server.client.hgetall(MEMBERS).items()

    def is_refused():
        clone = json.loads(heartbeat) | {"place": "another boot", "time": server.client.time()[0]}
        server.client.hset(MEMBERS, node, json.dumps(clone))
        return "is a copy of" in (cluster(a)["error"] or "")

    wait_for(is_refused)


@pytest.mark.parametrize("is_taught", [False, True])
def test_a_store_that_was_rolled_back_catches_up_or_is_kept_out(join, tmp_path, is_taught):
    a, b = join("a"), join("b")
    report(a, seed=1)
    agree([a, b], 10)
    a.stop()
    copytree(a.data, tmp_path / "snapshot")
    report(a.start(), seed=2)
    agree([a, b], 20)
    a.stop()
    copytree(tmp_path / "snapshot", a.data, dirs_exist_ok=True)
    if is_taught:
        a.run("learn", "spam", "-", stdin=message())
        a.start()
        wait_for(lambda: "rolled back" in (cluster(a)["error"] or ""))
        a.stop()
        rmtree(a.data)
    agree([a.start(), b], 20)


@pytest.mark.parametrize("history", ["taught first", "taught first, before it ever joined", "taught last, and erased"])
def test_a_copy_with_records_of_its_own_is_kept_out(join, server, tmp_path, history):
    train(tmp_path / "a" / "data", 5)
    copy = Daemon(tmp_path / "copy", "--cluster", server.url)
    copytree(tmp_path / "a" / "data", copy.data)
    a, b = join("a"), join("b")
    agree([a, b], 10)
    a.stop()
    if "before it ever joined" not in history:
        copytree(a.data, copy.data, dirs_exist_ok=True)
    if "first" in history:
        copy.run("learn", "spam", "-", stdin=message())
    report(a.start(), seed=2)
    agree([a, b], 20)
    a.stop()
    if "last" in history:
        copy.run("learn", "spam", "-", stdin=message())
        copy.run("erase", "--user", USERS[0], "--yes")
    with copy:
        wait_for(lambda: "rolled back" in (cluster(copy)["error"] or ""), 15)
        assert (lesson_count(copy), lesson_count(b)) == (11, 20)


def test_a_password_over_tls(join, stack, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "redis.pem")
    settings = f"requirepass sesame\ntls-port {port}\ntls-cert-file {pem}\ntls-key-file {pem}\ntls-auth-clients no"
    stack.enter_context(RedisServer(tmp_path / "secure", settings))
    url = f"rediss://:sesame@127.0.0.1:{port}?ssl_ca_certs={tmp_path}/ca.pem"
    a, b, stranger = join("a", url), join("b", url), join("c", url.replace("sesame", "barley"))
    report(a, seed=1)
    agree([a, b], 10)
    wait_for(lambda: "Redis cannot be used" in stranger.log)
    assert "sesame" not in a.log + json.dumps(api(a, "status"))
    assert "barley" not in stranger.log + json.dumps(api(stranger, "status"))


def test_sentinel_fails_over_to_a_stale_replica(join, stack, server, tmp_path):
    server.client.config_set("repl-diskless-sync-delay", 0)
    replica = stack.enter_context(RedisServer(tmp_path / "replica", f"replicaof 127.0.0.1 {server.port}"))
    wait_for(lambda: replica.client.info()["master_link_status"] == "up")
    watch = f"sentinel monitor mail 127.0.0.1 {server.port} 1\nsentinel down-after-milliseconds mail 2000"
    sentinel = stack.enter_context(RedisServer(tmp_path / "sentinel", watch, "--sentinel"))
    url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}/mail"
    a, b = join("a", url), join("b", url)
    report(a, seed=1)
    agree([a, b], 10)
    wait_for(lambda: redis.Sentinel([("127.0.0.1", sentinel.port)]).discover_slaves("mail"))
    b.stop()
    server.client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")  # the replica cannot come back
    server.client.client_kill_filter(_type="replica")
    report(a, seed=2)
    wait_for(lambda: cluster(a)["outbox"] == 0)
    server.kill()
    report(b.start(), seed=3)
    agree([a, b], 30)
    assert replica.client.info()["role"] == "master"


def test_nodes_share_their_automatic_lessons_and_erase_them_together(join):
    nodes = a, b = join("a"), join("b")
    report(a, seed=1, count=10)
    agree(nodes, 20)
    before = view(a)

    def have(count):
        wait_for(lambda: all(node.run("history", "--route", "auto").stdout.count(b"\n") == count for node in nodes), 60)
        agree(nodes, 20)

    for node, user, label in ((a, "first@example.com", "spam"), (b, "second@example.com", "ham")):
        for raw in samples(label, 16, seed=2):
            send(node, raw, user)
    have(32)
    assert view(a) != before
    a.run("erase", "--user", "second@example.com", "--yes")
    have(16)
    b.run("undo", "--route", "auto", "--yes")
    have(0)
    assert view(a) == before
