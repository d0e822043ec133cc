"""The faults that are told to people. Each has one line of text and an exit code from sysexits.h."""

import os


class BayesdError(Exception):
    exit_code = 1


class UsageError(BayesdError):
    """The command line is wrong in a way that its parser cannot see."""

    exit_code = os.EX_USAGE


class ConfigError(BayesdError):
    """A setting is wrong, or names something that cannot be used."""

    exit_code = os.EX_CONFIG


class InputError(BayesdError):
    """What the caller sent cannot be used, and sending it again will not help."""

    exit_code = os.EX_DATAERR


class TemporaryError(BayesdError):
    """Our own fault, such as a full disk. Nothing was changed, and the caller should try again."""

    exit_code = os.EX_TEMPFAIL


class StoreError(BayesdError):
    """The store is missing, damaged, unreadable or from a newer release."""

    exit_code = os.EX_IOERR
