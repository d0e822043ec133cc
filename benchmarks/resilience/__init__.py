"""Crashes, bad disks, odd mail, overload and growth. tests/resilience runs each scenario briefly."""
