"""Fitting the recipe of config/dovecot to this Dovecot."""

import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bayesd.doctor.doveconf import DovecotConfig, read_dovecot
from bayesd.doctor.dovecot import FILING_SCRIPTS, HOLD_SERVICE, SERVICE
from bayesd.doctor.programs import find_program
from bayesd.mail.folders import judge_folder
from bayesd.setup.plan import Plan, as_bytes, joined, read_text
from bayesd.setup.recipes import recipe

LMTP_SOCKET = "bayesd-lmtp"
_OUR_INCLUDE = re.compile(r"(?m)^!include bayesd/dovecot-[\w.-]+\.conf\r?\n")
_SHADOW_SCRIPT = "# bayesd is in shadow mode, and files nothing. `bayesd setup --switch` ends that.\n"


def sites_own_dovecot(folder: Path | None) -> DovecotConfig | None:
    """Its settings without ours, so that a second run plans what the first did."""
    dovecot = read_dovecot(folder)
    if dovecot is None:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        for entry in dovecot.file.parent.iterdir():
            if entry.name != "dovecot.conf":
                Path(scratch, entry.name).symlink_to(entry)
        Path(scratch, "dovecot.conf").write_bytes(as_bytes(_OUR_INCLUDE.sub("", read_text(dovecot.file) or "")))
        own = read_dovecot(Path(scratch))
    return own and own._replace(file=dovecot.file)


def obstacle(dovecot: DovecotConfig) -> str | None:
    """Why the recipe cannot be added, and what to do."""
    if find_program("sievec") is None:
        return "Dovecot has no Sieve. Install it (Debian: dovecot-sieve and dovecot-lmtpd), and run setup again."
    if SERVICE in dovecot.root.named("service"):
        return f"Dovecot has its own `service {SERVICE}`. Remove the file that defines it, and run setup again."
    if any(map(dovecot.sieve.get, ("sieve_before10", "sieve_after10", "imapsieve_mailbox10_name"))):
        return (
            "Dovecot's Sieve rules already use the number 10. Add these lines, with the next free numbers, and the "
            f"scripts that they name:\n\n{recipe('config/dovecot/dovecot-2.3.conf')}"
        )
    return None


def takes_every_account(dovecot: DovecotConfig) -> bool:
    """Whether its LMTP takes mail for each of this host's people. It would bounce that of one whom it does not know."""
    root = dovecot.root
    knows_all = any(
        (block.get("driver") or name) == "passwd" or "allow_all_users=yes" in block.get("args")
        for name, block in root.named("userdb").items()
    )
    allows_all = int(root.get("first_valid_uid") or 500) <= 1000 and not int(root.get("last_valid_uid") or 0)
    return knows_all and allows_all and "lmtp" in root.words("protocols")


def drops_domains(dovecot: DovecotConfig) -> bool:
    """Whether its LMTP takes bob@example.com for the account bob."""
    name_format = dovecot.root.block("protocol lmtp").get("auth_username_format") or dovecot.root.get(
        "auth_username_format"
    )
    return "@" not in name_format and bool(re.search(r"%L?n|\busername\b", name_format))


def plan_dovecot(plan: Plan, dovecot: DovecotConfig, account: str) -> None:
    folder, (namespace, mailbox) = dovecot.file.parent, _junk_folder(dovecot)
    junk = dovecot.root.named("namespace").get(namespace, dovecot.root).get("prefix") + mailbox
    if judge_folder(junk, plan.config.folders) != "spam":
        plan.set("folders.junk", [*plan.config.folders.junk, junk])
    places = {
        "/etc/dovecot": folder,
        "/var/lib/bayesd": plan.config.data_dir,
        "user = bayesd": f"user = {account}",
        "user = dovecot": f"user = {dovecot.root.get('default_internal_user') or 'dovecot'}",
        "group = dovecot": f"group = {dovecot.root.get('default_internal_group') or 'dovecot'}",
        "namespace inbox": f"namespace {namespace}".rstrip(),
        "mailbox Junk": f'mailbox "{mailbox}"',
        ':create "Junk"': f':create "{junk}"',
    }
    for setting, service in (("sieve_pipe_socket_dir", SERVICE), ("sieve_filter_socket_dir", HOLD_SERVICE)):
        if sockets := dovecot.sieve.get(setting):
            places[f"{setting} = ."] = f"{setting} = {sockets}"
            places[f"unix_listener {service}"] = f"unix_listener {sockets}/{service}"
    last = f"dovecot-{dovecot.version}.conf"
    first = ["dovecot-2.3-defaults.conf"] if dovecot.version == "2.3" else []
    texts = {
        name: recipe(f"config/dovecot/{name}", places)
        for name in (*first, last, "bayesd-spool", "bayesd-hold", "report-move.sieve", *FILING_SCRIPTS)
    }
    texts[last] += "".join(f"\n{block}\n" for block in _this_sites_blocks(plan, dovecot, account))
    if plan.config.headers.shadow:
        texts |= dict.fromkeys(FILING_SCRIPTS, _SHADOW_SCRIPT)
    for name, text in texts.items():
        plan.write(folder / "bayesd" / name, text)
    main = read_text(dovecot.file) or ""
    if f"!include bayesd/{last}" not in main:
        plan.write(
            dovecot.file, joined(*(f"!include bayesd/{name}" for name in first), main, f"!include bayesd/{last}")
        )
    plan.reasons.append(f"Dovecot {dovecot.version} tells bayesd when users move mail into or out of {junk}.")


def _junk_folder(dovecot: DovecotConfig) -> tuple[str, str]:
    """The inbox's namespace, and its folder for spam. One that Dovecot creates is preferred."""
    namespaces = dovecot.root.named("namespace")
    name = next((name for name, block in namespaces.items() if block.get("inbox") == "yes"), "inbox")
    mailboxes = namespaces[name].named("mailbox") if name in namespaces else {}
    marked = [title for title, block in mailboxes.items() if "\\junk" in block.get("special_use").lower()]
    return name, min(marked, key=lambda title: mailboxes[title].get("auto") in ("", "no"), default="Junk")


def _this_sites_blocks(plan: Plan, dovecot: DovecotConfig, account: str) -> Iterator[str]:
    if dovecot.version == "2.3":  # where the site's own lists replace those of our defaults
        for name, wanted in re.findall(
            r"(sieve_plugins|sieve_global_extensions) = (.*)", recipe("config/dovecot/dovecot-2.3-defaults.conf")
        ):
            own = dovecot.sieve.words(name)
            if own and (missing := [word for word in wanted.split() if word not in own]):
                yield f"plugin {{\n  {name} = {' '.join(own + missing)}\n}}"
        if not dovecot.root.named("namespace"):
            yield "namespace inbox {\n  inbox = yes\n}"
    if not (folder := dovecot.file.parent).stat().st_mode & stat.S_IXOTH:  # which would shut the scripts' users out
        yield from (f"service {each} {{\n  extra_groups = {folder.group()}\n}}" for each in (SERVICE, HOLD_SERVICE))
    if plan.config.proxy.relay.endswith(f"/{LMTP_SOCKET}"):
        yield f"service lmtp {{\n  unix_listener {LMTP_SOCKET} {{\n    user = {account}\n    mode = 0600\n  }}\n}}"
        if plan.config.users.local_domains and not drops_domains(dovecot):
            name = "%Ln" if dovecot.version == "2.3" else "%{user | username | lower}"
            why = "# Postfix names a recipient with a domain, and accounts have none."
            yield f"{why}\nprotocol lmtp {{\n  auth_username_format = {name}\n}}"
