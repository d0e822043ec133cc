"""The docs name only what exists."""

import re
from pathlib import Path

import pytest

from bayesd import __version__
from bayesd.cli.dispatch import COMMANDS
from bayesd.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_readme_lists_every_page():
    assert {page.name for page in PAGES[1:]} <= set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text()))


def test_the_changelog_starts_with_this_version():
    assert re.findall(r"(?m)^## (\d.*)", (ROOT / "docs" / "CHANGELOG.md").read_text())[0] == __version__


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_commands_and_settings_are_real(page):
    text, defaults = page.read_text(), Config()
    assert set(re.findall(r"`bayesd ([a-z]+)", text)) <= set(COMMANDS)
    for section, key in re.findall(r"`([a-z]+)\.([a-z_]+)(?:`| = )", text):
        if section in Config.__struct_fields__ and key not in ("py", "md", "conf", "cf"):
            assert hasattr(getattr(defaults, section), key), f"{section}.{key}"
