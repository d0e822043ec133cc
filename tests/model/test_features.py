import pickle

import numpy as np
from hypothesis import given, settings
from msgspec.structs import astuple

from bayesd.mail.extract import Extract, extract
from bayesd.model.features import VIEWS, describe_facts, locate
from tests.support.learning import featurize
from tests.support.mail import samples
from tests.support.odd_mail import mail_like_bytes


def features(**fields):
    return featurize(Extract(**{name: text.encode() for name, text in fields.items()}))


def test_a_word_has_one_key_in_any_place_and_case():
    assert features(text="one two").words.tolist() == features(text="TWO, two... One!").words.tolist()
    assert len(features(text="one two").words) == 2


def test_different_words_have_different_keys_and_spread_over_a_table():
    words = np.concatenate([features(text=" ".join(f"w{n}x{m}" for m in range(200))).words for n in range(50)])
    assert len(set(words.tolist())) >= 9995
    assert len(set((words & 0xFFFF).tolist())) > 9100  # 9,275 for a random function


def test_a_word_in_the_headers_is_not_the_word_in_the_text():
    assert features(headers="word").words.tolist() != features(text="word").words.tolist()


def test_look_alike_letters_are_read_as_what_they_look_like():
    plain = features(subject="Cheap Viagra", text="Buy now").keys.tolist()
    assert features(subject="Сhеар Ｖíàgrа", text="𝐁𝐮𝐲 nοw").keys.tolist() == plain


def test_text_without_spaces_shares_features_with_text_that_shares_phrases():
    first, second, other = (
        set(features(text=text).keys.tolist())
        for text in ("本公司有发票可以优惠代开", "现有发票可以优惠代开请联系", "明天下午在图书馆开会讨论")
    )
    assert len(first & second) > 10 + len(first & other)


def test_other_processes_get_the_same_features():
    for raw in samples("spam", 5):
        sent = featurize(extract(raw))
        received = pickle.loads(pickle.dumps(sent))
        assert sent.keys.tolist() == received.keys.tolist()
        assert astuple(sent)[1:] == astuple(received)[1:]


def test_words_are_located_in_the_text_as_it_was_written():
    found = Extract(subject="Сhеар".encode(), text="𝐁𝐮𝐲 café now".encode(), headers=b"to: you")
    words = set(featurize(found).words.tolist())
    located = {
        getattr(found, span.field)[span.start : span.end].decode() for span in locate(found) if span.key in words
    }
    assert located == {"Сhеар", "𝐁𝐮𝐲", "café", "now", "to", "you"}


@settings(max_examples=300)
@given(mail_like_bytes())
def test_keys_are_distinct_grouped_by_view_and_can_all_be_located(raw):
    found = extract(raw)
    each = featurize(found)
    assert each.keys.tolist() == sorted({*describe_facts(found)[1].tolist(), *(span.key for span in locate(found))})
    assert (each.bounds[0], each.bounds[-1], len(each.bounds)) == (0, len(each.keys), len(VIEWS) + 1)
    assert all(0 <= span.start <= span.end <= len(getattr(found, span.field)) for span in locate(found))
