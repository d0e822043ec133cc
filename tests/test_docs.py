"""The docs name only what exists."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from bayesd import __version__
from bayesd.cli.dispatch import COMMANDS, add_command, overview_parser
from bayesd.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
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


def test_the_reference_names_every_command():
    assert set(re.findall(r"`bayesd ([a-z]+)`", (ROOT / "docs" / "reference.md").read_text())) == set(COMMANDS)


@each_page
def test_commands_are_shown_with_their_own_flags(page):
    _, parsers = overview_parser()
    for name, parser in parsers.items():
        add_command(parser, import_module(f"bayesd.cli.{name}"))
    for command, rest in re.findall(r"(?m)(?:^|`)bayesd ([a-z]+)([^`#&\n]*--[^`#&\n]*)", page.read_text()):
        flags = re.compile(r"--[a-z-]+")
        assert set(flags.findall(rest)) <= set(flags.findall(parsers[command].format_usage())), command + rest


@each_page
def test_source_files_and_recipes_that_a_page_names_exist(page):
    for path in re.findall(r"`((?:\w+/)+\w+\.py|config/[\w./-]*)`", page.read_text()):
        assert (ROOT / path).exists() or (ROOT / "bayesd" / path).exists(), path


def test_pages_that_the_code_names_exist():
    folders = ("bayesd", "benchmarks", "config", "systemd", "tests")
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.is_file() and file.suffix != ".pyc"]
    named = {
        (str(file.relative_to(ROOT)), name.decode())
        for file in files
        for name in re.findall(rb'docs(?:/|" / ")([\w-]+\.md)', file.read_bytes())
    }
    assert named
    assert [(file, name) for file, name in named if not (ROOT / "docs" / name).exists()] == []
