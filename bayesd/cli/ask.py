"""Having a running daemon score one message, which takes a fraction of the time that loading the model does."""

import msgspec

from bayesd.config import Config
from bayesd.protocols.control_codec import SOCKET_NAME, Answer, Question
from bayesd.store.presence import running

_PATIENCE_SECONDS = 10


def ask_daemon(config: Config, question: Question) -> Answer | None:
    """None if no daemon answers, or its settings would give another score than ours."""
    daemon = running(config.data_dir)
    if daemon is None or (daemon.scoring, daemon.users) != (config.scoring, config.users):
        return None
    import socket

    try:
        with socket.socket(socket.AF_UNIX) as sock:
            sock.settimeout(_PATIENCE_SECONDS)
            sock.connect(f"{daemon.runtime_folder}/{SOCKET_NAME}")
            sock.sendall(question.first_line)
            sock.sendall(question.message)
            sock.shutdown(socket.SHUT_WR)
            return msgspec.msgpack.decode(b"".join(iter(lambda: sock.recv(4096), b"")), type=Answer)
    except (OSError, UnicodeError, msgspec.DecodeError):
        return None
