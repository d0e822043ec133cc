"""A private Dovecot 2.3 on loopback. It needs root. Every name is an account, and all have one password."""

import imaplib
import shutil
import subprocess
from pathlib import Path

import trustme

from tests.support.daemon import free_port
from tests.support.programs import program
from tests.support.server import Server

SHIPPED = Path(__file__).parents[2] / "config" / "dovecot"
PASSWORD = "open-sésame"

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
hostname = mail.example.com
protocols = imap lmtp
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/mail/%u allow_all_users=yes
}}
namespace inbox {{
  inbox = yes
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp}
  }}
}}
"""


class Dovecot(Server):
    """`settings` are further lines of dovecot.conf.

    With `bayesd`, a pair of the API's URL and the token's path, the recipe of config/dovecot is installed.
    """

    PROGRAM, STARTED = "dovecot", "starting up"

    def __init__(self, settings="", bayesd=None):
        self.imap, self.imaps, self.lmtp = free_port(), free_port(), free_port()
        self._settings, self._bayesd = settings, bayesd

    def prepare(self):
        (self.folder / "mail").mkdir()
        shutil.chown(self.folder / "mail", "nobody")
        authority, self.ca_file = trustme.CA(), self.folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        config = self.folder / "dovecot.conf"
        base = _CONFIG.format(folder=self.folder, password=PASSWORD, imap=self.imap, imaps=self.imaps, lmtp=self.lmtp)
        config.write_text(base + self._settings + (self._install(*self._bayesd) if self._bayesd else ""))
        if self._bayesd:
            subprocess.run([program("sievec"), "-c", config, self.folder / "bayesd"], check=True)
        return [self.program, "-F", "-c", config]

    def maildir(self, user):
        return self.folder / "mail" / user / "Maildir"

    def log_in(self, user):
        client = Client("127.0.0.1", self.imap, timeout=60)
        client.authenticate("PLAIN", lambda _: f"\0{user}\0{PASSWORD}".encode())
        return client

    def _install(self, url, token_file):
        shutil.copytree(SHIPPED, self.folder / "bayesd")
        recipe = (SHIPPED / "dovecot-2.3.conf").read_text()
        token = shutil.copy2(token_file, self.folder / "token")
        shutil.chown(token, "daemon")  # stands in for the user bayesd: neither root nor the owner of the mail
        places = {
            "/etc/dovecot": self.folder,
            "http://127.0.0.1:8825": url,
            "/var/lib/bayesd/token": token,
            "user = bayesd": "user = daemon",
        }
        for shipped, here in places.items():
            assert shipped in recipe
            recipe = recipe.replace(shipped, str(here))
        return recipe


class Client(imaplib.IMAP4):
    """What a user does in a mail client. Folders are named as on the wire, and are made when they are needed."""

    def upload(self, folder, message, flags=None):
        self.create(_quoted(folder))
        assert self.append(_quoted(folder), flags, None, message)[0] == "OK"

    def move_all(self, source, target):
        self.create(_quoted(target))
        self.select(_quoted(source))
        assert self.uid("MOVE", "1:*", _quoted(target))[0] == "OK"

    def messages(self, folder):
        if self.select(_quoted(folder))[1] == [b"0"]:
            return []
        return [entry[1] for entry in self.fetch("1:*", "(BODY.PEEK[])")[1] if isinstance(entry, tuple)]


def _quoted(name):
    return '"' + name.replace('"', '\\"') + '"'
