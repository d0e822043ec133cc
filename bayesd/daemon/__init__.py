"""Processes, signals and readiness."""
