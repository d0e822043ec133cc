"""Prints the man page, which is made from the commands' own help."""

from importlib import import_module

from argparse_manpage.manpage import Manpage

from bayesd import __version__
from bayesd.cli.dispatch import add_command, overview_parser

SECTIONS = {
    "files": """
.TP
/etc/bayesd/bayesd.toml
The settings. It lists each one with its default.
.TP
/var/lib/bayesd
The store. It stays when the package is removed or purged.
.TP
/usr/share/bayesd/config
The recipes for Postfix, Dovecot, Exim and other programs.""",
    "see also": "The manual, which starts at /usr/share/doc/bayesd/README.md.",
}

overview, parsers = overview_parser()
for name, parser in parsers.items():
    add_command(parser, import_module(f"bayesd.cli.{name}"))
page = Manpage(overview, format="single-commands-section")
page.source, page.manual = f"bayesd {__version__}", "User Commands"
page.description = "spam filter daemon that learns as mail streams through it"
for heading, text in SECTIONS.items():
    page.add_section(heading, ">", text.strip())
print(str(page).replace("\n'", "\n\\&'"))  # to roff, a line that starts with an apostrophe is a request
