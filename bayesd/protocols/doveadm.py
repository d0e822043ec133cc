"""Dovecot's administration interface: the `doveadm` command, or the same commands through its HTTP API."""

import base64
import json
import os
import pwd
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bayesd.config import Dovecot
from bayesd.errors import BayesdError, ConfigError, TemporaryError

_SECONDS_FOR_ONE, _SECONDS_FOR_ALL = 120, 3600

Row = dict[str, str]


class NoSuchAccount(BayesdError):
    exit_code = os.EX_NOUSER


class Doveadm:
    """A fault is NoSuchAccount, TemporaryError if it may concern one account alone, or else ConfigError.

    A query is the words of doveadm-search-query(7).
    """

    def __init__(self, settings: Dovecot) -> None:
        self._settings = settings
        self.command = shlex.split(settings.doveadm)

    def accounts(self) -> list[str]:
        """Only the command can list them. With the host's accounts, Dovecot also lists those of services."""
        services = {each.pw_name for each in pwd.getpwall() if _is_service(each)}
        try:
            return sorted(set(self._execute(["user", "*"], _SECONDS_FOR_ALL).splitlines()) - services)
        except TemporaryError as error:
            raise ConfigError(f"Dovecot cannot list its accounts ({error}); give a pattern of paths instead") from None

    def home(self, account: str) -> str:
        """By the command only. It is empty if Dovecot refuses the account."""
        try:
            return self._execute(["user", "-f", "home", account], _SECONDS_FOR_ONE)
        except (NoSuchAccount, TemporaryError):
            return ""

    def folders(self, account: str) -> list[str]:
        return [row["mailbox"] for row in self._run("mailbox list", account, [], {})]

    def create(self, account: str, folder: str) -> None:
        self._run("mailbox create", account, ["-s", "--", folder], {"subscriptions": True, "mailbox": [folder]})

    def fetch(self, account: str | None, fields: Sequence[str], query: Sequence[str]) -> list[Row]:
        """With no account, it searches them all."""
        return self._run("fetch", account, [" ".join(fields), *query], {"field": fields, "query": query})

    def set_flags(self, account: str, flags: Sequence[str], query: Sequence[str], *, present: bool) -> None:
        command = "flags add" if present else "flags remove"
        self._run(command, account, [" ".join(flags), *query], {"flag": flags, "query": query})

    def move(self, account: str, folder: str, query: Sequence[str]) -> None:
        self._run("move", account, ["--", folder, *query], {"destinationMailbox": folder, "query": query})

    def _run(self, command: str, account: str | None, words: list[str], parameters: dict[str, object]) -> list[Row]:
        """`words` are the command line's arguments, and `parameters` are the same for the API."""
        if account is not None and not (account and set(account).isdisjoint("*?")):  # Dovecot would take a pattern
            raise NoSuchAccount(f"Dovecot has no account {account}")
        seconds = _SECONDS_FOR_ALL if account is None else _SECONDS_FOR_ONE
        try:
            if self._settings.api_url:
                first, *others = command.split()
                whose = {"allUsers": True} if account is None else {"user": account}
                rows = self._post(first + "".join(map(str.title, others)), whose | parameters, seconds)
            else:
                whom = ["-A"] if account is None else ["-u", account]
                rows = _parse(self._execute(["-f", "json", *command.split(), *whom, *words], seconds) or "[]")
        except NoSuchAccount:
            raise NoSuchAccount(f"Dovecot has no account {account}") from None
        return list(rows)

    def _execute(self, words: list[str], seconds: float) -> str:
        try:
            done = subprocess.run(
                [*self.command, *words], stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
            )
        except OSError as error:
            raise ConfigError(f"dovecot.doveadm: cannot run {self.command[0]}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise TemporaryError(f"doveadm gave no answer in {seconds} seconds") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())[:300]
            raise _fault(done.returncode, said + (" (doveadm needs root)" if os.geteuid() and "denied" in said else ""))
        return done.stdout.decode(errors="replace").strip()

    def _post(self, command: str, parameters: dict[str, object], seconds: float) -> Any:
        url = urlsplit(self._settings.api_url)
        headers = {"Content-Type": "application/json", "Authorization": f"X-Dovecot-API {self._key()}"}
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        try:
            with closing(connect(url.netloc, timeout=seconds)) as connection:
                request = json.dumps([[command, parameters, "bayesd"]], ensure_ascii=False).encode()
                connection.request("POST", url.path.rstrip("/") or "/doveadm/v1", request, headers)
                response = connection.getresponse()
                answer = response.read().decode(errors="replace")
        except (ConnectionRefusedError, HTTPException) as error:
            raise ConfigError(f"dovecot.api_url: Dovecot's API does not answer at {url.netloc}: {error}") from None
        except OSError as error:
            raise TemporaryError(f"cannot reach Dovecot's API at {url.netloc}: {error}") from None
        if response.status != 200:
            setting = "api_key_file" if response.status == 401 else "api_url"
            raise ConfigError(f"dovecot.{setting}: Dovecot's API answered {response.status} {response.reason}")
        match _parse(answer):
            case [["doveadmResponse", rows, _]]:
                return rows
            case [["error", {"type": "exitCode", "exitCode": code}, _]]:
                raise _fault(code, "Dovecot's log has the cause")
        raise ConfigError(f"Dovecot's API refused {command}: {answer[:200]}; see its doveadm_allowed_commands")

    def _key(self) -> str:
        try:
            key = Path(self._settings.api_key_file).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"dovecot.api_key_file: cannot read it: {error}") from None
        return base64.b64encode(key.strip().encode()).decode()


def _is_service(account: pwd.struct_passwd) -> bool:
    """Whether it has neither a shell nor a home. Somebody who only reads mail may lack the shell."""
    has_home = account.pw_dir != "/" and os.access(account.pw_dir, os.F_OK)
    return Path(account.pw_shell).name in ("nologin", "false") and not has_home


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError:
        raise TemporaryError(f"doveadm's answer is not JSON: {text[:200]}") from None


def _fault(code: int, cause: str) -> BayesdError:
    kind = NoSuchAccount if code == os.EX_NOUSER else TemporaryError
    return kind(f"doveadm ended with code {code}: {cause}")
