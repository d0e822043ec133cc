"""A spam filter daemon that learns as mail streams through it."""

__version__ = "0.2.0"
