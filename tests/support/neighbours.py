"""A private rspamd and SpamAssassin, each as a milter with its shipped recipe. Neither loads a rule that asks DNS.

Each calls a message spam only if it has the header `X-Listed`, as it might for a listed client.
"""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.daemon import free_port
from tests.support.programs import program
from tests.support.redis_server import RedisServer
from tests.support.server import Server

SHIPPED = Path(__file__).parents[2] / "config"
LISTED = b"X-Listed: yes\r\n"

_RSPAMD = """
options {{
  filters = "regexp";
  disable_monitoring = true;
  dns {{ nameserver = ["127.0.0.1:{unused}"]; }}
  local_addrs = [];
  url_tld = "{folder}/suffixes";
}}
logging {{ type = "file"; filename = "{folder}/log"; level = "notice"; }}
actions {{ add_header = 6; reject = 15; }}
regexp {{ LISTED {{ re = "X-Listed=/yes/H"; score = 8; }} }}
modules {{ path = "/usr/share/rspamd/plugins/milter_headers.lua"; }}
milter_headers {{
  skip_local = false; # every client here is on loopback
  .include "{folder}/milter_headers.conf"
}}
classifier "bayes" {{
  backend = "redis";
  servers = "127.0.0.1:{redis}";
  new_schema = true;
  tokenizer {{ name = "osb"; }}
  cache {{ }}
  min_learns = 200;
  statfile {{ symbol = "BAYES_SPAM"; spam = true; }}
  statfile {{ symbol = "BAYES_HAM"; spam = false; }}
}}
worker "controller" {{ bind_socket = "127.0.0.1:{controller}"; count = 1; secure_ip = "127.0.0.1"; }}
worker "rspamd_proxy" {{
  bind_socket = "127.0.0.1:{port}";
  count = 1;
  milter = true;
  upstream "local" {{ default = true; self_scan = true; }}
}}
"""
_SPAMASSASSIN = """
loadplugin Mail::SpamAssassin::Plugin::Check
loadplugin Mail::SpamAssassin::Plugin::Bayes
include /usr/share/spamassassin/10_default_prefs.cf
include /usr/share/spamassassin/20_aux_tlds.cf
dns_available no
bayes_path {folder}/bayes
bayes_auto_learn 0
header LISTED exists:X-Listed
score LISTED 8
"""


@contextmanager
def rspamd(folder):
    """Gives the milter's port, the flags by which the docs' commands reach it, and how many messages it has learned."""
    with RedisServer(folder) as redis, _Rspamd(redis.port) as server:

        def learned():
            counts = redis.client.hgetall("RS")
            return tuple(int(counts.get(name, 0)) for name in (b"learns_spam", b"learns_ham"))

        yield SimpleNamespace(port=server.port, flags=["-h", f"127.0.0.1:{server.controller}"], learned=learned)


@contextmanager
def spamassassin(_folder):
    with _Spamd() as spamd, _SpamassMilter(spamd) as milter:

        def learned():
            command = [program("sa-learn"), *spamd.paths, f"--prefspath={spamd.folder}/prefs", "--dump", "magic"]
            dump = subprocess.run(command, capture_output=True, text=True).stdout
            counts = {name: int(n) for n, name in re.findall(r"(\d+) +\d+ +non-token data: n(spam|ham)", dump)}
            return counts.get("spam", 0), counts.get("ham", 0)

        yield SimpleNamespace(port=milter.port, flags=spamd.flags, learned=learned)


class _Listening(Server):
    def __init__(self):
        self.port = free_port()

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class _Rspamd(_Listening):
    PROGRAM = "rspamd"

    def __init__(self, redis):
        super().__init__()
        self.redis, self.controller, self.unused = redis, free_port(), free_port()

    def prepare(self):
        shutil.copy(SHIPPED / "rspamd" / "milter_headers.conf", self.folder)
        (self.folder / "suffixes").write_text("com\nnet\norg\n")  # the whole list takes long to compile
        (self.folder / "conf").write_text(_RSPAMD.format_map(vars(self)))
        subprocess.run(["chown", "-R", "nobody", self.folder], check=True)
        places = [f"--var={name}={self.folder}" for name in ("DBDIR", "RUNDIR", "CONFDIR", "LOCAL_CONFDIR")]
        return [self.program, "-f", "-c", self.folder / "conf", "-u", "nobody", "-g", "nogroup", *places]


class _Spamd(_Listening):
    PROGRAM = "spamd"

    def prepare(self):
        rules, site = self.folder / "rules", self.folder / "site"
        for folder in (rules, site):
            folder.mkdir()
        (rules / "test.cf").write_text(_SPAMASSASSIN.format(folder=self.folder))
        shutil.copy(SHIPPED / "spamassassin" / "bayesd.cf", site)
        subprocess.run(["chown", "-R", "nobody", self.folder], check=True)
        self.paths = ["--local", f"--configpath={rules}", f"--siteconfigpath={site}"]
        self.flags = ["-d", "127.0.0.1", "-p", str(self.port)]
        own = [f"--listen=127.0.0.1:{self.port}", f"--syslog={self.folder}/log", "--max-children=1"]
        return [self.program, *self.paths, *own, "--nouser-config", "--username=nobody", "--allow-tell"]


class _SpamassMilter(_Listening):
    PROGRAM = "spamass-milter"

    def __init__(self, spamd):
        super().__init__()
        self._spamd = spamd

    def prepare(self):
        return [self.program, "-p", f"inet:{self.port}@127.0.0.1", "-m", "--", *self._spamd.flags]

    def stop(self):
        self.process.kill()  # libmilter takes five seconds to notice SIGTERM
