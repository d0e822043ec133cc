"""Reading a whole IMAP account (RFC 3501). EXAMINE and BODY.PEEK leave it as it was, unread marks included."""

import getpass
import imaplib
import os
import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from bayesd.chunks import chunked
from bayesd.config import Folders
from bayesd.errors import InputError, TemporaryError
from bayesd.mail.folders import decode_name, judge_folder
from bayesd.mail.mailboxes import Folder, Item, too_large
from bayesd.verdict import Label

PASSWORD_VARIABLE = "BAYESD_IMAP_PASSWORD"
_TIMEOUT_SECONDS = 120
_FETCHED_TOGETHER = 200

_LISTED = re.compile(r'\((?P<flags>[^)]*)\) (?:NIL|"\\?.") (?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<atom>\S+))', re.I)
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
    with _faults_named(account):
        server = _connect(account)

    def items(folder: str) -> Iterator[Item]:
        with _faults_named(account):
            yield from _in_folder(server, folder, max_size)

    try:
        with _faults_named(account):
            _log_in(server, account, password)
            labelled = _labelled_folders(server, settings)
        yield [(label, items(folder)) for label, folder in labelled]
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
def _faults_named(account: Account) -> Iterator[None]:
    place = f"{account.host}:{account.port}"
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        advice = "for a private authority, name its certificate in SSL_CERT_FILE"
        raise InputError(f"the certificate of {place} is not trusted ({error.verify_message}); {advice}") from None
    except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
        raise TemporaryError(f"cannot read mail from {place}: {error}") from None


def _connect(account: Account) -> imaplib.IMAP4:
    if account.starts_with_tls:
        context = ssl.create_default_context()  # imaplib's own default verifies nothing
        return imaplib.IMAP4_SSL(account.host, account.port, ssl_context=context, timeout=_TIMEOUT_SECONDS)
    return imaplib.IMAP4(account.host, account.port, timeout=_TIMEOUT_SECONDS)


def _log_in(server: imaplib.IMAP4, account: Account, password: str) -> None:
    if not (account.starts_with_tls or _is_loopback(server.sock.getpeername()[0])):
        if "STARTTLS" not in server.capabilities:
            raise InputError(f"{account.host} offers no STARTTLS, so the password was not sent; try imaps://")
        server.starttls(ssl.create_default_context())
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


def _labelled_folders(server: imaplib.IMAP4, settings: Folders) -> list[tuple[Label, str]]:
    folders = {}
    for head, literal in _responses(server.list()):
        if found := _LISTED.match(head.decode(errors="replace")):
            name = literal.decode(errors="replace") or found["atom"] or re.sub(r"\\(.)", r"\1", found["quoted"])
            folders[name] = found["flags"].lower().split()
    # A folder that the server marks as Junk or Trash takes its subfolders with it.
    junk, trash = ([name for name in folders if flag in folders[name]] for flag in ("\\junk", "\\trash"))
    settings = Folders((*settings.junk, *junk), (*settings.trash, *trash))
    return [
        (label, name)
        for name, flags in sorted(folders.items(), reverse=True)
        if {"\\noselect", "\\nonexistent"}.isdisjoint(flags) and (label := judge_folder(name, settings, flags))
    ]


def _in_folder(server: imaplib.IMAP4, folder: str, max_size: int) -> Iterator[Item]:
    name = decode_name(folder)
    status, answer = server.select(_quote(folder), readonly=True)
    if status != "OK":
        yield Item(name, max_size, fault=f"cannot open the folder: {(answer[-1] or b'').decode(errors='replace')}")
        return
    sizes = _sizes(server) if answer != [b"0"] else {}
    for uid in [uid for uid, size in sizes.items() if size > max_size]:
        del sizes[uid]
        yield Item(f"{name}:{uid}", max_size, fault=too_large(max_size))
    for uids in chunked(sizes, _FETCHED_TOGETHER, sizes.__getitem__):
        bodies = _bodies(server, uids)
        for uid in uids:
            fault = "" if uid in bodies else "the server did not hand it over; it may just have been moved"
            yield Item(f"{name}:{uid}", max_size, data=bodies.get(uid, b""), fault=fault)


def _bodies(server: imaplib.IMAP4, uids: list[int]) -> dict[int, bytes]:
    answer = server.uid("FETCH", ",".join(map(str, uids)), "(BODY.PEEK[])")
    if answer[0] == "NO":  # some were deleted meanwhile, and the others have come all the same (RFC 2180 section 4.1)
        answer = "OK", server.response("FETCH")[1]
    return {int(uid[1]): body for head, body in _responses(answer) if body and (uid := _UID.search(head))}


def _sizes(server: imaplib.IMAP4) -> dict[int, int]:
    """The size of each message that is not flagged as deleted, by UID."""
    sizes = {}
    for head, _ in _responses(server.uid("FETCH", "1:*", "(RFC822.SIZE FLAGS)")):
        uid, size = _UID.search(head), _SIZE.search(head)
        if uid and size and b"\\deleted" not in head.lower():
            sizes[int(uid[1])] = int(size[1])
    return sizes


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
