"""What one worker's clients may take up, over all of its listeners together."""

from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network

from bayesd import metrics
from bayesd.config import MB, Config


class Capacity:
    """Each grant must be given back: `disconnect` after `connect`, `release` after `reserve`."""

    def __init__(self, config: Config) -> None:
        self._networks = [ip_network(network) for network in config.server.networks]
        self.connections, self._most_connections = 0, config.limits.connections
        self.buffered, self._most_buffered = 0, config.limits.buffered_mb * MB
        self._is_listed = lru_cache(256)(self._find_network)

    def allows(self, peer: object) -> bool:
        """Whether a socket's peer is on a listed network. A Unix socket is guarded by its file mode instead."""
        return not isinstance(peer, tuple) or self._is_listed(peer[0]) or _refuse("network")

    def connect(self) -> bool:
        if self.connections >= self._most_connections:
            return _refuse("connections")
        self.connections += 1
        return True

    def disconnect(self) -> None:
        self.connections -= 1

    @property
    def room(self) -> int:
        return self._most_buffered - self.buffered

    def reserve(self, size: int) -> bool:
        if size > self.room:
            return _refuse("buffered")
        self.buffered += size
        return True

    def release(self, size: int) -> None:
        self.buffered -= size

    def _find_network(self, host: str) -> bool:
        address = ip_address(host)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._networks)


def _refuse(limit: str) -> bool:
    metrics.REFUSALS.labels(limit).inc()
    return False
