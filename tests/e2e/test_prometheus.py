"""The shipped Prometheus and Grafana files, against a real Prometheus that scrapes the daemon."""

import json
import math
import re
import smtplib
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.api import Api
from tests.support.daemon import Daemon, free_port, wait_for
from tests.support.mail import message, samples, train
from tests.support.programs import program
from tests.support.redis_server import RedisServer

CONFIG = Path(__file__).parents[2] / "config"
ALERTS = CONFIG / "prometheus" / "alerts.yml"


@contextmanager
def prometheus(folder, daemon):
    """Gives a function that runs a query."""
    settings = (CONFIG / "prometheus" / "prometheus.yml").read_text().replace("15s", "1s")
    target = "{}:{}".format(*daemon.address("http"))
    (folder / "prometheus.yml").write_text(
        settings.replace("127.0.0.1:8825", target).replace("alerts.yml", str(ALERTS))
    )
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}",
    ]

    def query(expression):
        with urllib.request.urlopen(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as reply:
            return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]

    def has_scraped():
        with suppress(OSError):
            return query("up") == [1]

    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(has_scraped, 60)
            yield query
        finally:
            process.kill()


def panel_queries():
    panels = json.loads((CONFIG / "grafana" / "bayesd.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    return [re.sub(r"\$__\w+", "5m", expression).replace("$instance", ".+") for expression in expressions]


def test_each_alert_rule_is_tested_and_passes():
    tests = CONFIG / "prometheus" / "alerts_test.yml"
    subprocess.run([program("promtool"), "test", "rules", tests], check=True)
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(re.findall(r"Bayesd\w+", tests.read_text()))


def test_every_panel_and_alert_finds_its_data(tmp_path):
    redis = RedisServer(tmp_path / "redis")
    daemon = Daemon(tmp_path, "--workers", 2, "--cluster", redis.url)
    train(daemon.data)
    with redis, daemon, prometheus(tmp_path, daemon) as query:
        api = Api(daemon)
        for spam, ham in zip(samples("spam", 10, seed=1), samples("ham", 10, seed=1), strict=True):
            api.deliver(spam, ham)
        api.post("/api/learn", spam, label="ham", user="inbox@example.com")
        api.post("/api/learn", ham, label="spam", user="inbox@example.com")
        wait_for(lambda: query("bayesd_reported_errors_total") == [1, 1])

        assert query("sum(bayesd_messages_total)") == query("bayesd_spam_probability_count") == [20]
        assert query("sum(bayesd_labelled_messages)") == [302]
        assert query("bayesd_model_untrained") == [0]
        assert 0 <= query("bayesd_last_lesson_age_seconds")[0] < 120
        assert query("bayesd_process_memory_bytes")[0] > 40e6
        assert b"# TYPE bayesd_login_sent_spam gauge" in api.get("/metrics")  # it has a series only for a stolen login
        in_alerts = set(re.findall(r"bayesd_\w+(?:\{[^}]*\})?", ALERTS.read_text())) - {"bayesd_login_sent_spam"}
        for expression in [*panel_queries(), *in_alerts]:
            values = query(expression)
            assert values and not any(map(math.isnan, values)), expression
        subprocess.run([program("promtool"), "check", "metrics"], input=api.get("/metrics"), check=True)

        wait_for(lambda: query("bayesd_cluster_connected + bayesd_cluster_members") == [2])
        assert len(api.get("/api/status")["cluster"]["members"]) == 1
        redis.kill()
        wait_for(lambda: query('ALERTS{alertname="BayesdClusterDisconnected"}'))


def test_a_dead_next_hop_and_an_empty_model_show_in_alerts_and_health(tmp_path):
    with (
        Daemon(tmp_path, "--relay", f"smtp://127.0.0.1:{free_port()}") as daemon,
        prometheus(tmp_path, daemon) as query,
    ):
        with (
            smtplib.SMTP(*daemon.address("proxy"), "client.example.org") as client,
            pytest.raises(smtplib.SMTPException),
        ):
            client.sendmail("sender@example.org", "inbox@example.com", message())
        for alert in ("BayesdNextHopDown", "BayesdModelUntrained"):
            wait_for(lambda alert=alert: query(f'ALERTS{{alertname="{alert}"}}'))
        headlines = [check["headline"] for check in Api(daemon).get("/api/health")["checks"]]
        assert headlines[:2] == ["The next hop is failing", "The filter needs lessons"]
