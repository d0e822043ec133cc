"""How we check the certificate of a server that we connect to."""

import ssl


def client_context(ca_file: str = "") -> ssl.SSLContext:
    """The chain and the host name are verified, against this file or else the system's authorities.

    From 3.13 on, Python also demands extensions that a private authority made with plain `openssl req -x509` lacks.
    Postfix and Dovecot accept those, so we do too.
    """
    context = ssl.create_default_context(cafile=ca_file or None)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
