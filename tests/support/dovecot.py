"""A private Dovecot on loopback. It needs root. Every name is an account, and all have one password."""

import imaplib
import shutil
import signal
import subprocess
from functools import reduce
from pathlib import Path

import trustme

from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.debian import debian, inside
from tests.support.programs import program
from tests.support.server import Server

SHIPPED = Path(__file__).parents[2] / "config" / "dovecot"
PASSWORD = "open-sésame"

_ONLY_2_3 = """
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/mail/%u allow_all_users=yes
}}
"""
_ONLY_2_4 = """dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = {folder}/server.pem
ssl_server_key_file = {folder}/server.pem
mail_driver = maildir
mail_path = ~/Maildir
passdb static {{
  password = {password}
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = nobody
    gid = nogroup
    home = {folder}/mail/%{{user}}
  }}
}}
"""
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
hostname = mail.example.com
protocols = imap lmtp
auth_failure_delay = 0
mail_fsync = never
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

    With `recipe`, config/dovecot is installed, and reports go to the spool of the store in `data`. The account
    `daemon` stands in for `bayesd`: it is neither root nor the owner of the mail. With `accounts`, only those exist,
    and Dovecot can list them.
    """

    PROGRAM, STARTED = "dovecot", "starting up"
    BASE = _ONLY_2_3 + _CONFIG
    WITH_RECIPE = "!include bayesd/dovecot-2.3-defaults.conf\n{}\n!include bayesd/dovecot-2.3.conf\n"

    def __init__(self, settings="", recipe=False, accounts=()):
        self.imap, self.imaps, self.lmtp = free_port(), free_port(), free_port()
        self._settings, self._recipe, self._accounts = settings, recipe, accounts

    def prepare(self):
        (self.folder / "mail").mkdir()
        shutil.chown(self.folder / "mail", "nobody")
        authority, self.ca_file = trustme.CA(), self.folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        base = self.BASE.format(folder=self.folder, password=PASSWORD, imap=self.imap, imaps=self.imaps, lmtp=self.lmtp)
        if self._accounts:
            (self.folder / "accounts").write_text("".join(f"{name}:::::::\n" for name in self._accounts))
            listed = f"driver = passwd-file\n  args = {self.folder}/accounts\n  default_fields = uid"
            base = base.replace("driver = static\n  args = uid", listed).replace(" allow_all_users=yes", "")
        self.config.write_text(base + self._settings)
        if self._recipe:
            self._install()
        return self.command("dovecot", "-F")

    def command(self, name, *arguments):
        return [program(name), "-c", self.config, *arguments]

    @property
    def config(self):
        return self.folder / "dovecot.conf"

    @property
    def data(self):
        return self.folder / "data"

    def daemon(self, folder, *flags, settings=""):
        """A daemon on the store that the recipe reports to."""
        daemon = Daemon(folder, *flags, settings=settings)
        daemon.data = self.data
        return daemon

    def wait_for_spool(self):
        wait_for(lambda: not any(self.data.glob("spool/*.report")))

    def reload(self):
        reloads = self.log.count("SIGHUP received")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.count("SIGHUP received") > reloads)

    def maildir(self, user):
        return self.folder / "mail" / user / "Maildir"

    def log_in(self, user):
        client = Client("127.0.0.1", self.imap, timeout=60)
        client.authenticate("PLAIN", lambda _: f"\0{user}\0{PASSWORD}".encode())
        return client

    def _install(self):
        """As docs/recipes.md says."""
        self.data.mkdir(mode=0o700)
        shutil.chown(self.data, "daemon")
        installed = shutil.copytree(SHIPPED, self.folder / "bayesd")
        places = {"/etc/dovecot": self.folder, "/var/lib/bayesd": self.data, "user = bayesd": "user = daemon"}
        for file in installed.glob("*.conf"):
            file.write_text(reduce(lambda text, old: text.replace(old, str(places[old])), places, file.read_text()))
        self.config.write_text(self.WITH_RECIPE.format(self.config.read_text()))
        subprocess.run(self.command("sievec", installed), check=True)


class Dovecot24(Dovecot):
    """That of Debian 13. It takes no `accounts`."""

    BASE, WITH_RECIPE = _ONLY_2_4 + _CONFIG, "{}\n!include bayesd/dovecot-2.4.conf\n"

    def command(self, name, *arguments):
        return inside(debian("trixie"), name, "-c", self.config, *arguments, shared=self.folder)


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
