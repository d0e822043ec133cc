"""Replaying labelled mail, and measuring the result."""
