"""The ways in and out for mail."""
