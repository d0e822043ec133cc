"""A copy of main.cf and master.cf, edited by Postfix's own `postconf`."""

import os
import re
from pathlib import Path

from bayesd.doctor.postconf import PostfixConfig, PostfixService
from bayesd.setup.commands import run
from bayesd.setup.plan import Plan, as_bytes, joined, read_text

_FILES = ("main.cf", "master.cf")


class PostfixDraft:
    def __init__(self, postfix: PostfixConfig, scratch: Path) -> None:
        self._postfix, self._scratch = postfix, scratch
        for name in _FILES:
            (scratch / name).write_bytes((postfix.folder / name).read_bytes())

    def written(self, name: str, service: PostfixService | None = None) -> str:
        """A setting as it is written, without its $names expanded."""
        if service and service.has_option(name):
            return self._postconf("-Ph", f"{service.name}/{service.kind}/{name}").strip()
        return self._postconf("-h", name).strip()

    def entry(self, service: PostfixService) -> str:
        return self._postconf("-M", f"{service.name}/{service.kind}")

    def set(self, name: str, value: str) -> None:
        self._postconf("-e", f"{name} = {value}")

    def set_option(self, service: PostfixService, name: str, *items: str) -> None:
        """Make an -o option a list of these items. master.cf allows no spaces in it, which main.cf does."""
        value = ",".join(filter(None, items))
        if re.search(r"\s", value):
            setting = re.sub(r"\W+", "_", f"bayesd_{service.name}_{name}")
            self.set(setting, value)
            value = f"${setting}"
        self._postconf("-P", f"{service.name}/{service.kind}/{name}={value}")

    def add_settings(self, main_cf: str) -> None:
        for name, value in settings_in(main_cf).items():
            self.set(name, value)

    def add_transports(self, master_cf: str) -> None:
        """Add the recipe's own services, with their comments, unless they are there."""
        for paragraph in master_cf.split("\n\n"):
            name = re.search(r"(?m)^bayesd\S*", paragraph)
            if name and all(service.name != name[0] for service in self._postfix.services):
                file = self._scratch / "master.cf"
                file.write_bytes(as_bytes(joined(read_text(file) or "", "\n", paragraph)))

    def enter_in(self, plan: Plan) -> None:
        for name in _FILES:
            plan.write(self._postfix.folder / name, read_text(self._scratch / name) or "")

    def _postconf(self, *arguments: str) -> str:
        for name in _FILES:
            os.utime(self._scratch / name, (0, 0))  # or postconf would wait for a file that has only just changed
        return run("postconf", "-c", self._scratch, *arguments)


def settings_in(main_cf: str) -> dict[str, str]:
    return {name: " ".join(value.split()) for name, value in re.findall(r"(?m)^(\w+) =(.*(?:\n[ \t].*)*)", main_cf)}
