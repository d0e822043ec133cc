"""Run the daemon until SIGTERM. SIGHUP reloads the settings. An ADDRESS is HOST:PORT, unix:PATH or off."""

import argparse
import logging
import os

from msgspec.structs import replace

from bayesd.cli.dispatch import read_config
from bayesd.config import OFF, Config
from bayesd.log import start_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add(flag: str, setting: str, metavar: str, text: str, kind: type = str) -> None:
        section, key = setting.split(".")
        default = getattr(getattr(Config(), section), key)
        parser.add_argument(
            flag, dest=setting, metavar=metavar, type=kind, help=f"{text} (default: {default})" if default else text
        )

    add("--listen", "proxy.listen", "ADDRESS", "where mail to be filtered comes in")
    add("--protocol", "proxy.protocol", "smtp|lmtp", "what is spoken there")
    add(
        "--relay",
        "proxy.relay",
        "URL",
        "smtp://ADDRESS, lmtp://ADDRESS or maildir:PATH (default, except under systemd: a Maildir in the data folder)",
    )
    add("--feedback-listen", "feedback.listen", "ADDRESS", "where mail to spam@, ham@ and forget@ comes in")
    add("--http", "http.listen", "ADDRESS", "the dashboard, the API and the metrics")
    add("--milter", "milter.listen", "ADDRESS", "the milter protocol")
    add("--spamd", "spamd.listen", "ADDRESS", "SpamAssassin's protocol")
    add("--workers", "server.workers", "N", "processes that scan mail", int)
    add("--cluster", "cluster.url", "URL", "share lessons with other nodes through redis://HOST:PORT")


def run(args: argparse.Namespace, config: Config) -> int:
    from bayesd.daemon.supervisor import run_daemon

    start_log()
    run_daemon(_without_unasked_maildir(config), lambda: _without_unasked_maildir(read_config(args)), args.config)
    return os.EX_OK


def _without_unasked_maildir(config: Config) -> Config:
    """The default Maildir is for trying bayesd out. Under a service it would swallow a mail server's mail."""
    is_service = "STATE_DIRECTORY" in os.environ or "NOTIFY_SOCKET" in os.environ  # see systemd.exec(5)
    if not is_service or config.proxy.relay or config.proxy.listen == OFF:
        return config
    logging.getLogger(__name__).warning(
        'the proxy is off, since proxy.relay names no next hop; set that, or proxy.listen = "off"'
    )
    return replace(config, proxy=replace(config.proxy, listen=OFF))
