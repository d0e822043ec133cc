import json
from pathlib import Path

from benchmarks.resilience.site import open_site
from tests.support.client import api, send
from tests.support.daemon import Daemon, wait_for
from tests.support.lessons import teach
from tests.support.mail import message, samples
from tests.support.next_hop import NextHop


def test_the_daemon_starts_while_a_command_holds_the_replay_lock(tmp_path, new_engine):
    engine = new_engine()
    with engine.rewriting():
        teach(engine, samples("spam", 10), "spam", batch=1)
        with Daemon(tmp_path) as daemon:
            assert api(daemon, "status")["missing"] == "ham"


def test_a_replaced_worker_counts_on_in_the_same_files(tmp_path):
    with NextHop() as hop, open_site(tmp_path, hop.url) as site:
        runtime, seen = Path(json.loads((site.data / "daemon.json").read_text())["runtime_folder"]), []
        for _ in range(2):
            send(site, message())
            seen.append((site.metric("bayesd_messages_total"), sorted(runtime.iterdir())))
            (worker,) = site.children("worker")
            worker.kill()
            wait_for(lambda worker=worker: site.children("worker") not in ([], [worker]))
    assert seen[1] == (2, seen[0][1])
