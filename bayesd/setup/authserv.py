"""Finding the name under which this site's milters write Authentication-Results.

Only a site with OpenDKIM is trusted, since OpenDKIM removes the fields that arrive with its name.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from bayesd.address import Address
from bayesd.daemon.mail_loop import leads_to
from bayesd.doctor.postconf import PostfixConfig
from bayesd.setup.plan import Plan, read_text

_CONFIG_FLAGS = {"opendkim": "-x", "opendmarc": "-c"}


def plan_authserv_ids(plan: Plan, postfix: PostfixConfig) -> None:
    if plan.config.senders.authserv_ids:
        return
    public = [each for each in postfix.servers if each.is_inbound]
    in_use = [
        (program, settings)
        for program, settings in _running_milters()
        if (own := _socket(settings.get("socket", "")))
        and public
        and all(any(leads_to(address, own) for address in postfix.destinations(each.milters)) for each in public)
    ]
    if any(program == "opendkim" and _removes_forgeries(settings) for program, settings in in_use):
        names = {settings.get("authservid", postfix.main["myhostname"]) for _, settings in in_use}
        ids = sorted({os.uname().nodename if name == "HOSTNAME" else name for name in names})
        plan.set("senders.authserv_ids", ids)
        plan.reasons.append(f"OpenDKIM checks inbound mail, so bayesd believes the results of {', '.join(ids)}.")


def _running_milters() -> Iterator[tuple[str, dict[str, str]]]:
    """Each one's program and settings. Its command line says where those are, and may name its socket."""
    for process in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            path, *arguments = os.fsdecode(process.read_bytes()).split("\0")
            if (program := Path(path).name) in _CONFIG_FLAGS:
                flags = dict(pairwise(arguments))
                text = read_text(Path(flags.get(_CONFIG_FLAGS[program], f"/etc/{program}.conf"))) or ""
                settings = {name.lower(): value for name, value in re.findall(r"(?m)^[ \t]*(\w+)[ \t]+([^\s#]+)", text)}
                yield program, settings | ({"socket": flags["-p"]} if "-p" in flags else {})


def _removes_forgeries(opendkim: dict[str, str]) -> bool:
    return "v" in opendkim.get("mode", "sv") and opendkim.get("keepauthresults", "no")[0] not in "TtYy1"


def _socket(text: str) -> Address | None:
    """libmilter writes inet:PORT@HOST or local:PATH."""
    if tcp := re.fullmatch(r"inet6?:(\d+)(?:@\[?([^\]]+)\]?)?", text):
        return tcp[2] or "0.0.0.0", int(tcp[1])
    return text.removeprefix("local:").removeprefix("unix:") or None
