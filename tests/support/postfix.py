"""A private Postfix on loopback. It needs root, uses no DNS, and has no route but those that a test gives it."""

import os
import re
import shutil
import signal
import smtplib
import subprocess
from pathlib import Path

from tests.support.daemon import free_port, wait_for
from tests.support.programs import program
from tests.support.server import Server

SHIPPED = Path(__file__).parents[2] / "config" / "postfix"
_QUEUES = ("incoming", "active", "deferred", "hold")
_FOLDERS = (*_QUEUES, "bounce", "corrupt", "defer", "flush", "maildrop", "private", "public", "saved", "trace")

_MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mail.example.com
mydestination =
mynetworks = 127.0.0.1/32
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
alias_maps =
alias_database =
local_header_rewrite_clients =
default_transport = {transport}
relay_transport = {transport}
local_transport = {transport}
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
in_flow_delay = 0
"""
_MASTER = """
127.0.0.1:{port} inet n - n - - smtpd
{smtpd_options}
pickup   unix n - n 60 1 pickup
cleanup  unix n - n - 0 cleanup
qmgr     unix n - n 300 1 qmgr
tlsmgr   unix - - n 1000? 1 tlsmgr
rewrite  unix - - n - - trivial-rewrite
bounce   unix - - n - 0 bounce
defer    unix - - n - 0 bounce
trace    unix - - n - 0 bounce
flush    unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
smtp     unix - - n - - smtp
lmtp     unix - - n - - lmtp
showq    unix n - n - - showq
error    unix - - n - - error
retry    unix - - n - - error
discard  unix - - n - - discard
anvil    unix - - n - 1 anvil
scache   unix - - n - 1 scache
postlog  unix-dgram n - n - 1 postlogd
"""


def shipped(recipes, ports):
    """The `main` and `master` arguments for folders of config/postfix, with ports moved: {10025: 41234}.

    The services `smtp` and `submission` count as ports 25 and 587, and move to loopback.
    """
    lines = {}
    for name in ("main", "master"):
        files = (SHIPPED / recipe / f"{name}.cf" for recipe in recipes.split())
        text = "".join(file.read_text() for file in files if file.exists())
        for service, port in (("smtp", 25), ("submission", 587)):
            text = re.sub(rf"(?m)^{service}(?= +inet)", f"127.0.0.1:{port}", text)
        lines[name] = re.sub(r"(127\.0\.0\.1\]?:)(\d+)", lambda found: f"{found[1]}{ports[int(found[2])]}", text)
    return lines


class Postfix(Server):
    """It takes any mail at `address`.

    `main` and `master` are further lines of main.cf and master.cf, and `smtpd_options` are `name=value` settings
    of the listener at `address` alone. Mail that `main` routes nowhere else goes by SMTP to the loopback port
    `relay_port`, or stays in the queue if there is none.
    """

    PROGRAM, STARTED = "postfix", "daemon started"

    def __init__(self, main="", master="", relay_port=None, smtpd_options=()):
        self.address = ("127.0.0.1", free_port())
        self._main, self._master, self._smtpd_options = main, master, smtpd_options
        self._transport = f"smtp:[127.0.0.1]:{relay_port}" if relay_port else "retry:no route in this test"
        if not relay_port:  # or Postfix would not even accept mail for which it has no route
            self._main = "smtpd_reject_unlisted_recipient = no\n" + main

    def prepare(self):
        (self.folder / "queue" / "pid").mkdir(parents=True)
        for path in [self.folder / "data", *(self.folder / "queue" / name for name in _FOLDERS)]:
            path.mkdir(mode=0o700)
            shutil.chown(path, "postfix")
        options = "\n".join(f"  -o {{ {option} }}" for option in self._smtpd_options)
        self._write("main.cf", _MAIN.format(folder=self.folder, transport=self._transport) + self._main)
        self._write("master.cf", _MASTER.format(port=self.address[1], smtpd_options=options) + self._master)
        return [Path(self.setting("daemon_directory")) / "master", "-c", self.folder]

    def setting(self, name):
        command = [program("postconf"), "-c", self.folder, "-h", name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def send(self, message, sender="office@example.org", recipients=("inbox@example.com",), **options):
        """Hand over a message, and return the recipients that were refused."""
        with smtplib.SMTP(*self.address, local_hostname="client.example.org", timeout=60) as client:
            return client.sendmail(sender, list(recipients), message, **options)

    def configure(self, *arguments):
        """Change the settings with postconf, and put them in force."""
        subprocess.run([program("postconf"), "-c", self.folder, *arguments], check=True)
        for name in ("main.cf", "master.cf"):
            os.utime(self.folder / name, (0, 0))
        reloads = self.log.count("reload --")
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.count("reload --") > reloads)

    def queued(self):
        """How many messages are in the queue."""
        return sum(len(files) for name in _QUEUES for _, _, files in os.walk(self.folder / "queue" / name))

    def flush(self):
        """Try deferred mail again now."""
        subprocess.run([program("postqueue"), "-c", self.folder, "-f"], check=True)

    def _write(self, name, text):
        file = self.folder / name
        file.write_text(text + "\n")
        os.utime(file, (0, 0))  # Postfix waits for a file that has only just changed to cool down
