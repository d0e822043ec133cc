"""A spool apart from any listener, for the codecs."""

from bayesd.config import Config, Limits
from bayesd.service.capacity import Capacity
from bayesd.service.spool import Spool


def new_spool(message_size):
    class Small(Limits, frozen=True):
        pass

    Small.message_size = message_size
    config = Config(limits=Small())
    return Spool(Capacity(config), config)
