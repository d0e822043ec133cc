"""Teaching a model directly, without a store, from sample mail or a corpus."""

import random
from functools import cache

import numpy as np

from bayesd.config import Scoring
from bayesd.evaluation.measures import Results
from bayesd.mail.extract import extract
from bayesd.model.features import featurize_all
from bayesd.model.model import Model
from bayesd.verdict import OPERATOR
from tests.support.corpora import corpus
from tests.support.mail import samples


def featurize(reading):
    (features,) = featurize_all([reading])
    return features


def features_of(raw):
    return featurize(extract(raw))


@cache
def sample_lessons(spams, hams, seed=0):
    """Shuffled (label, features) pairs."""
    counts = {"spam": spams, "ham": hams}
    lessons = [(label, features_of(raw)) for label, count in counts.items() for raw in samples(label, count, seed)]
    random.Random(seed).shuffle(lessons)
    return lessons


@cache
def corpus_lessons(name):
    return [(label, features_of(raw)) for label, raw in corpus(name)]


def only(label, lessons):
    return [features for its_label, features in lessons if its_label == label]


def new_model(**settings):
    return Model(Scoring(**settings))


def taught(lessons, users=(OPERATOR,), **settings):
    model = new_model(**settings)
    replay(model, lessons, users)
    return model


def replay(model, lessons, users=(OPERATOR,), is_reported=lambda label, verdict: True):
    """Score each message and then teach it in the name of one of the users. Returns (label, score) pairs."""
    chance, results = random.Random(0), []
    for label, features in lessons:
        score = model.score(features)
        results.append((label, score))
        if is_reported(label, score.verdict):
            model.learn(features, label, chance.choice(users))
    return results


def copy_of(model):
    twin = Model(model.settings)
    for name, array in model.arrays.items():
        twin.arrays[name][...] = array
    return twin


def junked(model, messages):
    return sum(model.score(features).verdict == "spam" for features in messages)


def junked_share(label, results):
    return np.mean([score.verdict == "spam" for score in only(label, results)])


def misranked(results):
    """The percentage of (ham, spam) pairs that are ranked the wrong way round."""
    return Results.of((label, score.verdict, score.log_odds) for label, score in results).roc_error()
