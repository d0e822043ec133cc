from benchmarks import personal
from tests.support.mail import samples


async def test_both_sites_are_measured(monkeypatch, capsys):
    monkeypatch.setattr(personal, "ROUNDS", 1)
    await personal.measure(samples("spam", 10) + samples("ham", 10), users=3, lessons=4)
    measured = [line.partition(":")[0] for line in capsys.readouterr().out.splitlines() if line.endswith("x")]
    assert measured == ["reading and scoring alone", "a scan, with its receipt"]
