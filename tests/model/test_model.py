import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple, replace

from bayesd.mail.extract import extract
from bayesd.model.features import featurize_all
from tests.support.learning import copy_of, features_of, junked, new_model, only, sample_lessons, taught
from tests.support.mail import message, samples
from tests.support.odd_mail import mail_like_bytes

LESSONS = sample_lessons(100, 100)
PROBES = sample_lessons(50, 50, seed=1)
STRANGER = features_of(message("Zebra quilts", "Juggling xylophones wobble.", "info@quilts.example"))


@pytest.fixture
def model():
    return taught(LESSONS, table_bits=18)


def scores(model):
    return [model.score(features) for _, features in PROBES]


@pytest.mark.parametrize("count", [20, 100])
def test_a_few_lessons_are_enough_for_obvious_mail(count):
    model = taught(sample_lessons(count, count))
    assert junked(model, only("ham", PROBES)) == 0
    assert sum(model.score(features).verdict == label for label, features in PROBES) >= 90


@pytest.mark.parametrize(("spams", "hams", "missing"), [(0, 0, "spam and ham"), (200, 0, "ham"), (4, 50, "spam")])
def test_without_both_classes_every_verdict_is_unsure(spams, hams, missing):
    model = taught(sample_lessons(spams, hams))
    assert model.missing() == missing
    assert {score.verdict for score in scores(model)} == {"unsure"}


def test_an_empty_model_gives_even_odds_and_an_empty_message_can_be_learned():
    model, nothing = new_model(), features_of(b"")
    assert model.score(STRANGER).probability == 0.5
    model.learn(nothing, "spam", "")
    assert math.isfinite(model.score(nothing).log_odds)


def test_the_same_lessons_give_the_same_bits(model):
    again = taught(LESSONS, table_bits=18)
    assert all(again.arrays[name].tobytes() == array.tobytes() for name, array in model.arrays.items())


def test_the_arrays_are_the_whole_state_and_scoring_leaves_them_alone():
    users = ("", "a@example.com", "b@example.com")
    model = taught(sample_lessons(100, 10), users, table_bits=12)  # so small that it fades
    twin = copy_of(model)
    scores(model)
    for each in (model, twin):
        for number, (label, features) in enumerate(sample_lessons(200, 200, seed=2)):
            each.learn(features, "spam" if number % 7 == 0 else label, users[number % 3])
    assert scores(twin) == scores(model)
    assert all(np.array_equal(twin.arrays[name], array) for name, array in model.arrays.items())


def test_the_default_model_is_small_and_its_signature_follows_its_size():
    model = new_model()
    assert all(array.flags.c_contiguous for array in model.arrays.values())
    assert sum(array.nbytes for array in model.arrays.values()) < 40_000_000
    assert model.signature != new_model(table_bits=12).signature


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_one_lesson_settles_a_new_kind_of_mail_and_withdrawing_it_moves_it_back(model, label):
    before = model.score(STRANGER).log_odds
    model.learn(STRANGER, label, "user@example.com")
    after = model.score(STRANGER).log_odds
    assert model.score(STRANGER).verdict == label
    model.withdraw(STRANGER, label, "user@example.com")
    assert 0.2 < (after - model.score(STRANGER).log_odds) / (after - before) < 1.2
    assert model.table.totals.tolist() == [100, 100]


@pytest.mark.parametrize(("label", "other"), [("spam", "ham"), ("ham", "spam")])
def test_the_operators_correction_holds_for_that_message_and_spares_the_rest(model, label, other):
    first, *rest = only(other, PROBES)
    model.learn(first, label, "")
    assert model.score(first).verdict == label
    assert sum(model.score(features).verdict == label for features in rest) == 0
    corrected = model.score(first).log_odds
    model.withdraw(first, label, "")
    assert model.score(first).verdict != label
    assert model.score(first).log_odds != corrected


def test_set_cutoffs_override_the_automatic_ones():
    model = taught(LESSONS, spam_cutoff=0.5, ham_cutoff=1e-30)
    assert {score.cutoff for score in scores(model)} == {0}
    assert {score.verdict for score in scores(model)} == {"spam", "unsure"}


def test_the_parts_add_up_to_the_score(model):
    innocent = b" ".join(b"meeting agenda minutes thanks %d" % number for number in range(200))
    for features in [features for _, features in PROBES] + [features_of(message(body=innocent.decode()))]:
        score = model.score(replace(features, good_signs=0))
        assert model.weigh(features).sum() == pytest.approx(score.log_odds, abs=1e-3)


@pytest.mark.parametrize("scorer", ["linear", "fisher"])
@given(st.lists(mail_like_bytes() | st.sampled_from([b"", b"To: a\n", *samples("spam", 3)]), min_size=1, max_size=6))
def test_a_message_gets_the_same_features_and_score_in_any_company(scorer, messages):
    model, bundle = taught_once(scorer), featurize_all(list(map(extract, messages)))
    alone = list(map(features_of, messages))
    assert [(each.keys.tolist(), *astuple(each)[1:]) for each in bundle] == [
        (each.keys.tolist(), *astuple(each)[1:]) for each in alone
    ]
    assert model.score_all(bundle) == list(map(model.score, alone))


@cache
def taught_once(scorer):
    return taught(LESSONS, table_bits=18, scorer=scorer)
