"""Reading an account through this host's Dovecot, whatever its storage format, with no password.

`doveadm exec imap` starts Dovecot's own IMAP server on a pipe, already logged in as the account.
"""

import imaplib
import os
import pwd
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bayesd.config import Config
from bayesd.errors import TemporaryError
from bayesd.mail.accounts import Folder
from bayesd.protocols.doveadm import Doveadm
from bayesd.protocols.imap import Session


def dovecot_accounts(config: Config) -> list[str]:
    """Without the system's own accounts, such as nobody, which a userdb of Unix users lists too."""
    dovecot = Doveadm(config.dovecot)
    homeless = {each.pw_name for each in pwd.getpwall() if not _is_home(each.pw_dir)}
    return [name for name in dovecot.accounts() if name not in homeless or _is_home(dovecot.home(name))]


def _is_home(path: str) -> bool:
    return path != "/" and os.path.isdir(path)  # noqa: PTH112 - Path.is_dir may raise


@contextmanager
def dovecot_folders(account: str, config: Config) -> Iterator[list[Folder]]:
    command = [*Doveadm(config.dovecot).command, "exec", "imap", "-u", account]
    with tempfile.NamedTemporaryFile() as log:
        try:
            server = imaplib.IMAP4_stream(f"exec {shlex.join(command)} 2>{shlex.quote(log.name)}")
        except (OSError, imaplib.IMAP4.error) as error:
            cause = " ".join(log.read(500).decode(errors="replace").split()) or error
            raise TemporaryError(f"Dovecot cannot open the account: {cause}") from None
        try:
            yield Session(server, "Dovecot", config.limits.message_size, f"{account}/").folders(config.folders)
        finally:
            # To close the pipe would not end the server: the processes that read mail may have inherited it.
            with suppress(OSError, imaplib.IMAP4.error):
                server.logout()
