"""A buffer apart from any listener, for the codecs."""

from bayesd.config import Config, Limits
from bayesd.service.buffer import MessageBuffer
from bayesd.service.capacity import Capacity


def new_buffer(message_size):
    class Small(Limits, frozen=True):
        pass

    Small.message_size = message_size
    config = Config(limits=Small())
    return MessageBuffer(Capacity(config), config)
