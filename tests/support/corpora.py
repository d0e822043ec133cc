"""The public corpora, which live beside the project and are unpacked outside it."""

import os
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

ARCHIVES = Path(os.environ.get("BAYESD_CORPORA", Path(__file__).parents[3] / "shared" / "corpora"))
NAMES = ("spamassassin", "trec07", "chinese")


@cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="bayesd-corpora-")


@cache
def corpus_dir(name):
    """A folder in the TREC layout: `index` and `data/`."""
    archive = ARCHIVES / f"{name}.tar.xz"
    if not archive.exists():
        pytest.skip(f"the corpus {archive} is not present")
    with tarfile.open(archive) as tar:
        tar.extractall(_scratch().name, filter="data")
    return Path(_scratch().name) / name


@cache
def corpus(name):
    """(label, message) pairs in replay order."""
    folder = corpus_dir(name)
    pairs = (line.split() for line in (folder / "index").read_text().splitlines())
    return [(label, (folder / path).read_bytes()) for label, path in pairs]
