import ssl
import subprocess

import pytest
import trustme

from bayesd.errors import ConfigError
from tests.support.daemon import wait_for
from tests.support.mail import message
from tests.support.next_hop import NextHop
from tests.support.programs import program
from tests.support.smtp import INBOX, Running, relaying, unstamped

AUTHORITY = trustme.CA()
LARGE = message(body="words\n" * 400_000)


@pytest.fixture
def offering(tmp_path):
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return {"proxy__tls_certificate": str(tmp_path / "server.pem")}


@pytest.fixture
def demanding(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"proxy__relay_starttls": True, "proxy__relay_ca_file": str(tmp_path / "ca.pem")}


def hop_context(authority=AUTHORITY, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


def test_both_sides_are_encrypted_and_what_came_in_the_clear_is_forgotten(offering, demanding):
    with relaying(NextHop(tls_context=hop_context()), **offering, **demanding) as (hop, _, client):
        assert "STARTTLS" in client.extensions
        assert client.say("STARTTLS\r\nNOOP").startswith("220")
        context = ssl.create_default_context()
        AUTHORITY.configure_trust(context)
        client.attach(context.wrap_socket(client.sock, server_hostname="127.0.0.1"))
        assert client.say("MAIL FROM:<>").startswith("503")
        assert "STARTTLS" not in client.hello()
        assert client.codes(LARGE) + client.codes(message()) == [250, 250]
        assert client.say("QUIT").startswith("221")
        assert [unstamped(each) for each in hop.mailbox(INBOX)] == [LARGE, message()]
        assert hop.commands.count(b"STARTTLS") == 1


@pytest.mark.parametrize("answer", [b"this is no handshake\r\n", b""])
def test_a_failed_handshake_frees_the_connection(offering, answer):
    with Running(limits__idle_seconds=1, **offering) as running, running.client() as client:
        client.say("STARTTLS")
        client.sock.sendall(answer)
        wait_for(lambda: not running.listener.connections)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tls_context": hop_context(trustme.CA())},
        {"tls_context": hop_context(name="other.example.com")},
        {"tls_context": hop_context(), "script": {"STARTTLS": "454 not now"}},
        {"tls_context": hop_context(), "script": {"STARTTLS": "220 go on\r\n250 injected"}},
    ],
)
def test_mail_waits_rather_than_go_unprotected(demanding, options):
    with relaying(NextHop(**options), **demanding) as (hop, _, client):
        assert client.codes(message()) == [451]
        assert not any(command.startswith(b"MAIL") for command in hop.commands)


@pytest.mark.parametrize("setting", ["tls_certificate", "tls_key", "relay_ca_file"])
def test_a_missing_file_is_named(tmp_path, setting):
    settings = {"proxy__relay": "smtp://127.0.0.1:1", "proxy__relay_starttls": True}
    with pytest.raises(ConfigError, match=f"{setting}.*absent"):
        Running(**settings, **{f"proxy__{setting}": str(tmp_path / "absent")}).__enter__()


def test_a_plain_private_authority_is_trusted_under_the_strict_defaults_of_newer_pythons(tmp_path, monkeypatch):
    def openssl(words):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subprocess.run([program("openssl"), "req", "-x509", *key, *words.split()], cwd=tmp_path, check=True)

    def strict_context(*args, create=ssl.create_default_context, **options):
        context = create(*args, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    openssl("-subj /CN=Authority -keyout ca.key -out ca.pem")
    openssl("-subj /CN=hop -addext subjectAltName=IP:127.0.0.1 -CA ca.pem -CAkey ca.key -keyout hop.key -out hop.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "hop.pem", tmp_path / "hop.key")
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    settings = {"proxy__relay_starttls": True, "proxy__relay_ca_file": str(tmp_path / "ca.pem")}
    with relaying(NextHop(tls_context=context), **settings) as (_, _, client):
        assert client.codes(message()) == [250]
