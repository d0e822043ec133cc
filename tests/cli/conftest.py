import json

import pytest

from tests.support.daemon import run_bayesd
from tests.support.lessons import probes
from tests.support.mail import samples


class Site:
    """A folder with a store in it, and the commands that work on that."""

    def __init__(self, folder):
        self.folder, self.data = folder, folder / "data"

    def run(self, command, *args, **options):
        return run_bayesd(command, *args, "--data", self.data, **options)

    def save(self, name, messages):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        for number, raw in enumerate(messages):
            (self.folder / name / f"{number:04}.eml").write_bytes(raw)
        return self.folder / name

    def learn(self, label, count, seed, *flags):
        return self.run("learn", label, self.save(f"{label}{seed}", samples(label, count, seed)), *flags)

    def json(self, command, *args):
        return [json.loads(line) for line in self.run(command, *args, "--json").stdout.splitlines()]

    def counts(self):
        (status,) = self.json("status")
        return status["spam"], status["ham"]

    def scores(self, *flags):
        return [line["log_odds"] for line in self.json("score", self.save("probes", probes()), *flags)]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def other_site(tmp_path):
    return Site(tmp_path / "other")


@pytest.fixture
def trained(site, data):
    assert site.data == data
    return site
