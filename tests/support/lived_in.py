"""A site whose Postfix and Dovecot already do other things: DKIM and DMARC milters, a smarthost that wants TLS from
the first byte, a bound source address, and rspamd's Sieve scripts. All of it, DNS included, is on loopback.
"""

import base64
import os
import smtplib
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import dkim
import trustme
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from tests.support.daemon import free_port
from tests.support.dovecot import PASSWORD
from tests.support.next_hop import NextHop
from tests.support.programs import need_own_mounts, program
from tests.support.server import Server

OUTSIDE, BOUND = "127.0.0.9", "127.0.0.2"
NETWORKS = 'server.networks = ["127.0.0.1/32"]\n'
"""With this setting, bayesd treats the other loopback addresses as it would public ones."""

_KEY = rsa.generate_private_key(65537, 2048)
_PRIVATE = _KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
_PUBLIC = b"v=DKIM1; p=" + base64.b64encode(
    _KEY.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
)
_RECORDS = {b"_domainkey": _PUBLIC, b"_dmarc": b"v=DMARC1; p=none"}

_MAIN = """
smtpd_milters = inet:127.0.0.1:{dkim}, inet:127.0.0.1:{dmarc}
milter_default_action = accept
relayhost = [127.0.0.1]:{smarthost}
smtp_tls_wrappermode = yes
smtp_tls_security_level = encrypt
smtp_tls_policy_maps = static:encrypt
smtp_fallback_relay = [127.0.0.1]:{smarthost}
smtp_header_checks = regexp:{{ {{/^X-Mailer:/ IGNORE}} }}
smtp_bind_address = {bound}
lmtp_bind_address = {bound}
smtpd_restriction_classes = closed
closed = reject
smtpd_sender_restrictions = check_sender_access inline:{{ example.net=closed }}
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{auth}
smtpd_tls_chain_files = {certificate}
virtual_mailbox_domains = example.com
"""
_RSPAMD = """
service auth {{
  inet_listener {{
    port = {auth}
  }}
}}
mail_plugins = quota
protocol lmtp {{
  mail_plugins = $mail_plugins sieve
}}
protocol imap {{
  mail_plugins = $mail_plugins imap_quota imap_sieve
}}
plugin {{
  sieve_before = {folder}/file-junk.sieve
  sieve_plugins = sieve_imapsieve sieve_extprograms
  sieve_global_extensions = +vnd.dovecot.pipe +vnd.dovecot.environment
  sieve_pipe_bin_dir = {folder}
  imapsieve_mailbox1_name = Junk
  imapsieve_mailbox1_causes = COPY
  imapsieve_mailbox1_before = file:{folder}/learn-spam.sieve
  imapsieve_mailbox2_name = *
  imapsieve_mailbox2_from = Junk
  imapsieve_mailbox2_causes = COPY
  imapsieve_mailbox2_before = file:{folder}/learn-ham.sieve
}}
"""


def signed(raw, domain=b"example.org"):
    return dkim.sign(raw, b"test", domain, _PRIVATE, canonicalize=(b"simple", b"simple")) + raw


def verifies(raw):
    return dkim.verify(raw, dnsfunc=lambda *_, **__: _PUBLIC)


def send_from_outside(port, raw, recipients, sender="office@example.org"):
    with smtplib.SMTP("127.0.0.1", port, "client.example.org", 60, (OUTSIDE, 0)) as client:
        assert client.sendmail(sender, list(recipients), raw) == {}


def submit(port, dovecot, user, raw, recipients, sender=None):
    """Send as a user who has logged in."""
    with smtplib.SMTP("127.0.0.1", port, "client.example.com", 60, (OUTSIDE, 0)) as client:
        client.starttls(context=ssl.create_default_context(cafile=dovecot.ca_file))
        client.ehlo()
        assert client.docmd("AUTH PLAIN", base64.b64encode(f"\0{user}\0{PASSWORD}".encode()).decode())[0] == 235
        assert client.sendmail(sender or user, list(recipients), raw) == {}


@contextmanager
def lived_in():
    """Starts what stands around Postfix and Dovecot, and gives their lines.

    `learned()` lists the calls that rspamd's Sieve scripts have made.
    """
    with ExitStack() as stack:
        nameserver = stack.enter_context(_name_server())
        signer, checker = (stack.enter_context(kind(nameserver)) for kind in (_OpenDkim, _OpenDmarc))
        folder, auth = signer.folder, free_port()
        certificate = folder / "smarthost.pem"
        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
        smarthost = stack.enter_context(_Smarthost(certificate))
        _write_rspamds_scripts(folder)
        ports = {"dkim": signer.port, "dmarc": checker.port, "smarthost": smarthost.address[1], "auth": auth}
        yield SimpleNamespace(
            main=lambda dovecot: _MAIN.format(**ports, bound=BOUND, certificate=dovecot.folder / "server.pem"),
            dovecot=_RSPAMD.format(folder=folder / "sieve", auth=auth),
            smarthost=smarthost,
            learned=lambda: (folder / "sieve" / "calls").read_text().split(),
        )


def _write_rspamds_scripts(parent):
    (folder := parent / "sieve").mkdir()
    files = {
        "file-junk.sieve": 'require "fileinto"; if header :is "X-Spam" "Yes" { fileinto "Junk"; stop; }',
        "learn-spam.sieve": 'require ["vnd.dovecot.pipe", "copy"]; pipe :copy "rspamc" ["learn_spam"];',
        "learn-ham.sieve": 'require ["vnd.dovecot.pipe", "copy"]; pipe :copy "rspamc" ["learn_ham"];',
        "rspamc": f'#!/bin/sh\ncat >/dev/null; echo "$1" >>{folder}/calls\n',
        "calls": "",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    subprocess.run(["chown", "-R", "nobody", folder], check=True)  # so that Dovecot can keep the compiled scripts


class _Smarthost(NextHop):
    def __init__(self, certificate):
        super().__init__()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)


@contextmanager
def _name_server():
    """Gives its address. Every domain has the one DKIM key and a DMARC policy, and no other name exists."""
    address = "127.53.{}.{}".format(*os.urandom(2))  # a resolver cannot be told of another port than 53
    with socketserver.UDPServer((address, 53), _answer_query) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()


def _answer_query(request, client, _server):
    query, sock = request
    question = query[12 : query.index(b"\0", 12) + 5]
    text = next((text for label, text in _RECORDS.items() if label in question), b"")
    data = b"".join(bytes([len(piece)]) + piece for piece in (text[:255], text[255:]) if piece)
    answer = struct.pack(">HHHIH", 0xC00C, 16, 1, 60, len(data)) + data if text else b""
    header = query[:2] + struct.pack(">5H", 0x8580 if text else 0x8583, 1, bool(text), 0, 0)
    sock.sendto(header + question + answer, client)


class _Milter(Server):
    """It runs in a mount namespace in which resolv.conf names only our name server."""

    def __init__(self, nameserver):
        self.port, self._nameserver = free_port(), nameserver

    def prepare(self):
        need_own_mounts()
        (self.folder / "resolv.conf").write_text(f"nameserver {self._nameserver}\n")
        (self.folder / "conf").write_text(f"Socket inet:{self.port}@127.0.0.1\nSyslog false\n{self.settings()}")
        script = 'mount --bind "$1/resolv.conf" /etc/resolv.conf && exec "$0" -f "$2" "$1/conf"'
        return [program("unshare"), "--mount", "sh", "-c", script, self.program, self.folder, self.CONFIG_FLAG]

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()  # libmilter takes five seconds to notice SIGTERM


class _OpenDkim(_Milter):
    """As by default, it signs our domain's mail if it comes from 127.0.0.1 or a login, and verifies the rest."""

    PROGRAM, CONFIG_FLAG = "opendkim", "-x"

    def settings(self):
        (self.folder / "key").write_bytes(_PRIVATE)
        signing = f"Domain example.com\nSelector site\nKeyFile {self.folder}/key\nRequireSafeKeys false\n"
        return f"{signing}Nameservers {self._nameserver}\n"


class _OpenDmarc(_Milter):
    PROGRAM, CONFIG_FLAG = "opendmarc", "-c"

    def settings(self):
        return "IgnoreAuthenticatedClients true\n"
