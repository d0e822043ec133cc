"""The textbook scorers, through the production model, against the textbooks, scikit-learn and SciPy."""

import math
import random

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import chi2
from sklearn.feature_extraction import DictVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from bayesd.config import Scoring
from bayesd.mail.extract import Extract
from bayesd.model.classic import VARIANCE_FLOOR
from bayesd.model.classic_math import chi_square_log_tails
from bayesd.model.model import Model
from bayesd.verdict import OPERATOR
from tests.support.learning import featurize

# Quinlan's weather data: outlook, temperature, humidity and wind. A day of play stands for spam.
GOLF = {
    "spam": [
        "Overcast Hot High False",
        "Sunny Mild High False",
        "Sunny Cool Normal False",
        "Overcast Cool Normal True",
        "Rainy Cool Normal False",
        "Sunny Mild Normal False",
        "Rainy Mild Normal True",
        "Overcast Mild High True",
        "Overcast Hot Normal False",
    ],
    "ham": [
        "Rainy Hot High False",
        "Rainy Hot High True",
        "Sunny Cool Normal True",
        "Rainy Mild High False",
        "Sunny Mild High True",
    ],
}


def read(text, **traits):
    return featurize(Extract(text=text.encode(), **traits))


def trained(lessons, **settings):
    model = Model(Scoring(table_bits=24, **settings))  # so large that no two features share a slot
    for features, label in lessons:
        model.learn(features, label, OPERATOR)
    return model


def golf(alpha):
    lessons = [(read(row), label) for label, rows in GOLF.items() for row in rows]
    return trained(lessons, scorer="naive-bayes", alpha=alpha)


def made_up_words(count):
    return ["".join(random.Random(seed).choices("abcdefghijk", k=7)) for seed in range(count)]


def random_mail(count, seed):
    chance = random.Random(seed)
    words = made_up_words(60)
    lessons = []
    for _ in range(count):
        is_spam = chance.random() < 0.4
        text = " ".join(chance.choices(words[:45] if is_spam else words[15:], k=chance.randint(3, 12)))
        traits = {
            "size": int(chance.lognormvariate(8 + is_spam, 1)),
            "link_count": chance.randint(0, 3 + 6 * is_spam),
            "recipient_count": chance.randint(1, 4 - 2 * is_spam),
        }
        lessons.append((read(text, **traits), "spam" if is_spam else "ham"))
    return lessons


def test_discount_in_4_of_20_spams_and_1_of_80_hams_means_four_to_one():
    counts = {("discount", "spam"): 4, ("other", "spam"): 16, ("discount", "ham"): 1, ("other", "ham"): 79}
    lessons = [(read(word), label) for (word, label), count in counts.items() for _ in range(count)]
    model = trained(lessons, scorer="naive-bayes", alpha=0)
    assert model.score(read("discount")).probability == pytest.approx(0.80)


def test_golf():
    assert golf(alpha=0).score(read("Sunny Hot Normal False")).probability == pytest.approx(0.8224, abs=5e-5)


def test_smoothing_keeps_a_value_unseen_in_one_class_from_forcing_certainty():
    day = read("Overcast Hot High True")
    unsmoothed = golf(alpha=0).score(day)
    assert unsmoothed.probability == 1 and math.isfinite(unsmoothed.log_odds)
    assert 0.4 < golf(alpha=1).score(day).probability < 0.7


@pytest.mark.parametrize("alpha", [0.01, 1, 5])
def test_naive_bayes_agrees_with_scikit_learn(alpha):
    lessons, unseen = random_mail(200, 1), [features for features, _ in random_mail(30, 2)]
    seen, labels = zip(*lessons, strict=True)
    model = trained(lessons, scorer="naive-bayes", alpha=alpha)

    def words(messages):
        return [dict.fromkeys(map(str, each.words), 1) for each in messages]

    def traits(messages):
        return np.log1p([each.traits for each in messages])

    vectors = DictVectorizer().fit(words(seen))
    by_words = MultinomialNB(alpha=alpha).fit(vectors.transform(words(seen)), labels)
    by_traits = GaussianNB(priors=[0.5, 0.5], var_smoothing=0).fit(traits(seen), labels)
    by_traits.var_ += VARIANCE_FLOOR
    joint = by_words.predict_joint_log_proba(vectors.transform(words(unseen)))
    joint += by_traits.predict_joint_log_proba(traits(unseen))
    assert [model.score(each).log_odds for each in unseen] == pytest.approx(joint[:, 1] - joint[:, 0], abs=0.005)


def test_fisher_agrees_with_the_formula_in_scipy():
    lessons = random_mail(200, 1)
    model = trained(lessons, scorer="fisher")
    held = {label: [set(each.words.tolist()) for each, its in lessons if its == label] for label in ("spam", "ham")}

    def belief(word):
        spam, ham = ([word in words for words in held[label]] for label in ("spam", "ham"))
        share, seen = np.mean(spam) / (np.mean(spam) + np.mean(ham)), sum(spam) + sum(ham)
        return (0.45 * 0.5 + seen * share) / (0.45 + seen)

    for features, _ in random_mail(30, 2):
        clues = np.array([each for each in map(belief, features.words.tolist()) if abs(each - 0.5) >= 0.1])
        spam, ham = (chi2.cdf(-2 * np.log(each).sum(), 2 * len(clues)) for each in (1 - clues, clues))
        expected = (1 + spam - ham) / 2 if len(clues) else 0.5
        score = model.score(features)
        assert score.probability == pytest.approx(expected, abs=1e-9)
        assert score.verdict == ("spam" if expected >= 0.9 else "ham" if expected <= 0.2 else "unsure")
        assert score.cutoff == pytest.approx(logit(0.9))


@pytest.mark.parametrize("degrees", [2, 10, 300, 4000])
@pytest.mark.parametrize("ratio", [0.5, 0.9, 1, 1.1, 1.8])
def test_chi_square_tails_agree_with_scipy(degrees, ratio):
    expected = chi2.logcdf(ratio * degrees, degrees), chi2.logsf(ratio * degrees, degrees)
    assert chi_square_log_tails(ratio * degrees, degrees) == pytest.approx(expected, rel=1e-8, abs=1e-10)


def test_fisher_uses_150_clues_and_still_ranks_messages_that_are_all_but_certain():
    words = made_up_words(200)
    model = trained([(read(" ".join(words)), "spam"), (read("meeting"), "ham")] * 50, scorer="fisher")
    scores = [model.score(read(" ".join(words[:count]))).log_odds for count in (50, 100, 150, 200)]
    assert 40 < scores[0] < scores[1] < scores[2] < math.inf
    assert scores[3] == pytest.approx(scores[2])


@pytest.mark.parametrize("scorer", ["naive-bayes", "fisher"])
def test_withdrawal_is_exact(scorer):
    kept, withdrawn = random_mail(60, 1), [*random_mail(40, 2), (read("something altogether new", size=99), "ham")]
    model, expected = trained(kept + withdrawn, scorer=scorer), trained(kept, scorer=scorer)
    for features, label in withdrawn:
        model.withdraw(features, label, OPERATOR)
    for name in model.classic.arrays:
        assert np.array_equal(model.arrays[name], expected.arrays[name])
    assert [model.score(each) for each, _ in withdrawn] == [expected.score(each) for each, _ in withdrawn]


@pytest.mark.parametrize("scorer", ["naive-bayes", "fisher"])
def test_a_site_that_knows_only_spam_is_unsure(scorer):
    model = trained([(read("cheap pills"), "spam")] * 50, scorer=scorer)
    assert {model.score(read(text)).verdict for text in ("cheap pills", "lunch", "")} == {"unsure"}
