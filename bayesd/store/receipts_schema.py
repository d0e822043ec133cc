"""The tables of receipts.sqlite, and how an older file gains what it lacks."""

import sqlite3

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 16777216;
PRAGMA wal_autocheckpoint = 256;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS receipts (
    time_ns INTEGER PRIMARY KEY, id TEXT, verdict TEXT, probability REAL, protocol TEXT,
    sender TEXT, subject TEXT, recipients TEXT, identity BLOB, sketch BLOB);
CREATE TABLE IF NOT EXISTS extracts (time_ns INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS undelivered (
    identity BLOB, time_ns INTEGER, user TEXT, reply TEXT, PRIMARY KEY (identity, time_ns, user)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS streaks (task TEXT PRIMARY KEY, streak TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS mistakes (stamp BLOB PRIMARY KEY, kind TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS traffic (
    minute INTEGER, series TEXT, count INTEGER, PRIMARY KEY (minute, series)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS doubtful ON receipts (min(probability, 1 - probability))
    WHERE verdict = 'unsure' OR probability BETWEEN 0.01 AND 0.99;
CREATE INDEX IF NOT EXISTS traffic_by_series ON traffic (series, minute, count);
"""
_ADDED_COLUMNS = ("envelope_sender", "judgements", "login")


def set_up(db: sqlite3.Connection) -> None:
    """Adding a column rewrites no rows, so it takes no longer for a full file."""
    db.executescript(_SCHEMA)
    present = {name for _, name, *_ in db.execute("PRAGMA table_info(receipts)")}
    for name in _ADDED_COLUMNS:
        if name not in present:
            db.execute(f"ALTER TABLE receipts ADD COLUMN {name} TEXT NOT NULL DEFAULT ''")
