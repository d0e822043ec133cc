"""A site with twenty users and real mail, on the production engine and the evaluation's clock."""

import random
from functools import cache
from hashlib import sha256

import msgspec

from bayesd.engine.samples import impersonal_sample, make_sample
from bayesd.evaluation.feedback import feedback
from bayesd.evaluation.traffic import Traffic
from bayesd.mail.extract import extract
from bayesd.mail.identity import IDENTITY_SIZE
from bayesd.verdict import OPERATOR
from tests.support.corpora import corpus

USERS = [f"user{number}@example.com" for number in range(20)]
COLLEAGUE = USERS[1]


@cache
def extracts(name):
    """(label, extract) pairs in replay order."""
    return [(label, extract(raw)) for label, raw in corpus(name)]


def only(label, mail):
    return [each for its_label, each in mail if its_label == label]


def identity(message):
    return sha256(msgspec.msgpack.encode(message)).digest()[:IDENTITY_SIZE]


class Site:
    def __init__(self, engine, imported, users=USERS):
        """The operator has imported these (label, extract) pairs."""
        self.engine, self.users = engine, users
        self._traffic, self._chance, self._received = Traffic(engine), random.Random(1), 0
        engine.learn([(make_sample(each, identity(each)), label) for label, each in imported], OPERATOR, "cli", 1)
        engine.settle()

    def receive(self, mail, regime="site"):
        """Deliver (label, extract) pairs to the users in turn, who give their feedback at once. Gives the scores."""
        scores = []
        for label, message in mail:
            user = self.users[self._received % len(self.users)]
            self._received += 1
            scores.append(self._traffic.scan(message, identity(message), user))
            if lesson := feedback(regime, label, scores[-1].verdict, self._chance):
                self.teach([message], lesson.label, user, lesson.route)
        return scores

    def teach(self, messages, label, user, route="imap"):
        for message in messages:
            sample = make_sample(message, identity(message))
            if route in ("implied", "milter"):
                sample = impersonal_sample(sample.identity, sample.packed_extract)
            self.engine.learn([(sample, label)], user, route)

    def verdict(self, message, user=COLLEAGUE):
        return self.engine.score(message, user).verdict

    def junked(self, messages, user=COLLEAGUE):
        return sum(self.verdict(message, user) == "spam" for message in messages)

    def missed(self, messages):
        return [message for message in messages if self.verdict(message) != "spam"]
