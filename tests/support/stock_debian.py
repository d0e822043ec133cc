"""Stock Debian Postfix and Dovecot, taken through `bayesd setup` in the usual places, with the usual ports.

`run_in_a_copy` runs this module in a throwaway copy of the machine, with its own files, network and processes.
"""

import fcntl
import imaplib
import os
import shutil
import smtplib
import socket
import struct
import subprocess
import sys
from pathlib import Path

import trustme

from tests.support.daemon import BAYESD, wait_for
from tests.support.dovecot import Client
from tests.support.mail import samples
from tests.support.programs import need_own_mounts, need_root, program

_ROOT, _MARK = Path(__file__).parents[2], Path("/this-is-a-copy")
_ENTER = f"""
set -e
mount -t tmpfs none "$1" && cd "$1" && mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
mount --rbind /dev root/dev && mount -t proc none root/proc && mount -t tmpfs none root/run
for folder in "$2" "$3" "$4"; do mkdir -p "root$folder" && mount --rbind -o ro "$folder" "root$folder"; done
touch root{_MARK}
exec chroot root sh -c 'cd "$0" && "$1" -m tests.support.stock_debian' "$2" "$5"
"""
_SYSTEMCTL = """#!/bin/sh
# Stands in for systemd: it starts the unit's command as the unit's user.
unit=/etc/systemd/system/bayesd.service
case "$1" in
    enable)
        export STATE_DIRECTORY=/var/lib/bayesd
        cd "$PYTHONPATH"
        setpriv --reuid bayesd --regid bayesd --clear-groups \\
            sh -c "exec $(sed -n 's/^ExecStart=//p' $unit)" >/run/bayesd.log 2>&1 &
        until grep -qs 'ready with' /run/bayesd.log; do kill -0 $! || exit 1; sleep 0.1; done ;;
esac
"""


def run_in_a_copy(scratch):
    need_root(), need_own_mounts(), program("postfix"), program("sievec")
    command = [
        program("unshare"),
        "--mount",
        "--net",
        "--pid",
        "--uts",
        "--fork",
        "--kill-child",
        "sh",
        "-c",
        _ENTER,
        "sh",
    ]
    return subprocess.run(
        [*command, scratch, _ROOT, sys.prefix, sys.base_prefix, sys.executable], timeout=280
    ).returncode


def _install_stock_settings():
    """As Debian's packages leave them for an "Internet Site", with procmail installed."""
    with socket.socket() as sock:
        fcntl.ioctl(sock, 0x8914, struct.pack("16sh22x", b"lo", 1))  # SIOCSIFFLAGS: up
    for folder in (*_ROOT.parents, *Path(sys.prefix).parents, *Path(sys.base_prefix).parents):
        if not folder.stat().st_mode & 0o001:
            folder.chmod(0o755)
    shutil.copy("/usr/share/postfix/master.cf.dist", "/etc/postfix/master.cf")
    Path("/etc/postfix/main.cf").write_text(
        Path("/usr/share/postfix/main.cf.debian").read_text()
        + "myhostname = mail.example.com\nalias_maps = hash:/etc/aliases\nrecipient_delimiter = +\n"
        + 'mydestination = $myhostname, example.com, localhost\nmailbox_command = procmail -a "$EXTENSION"\n'
    )
    certificate = trustme.CA().issue_cert("mail.example.com")
    shutil.rmtree("/etc/dovecot/conf.d")
    shutil.copytree("/usr/share/dovecot/conf.d", "/etc/dovecot/conf.d")
    shutil.copy("/usr/share/dovecot/dovecot.conf", "/etc/dovecot")
    for name in ("dovecot.pem", "dovecot.key"):  # links to a certificate that the machine may not have
        (file := Path("/etc/dovecot/private", name)).unlink(missing_ok=True)
        certificate.private_key_and_cert_chain_pem.write_to_path(file)
    _shell("chgrp dovecot /etc/dovecot && chmod o= /etc/dovecot")  # as many guides advise
    Path("/run/systemd/system").mkdir(parents=True)
    Path("/usr/local/sbin/systemctl").write_text(_SYSTEMCTL)
    Path("/usr/local/sbin/systemctl").chmod(0o755)
    os.environ |= {"PATH": "/usr/local/sbin:/usr/sbin:/usr/bin", "PYTHONPATH": str(_ROOT)}
    _shell("useradd -m inbox && echo inbox:secret | chpasswd && newaliases && postfix start && dovecot")


def _shell(command):
    subprocess.run(command, shell=True, check=True)


def _bayesd(*words):
    done = subprocess.run([*BAYESD, *words], capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return done.stdout


def _settings():
    folders = map(Path, ("/etc/postfix", "/etc/dovecot", "/etc/bayesd", "/etc/systemd/system"))
    paths = [path for folder in folders for path in (folder, *folder.rglob("*")) if path.exists()]
    return {path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.owner()) for path in paths}


def _send(raw, recipient):
    with smtplib.SMTP("127.0.0.1", 25, "client.example.org", 60) as client:
        client.sendmail("office@example.org", [recipient], raw)


def _log_in():
    client = Client("127.0.0.1", imaplib.IMAP4_PORT, timeout=60)
    client.login("inbox", "secret")
    return client


def _arrives(raw, folder):
    def is_there():
        with _log_in() as client:
            return any(each.endswith(raw[-200:]) for each in client.messages(folder))

    wait_for(is_there)


def _scenario():
    _install_stock_settings()
    (spam,), (ham, later) = samples("spam", 1, seed=1), samples("ham", 2, seed=1)
    with _log_in() as client:
        for label, folder in (("spam", "Junk"), ("ham", "Archive")):
            for raw in samples(label, 150):
                client.upload(folder, raw, r"(\Seen)")
    before = _settings()
    assert "through bayesd to Dovecot" in _bayesd("setup", "--dry-run")
    assert _settings() == before

    assert "a move in Dovecot reaches the daemon's ledger" in _bayesd("setup", "--yes")
    _bayesd("learn", "mailboxes")
    assert Path("/var/lib/bayesd/ledger.mdb").owner() == "bayesd"
    _send(spam, "inbox@example.com")
    _arrives(spam, "Junk")
    _send(ham, "inbox+lists@mail.example.com")
    _arrives(ham, "INBOX")
    with _log_in() as client:
        client.move_all("INBOX", "Junk")
    wait_for(lambda: "feedback=spam route=imap user='inbox' outcome=learned" in Path("/run/bayesd.log").read_text())
    _send(ham.replace(b"Message-ID: <", b"Message-ID: <again"), "root@example.com")
    wait_for(lambda: any(b"<again" in file.read_bytes() for file in Path("/var/mail").iterdir() if file.is_file()))

    attached = _settings()
    again = _bayesd("setup", "--yes")
    assert "There is nothing to change" in again
    assert "users report under the names that their mail is scanned for" in again
    assert _settings() == attached
    _bayesd("setup", "--undo", "--yes")
    assert _settings() == before
    _send(later, "inbox@example.com")
    _arrives(later, "INBOX")


if __name__ == "__main__":
    assert _MARK.exists(), "this rewrites /etc, so it runs only in a copy of the machine"
    _scenario()
