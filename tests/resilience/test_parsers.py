"""The fuzz run's checks, on sample inputs with a few seeded edits."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.errors import InputError
from bayesd.store.archive import import_lines
from benchmarks.resilience.parsers import TARGETS

MARKS = [bytes([mark]) for mark in b'\r\n\0.:;,="<>&#- 9\xff'] + [b"\r\n", b"\r\n.\r\n", b"\xef\xbb\xbf"]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(MARKS) | st.binary(max_size=4)))


@cache
def seeds(name):
    return TARGETS[name].seeds()


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=60)
@given(choice=st.integers(0, 99), edits=EDITS)
def test_a_parser_keeps_its_promises_on_damaged_input(name, choice, edits):
    data = seeds(name)[choice % len(seeds(name))]
    for place, length, text in edits:
        start = int(place * len(data))
        data = data[:start] + text + data[start + length :]
    TARGETS[name].check(data)


@pytest.mark.parametrize("field", [b"stamp", b"identity", b"sketch"])
def test_a_backup_with_a_field_of_the_wrong_size_is_refused(field):
    (backup,) = seeds("archive")
    with pytest.raises(InputError, match=f"line 2 .*{field.decode()} should have"):
        list(import_lines(backup.replace(b'"%b":"' % field, b'"%b":"AAAA' % field).splitlines()))


def test_separator_lines_in_a_row_are_read_alike_in_any_chunks():
    separator = b"From a@example.org Mon Jan  5 09:00:00 2026\n"
    TARGETS["mbox"].check(separator + b"Subject: One\n\n" + 2 * separator + b"Subject: Two\n\n")
