"""Measurements of speed and memory. They are commands, not tests: their figures depend on the machine."""
