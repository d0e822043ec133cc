import math
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.engine.explain import MAX_EVIDENCE, PERSONAL, explain
from bayesd.engine.samples import read_sample
from bayesd.mail.extract import extract
from bayesd.model.explain import OPERATORS_LABEL
from bayesd.verdict import OPERATOR
from tests.support.mail import message, open_engine, samples, train

SPAM = [
    message("Offer", f"Réductions: jackpot 发票优惠 now https://win.example/{n}", headers="X-Mailer: Blast\n")
    for n in range(20)
]
HAM = [message("Notes", f"The agenda is attached now, page {n}") for n in range(30)]


@pytest.fixture(scope="module", params=["linear", "naive-bayes", "fisher"])
def engine(request, tmp_path_factory):
    with closing(open_engine(tmp_path_factory.mktemp("store"), scoring__scorer=request.param)) as engine:
        labelled = [(read_sample(raw), label) for label, mail in (("spam", SPAM), ("ham", HAM)) for raw in mail]
        engine.learn(labelled, OPERATOR, "cli", batch=1)
        engine.settle()
        yield engine


def checked(engine, raw, user=OPERATOR):
    reading = extract(raw)
    explanation = explain(engine, reading, user)
    assert explanation.score == engine.score(reading, user)
    weights = [each.weight for each in explanation.evidence]
    assert sum(weights) + sum(dict(explanation.rest).values()) == pytest.approx(explanation.score.log_odds, abs=1e-5)
    assert weights == sorted(weights, key=abs, reverse=True) and len(weights) <= MAX_EVIDENCE
    for each in explanation.evidence:
        assert getattr(reading, each.field).decode()[each.start : each.end] == each.text
    return explanation


def test_evidence_is_whole_words_and_fields_with_their_counts(engine):
    raw = message(
        "Hello", "发票优惠 Réductions agenda jackpot jackpot https://win.example/3", headers="X-Mailer: Blast\n"
    )
    evidence = checked(engine, raw).evidence
    words = {each.text: each for each in evidence if each.field == "text"}
    assert (words["jackpot"].spam, words["jackpot"].ham) == (20, 0)
    assert (words["agenda"].spam, words["agenda"].ham) == (0, 30)
    assert words["agenda"].weight < 0 < words["jackpot"].weight
    assert {(words[text].spam, words[text].ham) for text in ("发票优惠", "Réductions")} == {(20, 0)}
    assert sum(each.text == "jackpot" for each in evidence) == 1
    assert any("win.example/3" in each.text and each.weight > 0 and each.spam > each.ham for each in evidence)


@pytest.mark.parametrize("engine", ["linear"], indirect=True)
def test_a_telling_header_field_is_shown_whole(engine):
    weights = {each.text: each.weight for each in checked(engine, SPAM[0]).evidence if each.field == "headers"}
    assert weights["x-mailer: Blast"] > 0


def test_the_prior_is_the_same_for_every_message_so_it_hides_no_evidence(engine):
    priors = [dict(checked(engine, raw).rest).get("prior", 0) for raw in (SPAM[0], HAM[0], *samples("spam", 5))]
    assert priors == pytest.approx([priors[0]] * len(priors), abs=0.01)
    if engine.config.scoring.scorer == "naive-bayes":
        assert priors[0] == pytest.approx(math.log(20 / 30))


def test_the_operators_correction_is_a_named_part(tmp_path):
    train(tmp_path)
    raw = samples("ham", 1, seed=9)[0]
    with closing(open_engine(tmp_path)) as engine:
        engine.learn([(read_sample(raw), "spam")], OPERATOR, "cli")
        explanation = checked(engine, raw)
    assert explanation.score.verdict == "spam" and dict(explanation.rest)[OPERATORS_LABEL] > 0


@settings(max_examples=25)
@given(subject=st.text(max_size=30), body=st.text(max_size=200), junk=st.binary(max_size=40))
def test_any_message_is_explained(engine, subject, body, junk):
    checked(engine, b"X-Junk: " + junk + b"\r\n" + message(subject, f"{body} jackpot {body}"))


@pytest.mark.parametrize("scorer", ["linear", "naive-bayes", "fisher"])
def test_a_users_own_lesson_is_a_named_part_even_on_an_empty_site(tmp_path, scorer):
    with closing(open_engine(tmp_path, scoring__scorer=scorer)) as engine:
        assert checked(engine, b"").score.verdict == "unsure"
        engine.learn([(read_sample(SPAM[0]), "spam")], "desk@example.com", "api")
        assert PERSONAL in dict(checked(engine, SPAM[1], "desk@example.com").rest)
        assert PERSONAL not in dict(checked(engine, SPAM[1], "sales@example.com").rest)
