"""The files of config/ and systemd/, which the docs show and a wheel carries inside the package."""

import re
from collections.abc import Mapping
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent


def recipe(name: str, places: Mapping[str, object] | None = None) -> str:
    """A file's text, with this host's paths and addresses in place of the usual ones."""
    text = (_ROOT / name).read_text(encoding="utf-8")
    return re.sub("|".join(map(re.escape, places)), lambda usual: str(places[usual[0]]), text) if places else text
