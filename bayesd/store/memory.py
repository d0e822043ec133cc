"""The stored form of a user's memory: one fixed-size mark for each of their latest lessons, oldest first."""

import numpy as np

from bayesd.model.personal import SKETCH_SIZE, Memory
from bayesd.store.records import STAMP_SIZE, Lesson

MARKS_A_USER = 500


def make_mark(lesson: Lesson) -> bytes:
    return lesson.sketch + bytes([lesson.label == "spam"]) + lesson.stamp


def read_memory(marks: bytes) -> Memory:
    rows = np.frombuffer(marks, np.uint8).reshape(-1, SKETCH_SIZE + 1 + STAMP_SIZE)
    return Memory(rows[:, :SKETCH_SIZE], rows[:, SKETCH_SIZE].view(np.bool_), rows[:, -STAMP_SIZE:])
