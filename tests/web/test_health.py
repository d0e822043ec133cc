from collections import Counter

import msgspec
import pytest

from bayesd.web.health import Facts, check_health
from tests.support.mail import open_engine

WELL = {"mail": 10, "lesson": 600, "unscored": None, "next_hop": None, "store": None}
CLUSTER = {"connected": True, "lag_seconds": 0.2, "outbox": 0, "members": [], "error": None}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    state = open_engine(tmp_path_factory.mktemp("health")).status()
    return msgspec.structs.replace(state, missing=None, free_bytes=2**40)


@pytest.mark.parametrize(
    ("state", "day", "ages", "trouble"),
    [
        ({}, {}, {}, {}),
        ({"cluster": CLUSTER}, {}, {"next_hop": 900, "store": 900, "unscored": 900}, {}),
        ({}, {}, {"next_hop": 0}, {"mail": "fault"}),
        ({}, {"unscored": 1}, {"unscored": 30}, {"mail": "fault"}),
        ({}, {}, {"mail": 7200}, {"mail": "warning"}),
        ({}, {}, {"mail": None, "lesson": None}, {"mail": "waiting", "feedback": "waiting"}),
        ({"missing": "ham"}, {}, {}, {"filter": "waiting"}),
        ({}, {"spam": 5, "false_positive": 2, "miss": 2}, {}, {}),
        ({}, {"spam": 1000, "false_positive": 10, "miss": 300}, {}, {}),
        ({}, {"spam": 1000, "false_positive": 11}, {}, {"filter": "warning"}),
        ({}, {"spam": 1000, "miss": 400}, {}, {"filter": "warning"}),
        ({}, {"ham": 100, "unsure": 30}, {}, {}),
        ({}, {"ham": 100, "unsure": 40}, {}, {"filter": "waiting"}),
        ({}, {}, {"lesson": 8 * 86400}, {"feedback": "warning"}),
        ({}, {}, {"store": 5}, {"store": "fault"}),
        ({"free_bytes": 2**29}, {}, {}, {"store": "warning"}),
        ({"cluster": CLUSTER | {"connected": False}}, {}, {}, {"cluster": "fault"}),
        ({"cluster": CLUSTER | {"lag_seconds": 90}}, {}, {}, {"cluster": "warning"}),
    ],
)
def test_only_real_trouble_is_shown(trained, state, day, ages, trouble):
    facts = Facts(msgspec.structs.replace(trained, **state), Counter({"lesson:spam": 4} | day), WELL | ages)
    assert {check.topic: check.state for check in check_health(facts) if check.state != "good"} == trouble
