"""The stored form of a user's memory: one fixed-size mark for each of their latest lessons, oldest first."""

import numpy as np
from numpy.typing import NDArray

from bayesd.model.personal import SKETCH_SIZE
from bayesd.store.records import Lesson

MARKS_A_USER = 500

Memory = tuple[NDArray[np.uint8], NDArray[np.bool_]]
"""Sketches, and which of them are spam."""


def make_mark(lesson: Lesson) -> bytes:
    return lesson.sketch + bytes([lesson.label == "spam"])


def read_memory(marks: bytes) -> Memory:
    rows = np.frombuffer(marks, np.uint8).reshape(-1, SKETCH_SIZE + 1)
    return rows[:, :SKETCH_SIZE], rows[:, SKETCH_SIZE].view(np.bool_)
