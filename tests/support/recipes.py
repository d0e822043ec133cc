"""A lived-in site with one of the Postfix recipes, the Dovecot recipe and a trained daemon."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.daemon import free_port
from tests.support.dovecot import Dovecot
from tests.support.lived_in import NETWORKS
from tests.support.mail import train
from tests.support.postfix import Postfix, shipped


@contextmanager
def site(around, folder, recipe, settings="", teach=train):
    ports = {port: free_port() for port in (25, 587, 10025, 10026, 10027, 10028)}
    local = {port: f"127.0.0.1:{moved}" for port, moved in ports.items()}
    with Dovecot(around.dovecot.replace(".pipe", ".pipe +vnd.dovecot.filter"), recipe=True) as dovecot:
        teach(dovecot.data)
        lines = shipped("feedback" if recipe == "milter" else f"{recipe} feedback", ports)
        mailboxes = f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp}\n" if recipe != "lmtp" else ""
        lines["main"] = around.main(dovecot) + mailboxes + lines["main"]
        if recipe in ("lmtp", "milter"):
            lines["master"] += f"{local[25]} inet n - n - - smtpd\n"
        flags = ["--listen", local[10025], "--feedback-listen", local[10027], "--milter", local[10028]]
        if recipe == "lmtp":
            flags += ["--protocol", "lmtp", "--relay", f"lmtp://127.0.0.1:{dovecot.lmtp}"]
        elif recipe != "milter":
            flags += ["--relay", f"smtp://{local[10026]}"]
        with (
            Postfix(**lines, relay_port=around.smarthost.address[1]) as postfix,
            dovecot.daemon(folder, *flags, settings=NETWORKS + settings) as daemon,
        ):
            if recipe == "milter":
                add_milter(postfix, local[10028])
            yield SimpleNamespace(ports=ports, postfix=postfix, dovecot=dovecot, daemon=daemon)


def add_milter(postfix, address):
    """By the command in the docs."""
    (command,) = re.findall("(?m)^postconf -e (.*)", (Path(__file__).parents[2] / "docs" / "recipes.md").read_text())
    command = f"printf %s {command}".replace("postconf", f"/usr/sbin/postconf -c {postfix.folder}")
    setting = subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout
    postfix.configure("-e", setting.replace("127.0.0.1:10028", address))


def add_outgoing_milter(it):
    outgoing = shipped("outgoing", it.ports)
    it.postfix.configure("-e", outgoing["main"].splitlines()[-1])
    milters = it.postfix.setting("smtpd_milters").replace(" ", "")
    it.postfix.configure("-P", f"127.0.0.1:{it.ports[587]}/inet/smtpd_milters={milters},$bayesd_outgoing_milter")
