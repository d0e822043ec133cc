"""A worker: one event loop that serves every listener from its own copy of the model."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Mapping

import uvloop

from bayesd.config import Config
from bayesd.daemon.child import RENEW
from bayesd.engine.engine import Engine
from bayesd.protocols import control, feedback, milter, proxy, spamd
from bayesd.protocols.spool import read_spool
from bayesd.service.service import Service
from bayesd.web import app

log = logging.getLogger(__name__)

_SERVERS = {
    "proxy": proxy.serve,
    "feedback": feedback.serve,
    "milter": milter.serve,
    "spamd": spamd.serve,
    "http": app.serve,
    "control": control.serve,
}
_FOLLOW_SECONDS = 0.2
_RENEWAL_SECONDS = 5


def work(config: Config, sockets: Mapping[str, socket.socket], ready: Callable[[], None]) -> None:
    sys.setswitchinterval(0.0005)  # a thread that reads a large message must soon let the loop go on
    uvloop.run(_serve(config, sockets, ready))


async def _serve(config: Config, sockets: Mapping[str, socket.socket], ready: Callable[[], None]) -> None:
    engine = Engine(config, watched=True)
    engine.current_model()
    if not engine.is_read_only:
        tempfile.tempdir = str(config.data_dir)  # for large messages, since /tmp may be memory
    if config.cluster.url:
        from bayesd.cluster.receipts import RemoteReceipts

        service = Service(engine, RemoteReceipts(config.cluster.url).fetch)
    else:
        service = Service(engine)
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    listeners = [await _SERVERS[name](sock, service) for name, sock in sockets.items()]
    chores = [asyncio.create_task(chore) for chore in (_catch_up(engine), read_spool(service))]
    gc.freeze()  # or each full collection would hold up mail while it goes through all that we imported
    ready()
    await stop.wait()
    for chore in chores:
        chore.cancel()
    await asyncio.gather(*(listener.stop() for listener in listeners))
    await service.close()


async def _catch_up(engine: Engine) -> None:
    """Learn new lessons while there is time, so that the next message does not wait for that."""
    while True:
        await asyncio.sleep(_FOLLOW_SECONDS)
        try:
            if engine.must_reopen():
                log.warning("asking for new processes, to open the store afresh")
                os.kill(os.getppid(), RENEW)
                await asyncio.sleep(_RENEWAL_SECONDS)
            engine.current_model()
        except Exception:
            log.exception("cannot follow the ledger")
            await asyncio.sleep(10)
