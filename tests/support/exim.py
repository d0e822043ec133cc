"""Real Exim with the lines from config/exim. It takes SMTP on its standard input and only queues, so it has no port."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import need_root, program

ROOT = Path(__file__).parents[2]

_CONFIG = """
primary_hostname = mail.example.com
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
keep_environment =
tls_advertise_hosts =
queue_only
acl_smtp_rcpt = accept
acl_smtp_data = check_data
{main}
begin acl
check_data:
{acl}
accept
"""


class Exim:
    """Use it in a `with`. `more_acl` follows the shipped lines of the DATA ACL."""

    def __init__(self, spamd_address, more_acl=""):
        need_root()
        self._program = program("exim", ROOT / ".venv" / "exim")
        shipped = ROOT / "config" / "exim"
        self._main = (shipped / "main.conf").read_text().replace("127.0.0.1 7830", "{} {}".format(*spamd_address))
        self._acl = (shipped / "acl_data.conf").read_text() + more_acl

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="bayesd-exim-"))  # pytest's folders are closed to its user
        self.folder.chmod(0o755)
        (self.folder / "spool").mkdir()
        (self.folder / "spool").chmod(0o777)
        (self.folder / "exim.conf").write_text(_CONFIG.format(folder=self.folder, main=self._main, acl=self._acl))
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)

    def send(self, message, recipients=("inbox@example.com",)):
        """Exim's reply to the message, and the message as queued, with LF line ends, if it was accepted."""
        commands = ["EHLO client.example.org", "MAIL FROM:<office@example.org>"]
        commands += [*(f"RCPT TO:<{each}>" for each in recipients), "DATA", ""]
        talk = "\r\n".join(commands).encode() + message.replace(b"\n.", b"\n..") + b".\r\nQUIT\r\n"
        reply = self._run("-bs", stdin=talk).decode().splitlines()[-2]
        queued = re.match(r"250 OK id=(\S+)", reply)
        return reply, self._run("-Mvc", queued[1]).replace(b"\r\n", b"\n") if queued else None

    def _run(self, *args, stdin=b""):
        command = [self._program, "-C", self.folder / "exim.conf", *args]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout
