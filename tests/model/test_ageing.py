"""A table of 2^16 slots after 12,500 lessons bears the load of the default table after 200,000."""

import random
import string

import numpy as np

from bayesd.model import linear
from tests.support.learning import copy_of, corpus_lessons, features_of, junked, only, taught
from tests.support.mail import message


def campaign(seed):
    """Variations on a text in words that no model knows."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(200)]
    for _ in range(40):
        sender, subject, body = (" ".join(chance.choices(words, k=count)) for count in (1, 5, 60))
        yield features_of(message(subject, body, f"{sender}@{words[0]}.example"))


def lessons_needed(model, seed):
    """Until nine in ten of the campaign's other messages are caught."""
    messages = list(campaign(seed))
    for count, features in enumerate(messages[:20]):
        if junked(model, messages[20:]) >= 18:
            return count
        model.learn(features, "spam", "")
    return 20


def test_an_old_model_learns_a_new_campaign_about_as_fast_as_a_young_one():
    lessons = corpus_lessons("trec07")
    young, old = taught(lessons[:5000]), taught(lessons[:12_500], table_bits=16)
    needed = [np.mean([lessons_needed(copy_of(model), seed) for seed in range(10)]) for model in (young, old)]
    print(f"lessons needed: {needed[0]} when young, {needed[1]} when old")
    assert 0 < needed[1] <= 1.5 * needed[0]
    assert junked(old, only("ham", lessons[12_500:])) <= 2


def test_old_evidence_fades(monkeypatch):
    lessons = corpus_lessons("trec07")[:5000]
    model = taught(lessons, table_bits=12)
    assert model.table.totals.sum() <= 256
    monkeypatch.setattr(linear, "FADE", 1)
    assert model.arrays["row_totals"].sum() < taught(lessons, table_bits=12).arrays["row_totals"].sum() / 2
