"""Reaching Redis, and the keys that we use there."""

import ssl
import sys
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bayesd.errors import ConfigError

STREAM = "bayesd:records"
PUBLISHED = "bayesd:published"
"""For each node, the stamp of the last of its records that it has put in the stream."""
MEMBERS = "bayesd:members"

_TIMEOUT_SECONDS = 5
_INBOX_SECONDS = 30
_INBOX_ENTRIES = 1000


def inbox(node: bytes) -> str:
    return f"bayesd:inbox:{node.hex()}"


def connect(url: str) -> redis.Redis:
    """A client that connects on first use, and leaves it to us to try again."""
    options: dict[str, Any] = {"socket_timeout": _TIMEOUT_SECONDS, "retry": Retry(NoBackoff(), 1), "protocol": 2}
    if url.startswith("rediss"):
        options["ssl_check_hostname"] = True  # not the default before redis-py 6
        if sys.version_info >= (3, 13):  # as in protocols/tls.py
            options["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
    try:
        client = _through_sentinel(url, options) if "+sentinel://" in url else redis.Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # tries the URL's options, without connecting
        return client
    except (ValueError, TypeError, redis.RedisError) as error:
        # The error's own text may quote the URL, with the password in it.
        raise ConfigError(f"cluster.url is not a Redis URL that can be used ({type(error).__name__})") from None


def _through_sentinel(url: str, options: dict[str, Any]) -> redis.Redis:
    """redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]/SERVICE[/DB][?OPTION=VALUE&...]"""
    scheme, _, rest = url.partition("://")
    place, _, rest = rest.partition("/")
    login, _, hosts = place.rpartition("@")
    path, _, query = rest.partition("?")
    service, _, database = path.partition("/")
    username, _, password = map(unquote, login.partition(":"))
    if not service:
        raise ValueError("no service name")
    typed = redis.ConnectionPool.from_url(f"redis://?{query}").connection_kwargs  # numbers become numbers
    shared: dict[str, Any] = options | {name: typed[name] for name in parse_qs(query)}
    shared["ssl"] = scheme.startswith("rediss")
    sentinel_login = {name: shared.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    for_sentinels = {**shared, **sentinel_login, "socket_timeout": 1}
    sentinels = [
        (part.hostname or "", part.port or 26379) for part in (urlsplit(f"//{host}") for host in hosts.split(","))
    ]
    sentinel = redis.Sentinel(sentinels, sentinel_kwargs=for_sentinels)
    client: redis.Redis = sentinel.master_for(
        service, username=username or None, password=password or None, db=int(database or 0), **shared
    )
    return client


def post(client: redis.Redis, box: str, packet: bytes) -> None:
    """Leave a packet in a stream that does not outlive its reader for long."""
    with client.pipeline() as pipeline:
        pipeline.xadd(box, {"packet": packet}, maxlen=_INBOX_ENTRIES)
        pipeline.expire(box, _INBOX_SECONDS)
        pipeline.execute()


def read(client: redis.Redis, after: dict[str, bytes], count: int, seconds: float) -> list[tuple[str, bytes, bytes]]:
    """Wait for entries after the given ids, and return each one's stream, id and packet."""
    streams: Any = client.xread(after, count, round(seconds * 1000))  # type: ignore[arg-type]
    return [
        (name.decode(), entry_id, fields.get(b"packet", b""))
        for name, entries in streams
        for entry_id, fields in entries
    ]
