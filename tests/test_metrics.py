import pytest
from prometheus_client import Histogram

from bayesd import metrics


def test_noted_values_are_counted_as_prometheus_would_count_them():
    ours = metrics.PROBABILITY
    theirs = Histogram("theirs", "", buckets=ours._upper_bounds, registry=None)
    metrics.flush()
    before = counts(ours)
    for value in (0.0, 0.01, 0.25, 0.25, 0.5, 1.0, 2.0):
        ours.note(value)
        theirs.observe(value)
    metrics.flush()
    assert [now - then for now, then in zip(counts(ours), before, strict=True)] == pytest.approx(counts(theirs))


def counts(histogram):
    return [sample.value for sample in next(iter(histogram.collect())).samples if not sample.name.endswith("_created")]
