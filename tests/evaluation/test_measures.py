import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score, roc_curve

from bayesd.evaluation.measures import Results
from bayesd.evaluation.replay import Result


def simulated(count, decimals, seed=0):
    """Calibrated scores. Rounding them makes ties."""
    chance = np.random.default_rng(seed)
    log_odds = chance.normal(0, 5, count).round(decimals)
    is_spam = chance.random(count) < 1 / (1 + np.exp(-log_odds))
    return Results(is_spam, np.select([log_odds > 3, log_odds < -1], ["spam", "ham"], "unsure"), log_odds)


@pytest.mark.parametrize(("count", "decimals"), [(30, 0), (5000, 0), (5000, 1), (9000, 9)])
def test_measures_agree_with_scikit_learn(count, decimals):
    results = simulated(count, decimals)
    is_spam, verdicts, log_odds = results
    assert results.roc_error() == pytest.approx(100 * (1 - roc_auc_score(is_spam, log_odds)))
    assert results.brier_score() == pytest.approx(brier_score_loss(is_spam, results.probabilities))
    junked, caught, _ = roc_curve(is_spam, log_odds, drop_intermediate=False)
    for budget in (0, 0.1, 2):
        assert results.missed_at(budget) == pytest.approx(100 * (1 - caught[junked <= budget / 100].max()))
    curve = 100 * np.stack([junked, 1 - caught], axis=1)
    assert all(np.isclose(curve, point).all(axis=1).any() for point in results.roc_curve())
    matrix = confusion_matrix(np.where(is_spam, "spam", "ham"), verdicts, labels=["ham", "unsure", "spam"])
    assert [list(row.values()) for row in results.confusion().values()] == matrix[[0, 2]].tolist()


def test_calibration_tells_honest_probabilities_from_overconfident_ones():
    honest = simulated(50_000, 9)
    assert sum(band.messages for band in honest.calibration()) == 50_000
    for band in honest.calibration():
        assert 100 * band.low <= band.predicted <= 100 * band.high
        assert band.observed == pytest.approx(band.predicted, abs=2.5)
    boastful = honest._replace(log_odds=4 * honest.log_odds)
    assert max(abs(band.observed - band.predicted) for band in boastful.calibration()) > 15


@pytest.mark.parametrize("budget", [0, 0.1, 1])
@pytest.mark.parametrize("decimals", [0, 9])
def test_the_suggested_cutoff_keeps_to_the_budget_and_wastes_little(budget, decimals):
    results = simulated(20_000, decimals)
    cutoff = results.cutoff_for(budget)
    junked = results.probabilities >= cutoff.probability
    assert cutoff.ham_junked == junked[~results.is_spam].sum() <= len(results.ham) * budget / 100
    assert cutoff.spam_missed == (~junked[results.is_spam]).sum()
    assert 100 * cutoff.spam_missed / len(results.spam) < results.missed_at(budget) + 1.5


def test_the_suggested_cutoff_is_a_usable_probability_or_none():
    def cutoff(ham):
        return Results.of([Result("ham", "ham", ham), Result("spam", "spam", 500)]).cutoff_for(0.1)

    assert cutoff(-20).probability == 0.5
    assert 0.999999 < cutoff(29).probability < 1
    assert cutoff(400) is None
