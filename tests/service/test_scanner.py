import asyncio
import threading

import pytest

from bayesd.service import scanner
from bayesd.service.reader import LARGE
from bayesd.service.service import Service
from tests.support.mail import message


@pytest.mark.parametrize(
    ("function", "ask"),
    [
        ("read_mail", lambda service, raw: service.scanner.scan(raw, [], "spamd")),
        ("extract", lambda service, raw: service.scanner.score(raw, "")),
    ],
)
async def test_small_mail_does_not_wait_for_large_mail_to_be_read(new_engine, monkeypatch, function, ask):
    service, may_go_on, read = Service(new_engine()), threading.Event(), getattr(scanner, function)

    def slow_when_large(raw, *args, **options):
        assert len(raw) < LARGE or may_go_on.wait(10)
        return read(raw, *args, **options)

    monkeypatch.setattr(scanner, function, slow_when_large)
    large = asyncio.create_task(ask(service, message() + b"x" * LARGE))
    await asyncio.sleep(0)
    await ask(service, message())
    assert not large.done()
    may_go_on.set()
    await large
    await service.close()
