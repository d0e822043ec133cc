"""Run the daemon until SIGTERM. SIGHUP reloads the settings. An ADDRESS is HOST:PORT, unix:PATH or off."""

import argparse
import os

from bayesd.cli.dispatch import read_config
from bayesd.config import Config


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
        "smtp://ADDRESS, lmtp://ADDRESS or maildir:PATH (default: a Maildir in the data folder)",
    )
    add("--feedback-listen", "feedback.listen", "ADDRESS", "where mail to spam@, ham@ and forget@ comes in")
    add("--http", "http.listen", "ADDRESS", "the dashboard, the API and the metrics")
    add("--milter", "milter.listen", "ADDRESS", "the milter protocol")
    add("--spamd", "spamd.listen", "ADDRESS", "SpamAssassin's protocol")
    add("--workers", "server.workers", "N", "processes that scan mail", int)
    add("--cluster", "cluster.url", "URL", "share lessons with other nodes through redis://HOST:PORT")


def run(args: argparse.Namespace, config: Config) -> int:
    from bayesd.daemon.supervisor import run_daemon

    run_daemon(config, lambda: read_config(args))
    return os.EX_OK
