"""Lessons from before extracts had signals still teach, and their lack of signals says nothing."""

import msgspec

from bayesd.mail.extract import Extract, extract
from bayesd.model.features import SIGNALS
from tests.support.learning import featurize, junked, replay, taught
from tests.support.mail import samples

RELEASED_FIELDS = 9
DELIVERY = b"Return-Path: <a@lists.example.org>\r\nAuthentication-Results: mx; spf=pass; dkim=pass; dmarc=pass\r\n"


def mail(label, count, seed, delivery=DELIVERY):
    return [extract(delivery + raw, ["mx"]) for raw in samples(label, count, seed)]


def as_released(reading):
    return Extract(*msgspec.structs.astuple(reading)[:RELEASED_FIELDS])


def lessons(spams, hams):
    pairs = zip(map(featurize, spams), map(featurize, hams), strict=True)
    return [lesson for spam, ham in pairs for lesson in (("spam", spam), ("ham", ham))]


def upgraded():
    return taught(lessons(map(as_released, mail("spam", 20, 0)), map(as_released, mail("ham", 20, 0))))


def weight_of_signals(model, reading):
    features = featurize(reading)
    return model.weigh(features)[: features.bounds[SIGNALS + 1]].sum()


def test_old_lessons_teach_of_mail_that_has_signals():
    model = upgraded()
    assert junked(model, map(featurize, mail("spam", 50, 1))) >= 35
    assert junked(model, map(featurize, mail("ham", 50, 1))) == 0


def test_reports_of_spam_alone_do_not_make_signals_spam():
    model = upgraded()
    replay(model, [("spam", featurize(reading)) for reading in mail("spam", 100, 2)])
    assert max(abs(weight_of_signals(model, reading)) for reading in mail("ham", 10, 1)) < 0.001


def test_signals_are_learned_once_both_classes_have_them():
    model, failed = upgraded(), DELIVERY.replace(b"pass", b"fail")
    replay(model, lessons(mail("spam", 100, 2, failed), mail("ham", 100, 2)))
    passes, fails = (weight_of_signals(model, mail("ham", 1, 1, delivery)[0]) for delivery in (DELIVERY, failed))
    assert passes < 0 < fails
