"""What the daemon keeps of a message that it is taught, by whichever route."""

import pytest

from bayesd.engine.history import Selection
from bayesd.mail.extract import extract
from bayesd.service.service import Service
from tests.support.mail import message
from tests.support.other_filters import wrapped

SPAM = message("Gift card", "Claim your prize before midnight.")


def learned(engine):
    return [engine.extract_of(lesson.stamp).text for lesson in engine.history(Selection())]


async def test_another_filters_wrapper_is_not_learned(new_engine):
    service = Service(new_engine())
    await service.teach("spam", "inbox@example.com", "api", wrapped(SPAM))
    assert learned(service.engine) == [extract(SPAM).text]
    await service.close()


@pytest.mark.parametrize("shadow", [False, True])
async def test_only_a_scan_in_shadow_mode_believes_a_wrapper(new_engine, shadow):
    service = Service(new_engine(headers__shadow=shadow))
    scan = await service.scanner.scan(wrapped(SPAM), ["inbox@example.com"], "lmtp")
    await service.teach("spam", None, "dashboard", None, scan.id)
    assert learned(service.engine) == [extract(SPAM if shadow else wrapped(SPAM)).text]
    await service.close()


async def test_the_operators_lesson_on_a_receipt_is_erased_with_a_hidden_recipient(new_engine):
    service = Service(new_engine())
    scan = await service.scanner.scan(SPAM, ["desk@example.com"], "lmtp")
    await service.teach("spam", None, "dashboard", None, scan.id)
    assert service.engine.erase("desk@example.com") == (1, 1)
    assert learned(service.engine) == []
    await service.close()
