"""A private Redis on loopback, which keeps nothing on disk."""

import socket
import subprocess

import redis

from tests.support.daemon import free_port, wait_for
from tests.support.programs import program


class RedisServer:
    def __init__(self, folder, settings="", *flags):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.file, self.flags = free_port(), folder / "redis.conf", flags
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port)
        self.file.write_text(
            f'bind 127.0.0.1\nport {self.port}\nsave ""\ndir {folder}\n{settings.format(port=self.port)}\n'
        )

    def start(self):
        self.process = subprocess.Popen([program("redis-server"), self.file, *self.flags], stdout=subprocess.DEVNULL)
        wait_for(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
