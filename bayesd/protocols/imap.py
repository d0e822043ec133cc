"""Reading a whole IMAP account (RFC 3501). EXAMINE and BODY.PEEK leave it as it was, unread marks included."""

import getpass
import imaplib
import os
import re
import ssl
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from bayesd.chunks import chunked
from bayesd.config import Folders
from bayesd.errors import InputError, TemporaryError
from bayesd.mail import flags
from bayesd.mail.accounts import Folder
from bayesd.mail.folders import Place, decode_name, judge_account
from bayesd.mail.mailboxes import Item, too_large
from bayesd.protocols.tls import client_context

PASSWORD_VARIABLE = "BAYESD_IMAP_PASSWORD"
_TIMEOUT_SECONDS = 120
_FETCHED_TOGETHER = 200
_NOT_HANDED_OVER = "the server did not hand it over; it may just have been moved"

_LISTED = re.compile(r'\((?P<flags>[^)]*)\) (?:NIL|"\\?.") (?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<atom>\S+))', re.I)
_OWN_NAMESPACES = re.compile(rb'NIL|\((?:\((?:"(?:[^"\\]|\\.)*"|[^"()])*\) ?)+\)', re.I)
_NAMESPACE_PREFIX = re.compile(rb'\("([^"\\]+)" ')
_FLAGS = re.compile(rb"\bFLAGS \(([^)]*)\)", re.I)
_UID = re.compile(rb"\bUID (\d+)", re.I)
_SIZE = re.compile(rb"\bRFC822\.SIZE (\d+)", re.I)


class Account(NamedTuple):
    user: str
    host: str
    port: int
    starts_with_tls: bool


@contextmanager
def imap_folders(url: str, settings: Folders, max_size: int) -> Iterator[list[Folder]]:
    """The folders of imaps://USER@HOST[:PORT] or imap://…. Their messages are fetched as they are iterated."""
    account = _parse_url(url)
    password = _password(account)
    address = f"{account.host}:{account.port}"
    with faults_named(address):
        server = _connect(account)
    try:
        with faults_named(address):
            _log_in(server, account, password)
        yield [each._replace(owner=account.user) for each in Session(server, address, max_size).folders(settings)]
        with suppress(OSError, imaplib.IMAP4.error):  # it may have tired of us while other accounts were read
            server.logout()
    finally:
        with suppress(OSError):
            server.shutdown()


def _parse_url(url: str) -> Account:
    try:
        parts = urlsplit(url)
        port = parts.port or (993 if parts.scheme == "imaps" else 143)
    except ValueError:
        parts = None
    # The URL is never repeated in an error, since it may hold a password.
    if parts and parts.password is not None:
        raise InputError(f"other users could see a password in the URL; set {PASSWORD_VARIABLE}, or type it when asked")
    if not (parts and parts.scheme in ("imap", "imaps") and parts.username and parts.hostname) or parts.path.strip("/"):
        raise InputError("name an account as imaps://USER@HOST or imap://USER@HOST, with :PORT if need be")
    return Account(unquote(parts.username), parts.hostname, port, parts.scheme == "imaps")


def _password(account: Account) -> str:
    if password := os.environ.get(PASSWORD_VARIABLE):
        return password
    if not sys.stdin.isatty():
        raise InputError(f"there is no terminal to ask for the password; set {PASSWORD_VARIABLE}")
    return getpass.getpass(f"Password of {account.user} at {account.host}: ")


@contextmanager
def faults_named(place: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        advice = "for a private authority, name its certificate in SSL_CERT_FILE"
        raise InputError(f"the certificate of {place} is not trusted ({error.verify_message}); {advice}") from None
    except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
        raise TemporaryError(f"cannot read mail from {place}: {error}") from None


def _connect(account: Account) -> imaplib.IMAP4:
    if account.starts_with_tls:
        context = client_context()  # imaplib's own default verifies nothing
        return imaplib.IMAP4_SSL(account.host, account.port, ssl_context=context, timeout=_TIMEOUT_SECONDS)
    return imaplib.IMAP4(account.host, account.port, timeout=_TIMEOUT_SECONDS)


def _log_in(server: imaplib.IMAP4, account: Account, password: str) -> None:
    if not (account.starts_with_tls or _is_loopback(server.sock.getpeername()[0])):
        if "STARTTLS" not in server.capabilities:
            raise InputError(f"{account.host} offers no STARTTLS, so the password was not sent; try imaps://")
        server.starttls(client_context())
    try:
        if "AUTH=PLAIN" in server.capabilities:  # unlike LOGIN, it takes any characters (RFC 4616)
            server.authenticate("PLAIN", lambda _: os.fsencode(f"\0{account.user}\0{password}"))
        else:
            server.login(_quote(account.user), password)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        raise InputError(f"{account.host} refused the login of {account.user}: {error}") from None


def _is_loopback(address: str) -> bool:
    return ip_address(address).is_loopback


class Session:
    """A connection that is logged in. `place` names it in errors, and `prefix` goes before each message's name."""

    def __init__(self, server: imaplib.IMAP4, place: str, max_size: int, prefix: str = "") -> None:
        self._server, self._place, self._max_size, self._prefix = server, place, max_size, prefix
        self._selected: str | None = None
        self._has_mail = False

    def folders(self, settings: Folders) -> list[Folder]:
        listed = {}
        with faults_named(self._place):
            of_others = self._shared_prefixes()
            for head, literal in _responses(self._server.list()):
                if found := _LISTED.match(head.decode(errors="replace")):
                    name = literal.decode(errors="replace") or found["atom"] or re.sub(r"\\(.)", r"\1", found["quoted"])
                    listed[name] = found["flags"].split()
        own = {name: its_flags for name, its_flags in listed.items() if not name.startswith(of_others)}
        return [self._folder(name, place) for name, place in judge_account(own, settings).items()]

    def _shared_prefixes(self) -> tuple[str, ...]:
        """How the names of other users' folders and of public ones begin (RFC 2342)."""
        try:
            status, (answer, *_) = self._server.namespace()
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:  # the server lacks the command
            return ()
        own = _OWN_NAMESPACES.match(answer) if status == "OK" and isinstance(answer, bytes) else None
        return tuple(map(os.fsdecode, _NAMESPACE_PREFIX.findall(answer, own.end()))) if own else ()

    def _folder(self, folder: str, place: Place) -> Folder:
        name = self._prefix + decode_name(folder)
        listed: dict[str, tuple[int, int]] = {}  # each message's UID and size

        def items() -> Iterator[Item]:
            with faults_named(self._place):
                if fault := self._select(folder):
                    yield Item(name, self._max_size, fault=fault)
                    return
                answer = (
                    self._server.uid("FETCH", "1:*", "(RFC822.SIZE FLAGS INTERNALDATE)")
                    if self._has_mail
                    else ("OK", [])
                )
                for head, _ in _responses(answer):
                    uid, size, named = (pattern.search(head) for pattern in (_UID, _SIZE, _FLAGS))
                    if uid and size and named:
                        source, found = f"{name}:{int(uid[1])}", flags.from_imap(os.fsdecode(named[1]).split())
                        fault = too_large(self._max_size) if int(size[1]) > self._max_size else ""
                        listed[source] = int(uid[1]), int(size[1])
                        yield Item(source, self._max_size, fault=fault, flags=found, time=_arrival(head))

        def fetch(wanted: Iterable[Item]) -> Iterator[Item]:
            for chunk in chunked(wanted, _FETCHED_TOGETHER, lambda item: 0 if item.fault else listed[item.source][1]):
                uids = {item.source: listed[item.source][0] for item in chunk if not item.fault}
                with faults_named(self._place):
                    is_open = uids and (self._selected == folder or not self._select(folder))
                    bodies = _bodies(self._server, [*uids.values()]) if is_open else {}
                for item in chunk:
                    body = bodies.get(uids.get(item.source, 0))
                    yield replace(item, data=body) if body else replace(item, fault=item.fault or _NOT_HANDED_OVER)

        return Folder(place, items(), fetch)

    def _select(self, folder: str) -> str:
        """Open a folder, or give the cause why not."""
        status, answer = self._server.select(_quote(folder), readonly=True)
        self._selected, self._has_mail = folder if status == "OK" else None, answer != [b"0"]
        return "" if status == "OK" else f"cannot open the folder: {(answer[-1] or b'').decode(errors='replace')}"


def _arrival(response: bytes) -> float:
    with suppress(KeyError, ValueError, OverflowError):
        return time.mktime(local) if (local := imaplib.Internaldate2tuple(response)) else 0
    return 0


def _bodies(server: imaplib.IMAP4, uids: list[int]) -> dict[int, bytes]:
    answer = server.uid("FETCH", ",".join(map(str, uids)), "(BODY.PEEK[])")
    if answer[0] == "NO":  # some were deleted meanwhile, and the others have come all the same (RFC 2180 section 4.1)
        answer = "OK", server.response("FETCH")[1]
    return {int(uid[1]): body for head, body in _responses(answer) if body and (uid := _UID.search(head))}


def _responses(answer: tuple[str, list[Any]]) -> Iterator[tuple[bytes, bytes]]:
    """Each response's text and its literal. imaplib gives the text that follows a literal as an entry of its own."""
    status, entries = answer
    if status != "OK":
        raise imaplib.IMAP4.error(entries[-1].decode(errors="replace"))
    remaining = iter(entries)
    for entry in remaining:
        if isinstance(entry, tuple):
            yield entry[0] + next(remaining, b""), entry[1]
        elif entry:
            yield entry, b""


def _quote(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
