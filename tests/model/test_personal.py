import base64

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesd.mail.extract import Extract, extract
from bayesd.model.personal import SKETCH_SIZE, Memory, near_copies, personalise, sketch
from bayesd.verdict import Score
from tests.support.corpora import NAMES, corpus
from tests.support.mail import bounce, message

SURE_HAM, SURE_SPAM, UNTRAINED = Score("ham", -30, 3), Score("spam", 30, 3), Score("unsure", 0, 3)

PITCHES = {
    "english": (
        "Parcel {number} is waiting",
        "Dear {name}, your parcel {number} could not be delivered because the customs fee is unpaid. {sentence} "
        "Confirm your address at {link} within two days, or it will be sent back to the warehouse at your expense.",
        ("Our driver called twice this morning.", "Nobody answered the door on Tuesday."),
    ),
    "russian": (
        "Посылка {number} ожидает",
        "Здравствуйте, {name}! Ваша посылка {number} задержана, потому что пошлина не оплачена. {sentence} "
        "Подтвердите адрес на {link} в течение двух дней, иначе она вернётся на склад за ваш счёт.",
        ("Курьер звонил вам дважды.", "Во вторник никто не открыл."),
    ),
    "chinese": (
        "包裹{number}待领取",
        "{name}您好，您的包裹{number}因未缴纳关税而无法投递。{sentence}请在两天内访问 {link} 确认收货地址，"
        "否则包裹将被退回仓库，运费由您承担。",
        ("快递员今早两次来电。", "周二上门时无人应答。"),
    ),
    "short": ("You have won", "{name}, claim prize {number} today before it expires: {link}", ("", "")),
}
DISCLAIMER = (
    "This message and its attachments are confidential and meant only for the person to whom they are addressed. "
    "If it reached you by mistake, tell the sender and delete it. Any other use, copying or disclosure is forbidden. "
    "The company accepts no liability for viruses, and opinions in it are those of the author alone."
)
LIST_FIELDS = "List-Id: <users.example.org>\nList-Post: <mailto:users@example.org>\nPrecedence: bulk\n"
LIST_FOOTER = "\n_______________\nusers mailing list\nTo unsubscribe or change your options, see the list's page."
ISSUES = (
    "This week the tomatoes go out. Harden them off for a few days first, and water them in the morning.",
    "Autumn is the time to plant bulbs: tulips like it deep, and daffodils are best set in loose drifts.",
    "Your account is locked. Sign in with your password and card number to keep getting our offers.",
)


def memory(sketches, is_spam):
    return Memory(sketches, is_spam, np.zeros((len(is_spam), 1), np.uint8))


def rows(messages):
    return np.frombuffer(b"".join(sketch(extract(raw)) for raw in messages), np.uint8).reshape(-1, SKETCH_SIZE)


def personal(site, raw, *lessons):
    is_spam = np.array([label == "spam" for _, label in lessons], bool)
    return personalise(site, sketch(extract(raw)), memory(rows(raw for raw, _ in lessons), is_spam))


def pitch(kind, copy, **fields):
    subject, body, sentences = PITCHES[kind]
    values = {
        "name": ("accounts", "reception")[copy],
        "number": (48213, 907)[copy],
        "link": ("https://track.example.net/a8Kq2Lw", "http://parcel-help.example/zz/confirm?u=Pq")[copy],
        "sentence": sentences[copy],
    }
    fields.setdefault("sender", ("post@example.net", "desk@example.info")[copy])
    return message(subject.format(**values), body.format(**values), **fields)


def received(site):
    return f"Received: from out.{site} (out.{site} [192.0.2.7]) by mx.example.com\n"


def issue(number, relay="mailer.example", site="garden.example", sender="news@garden.example"):
    headers = (received(relay) if relay else "") + "List-Id: <weekly.garden.example>\n"
    subject = ("Tomatoes", "Bulbs for spring", "Action needed")[number]
    return message(subject, f"{ISSUES[number]} https://www.{site}/{number}", sender, headers)


def attachment(name, sender, subject=""):
    headers = f'Content-Type: application/pdf; name="{name}"\nContent-Transfer-Encoding: base64\n'
    return message(subject, base64.b64encode(name.encode() * 3).decode(), sender, headers)


def encrypted(sender):
    kind = "Content-Type: application/pkcs7-mime; smime-type=enveloped-data; name=smime.p7m\n"
    return message("Encrypted message", base64.b64encode(sender.encode()).decode(), sender, kind)


@pytest.mark.parametrize("kind", PITCHES)
@pytest.mark.parametrize(
    ("site", "label"), [(SURE_HAM, "spam"), (UNTRAINED, "spam"), (SURE_SPAM, "ham"), (UNTRAINED, "ham")]
)
def test_one_report_flips_a_near_copy(kind, site, label):
    score = personal(site, pitch(kind, 1), (pitch(kind, 0), label))
    assert score.verdict == label
    assert score.log_odds > score.cutoff if label == "spam" else score.probability < 0.01


def test_a_near_copy_may_have_another_subject_and_greeting():
    first = pitch("english", 0)
    copy = first.replace(b"Parcel 48213 is waiting", b"Last notice").replace(b"accounts", b"customer service desk")
    assert personal(SURE_HAM, copy, (first, "spam")) != SURE_HAM


def test_attachment_only_mail_is_known_by_its_subject_and_file_name():
    lesson = attachment("payment-advice-1182.pdf", "a@example.net", "Remittance 1182"), "spam"
    assert (
        personal(SURE_HAM, attachment("payment-advice-77.pdf", "b@example.info", "Remittance 77"), lesson) != SURE_HAM
    )
    assert personal(SURE_HAM, attachment("minutes-of-the-board.pdf", "b@example.info", "Minutes"), lesson) == SURE_HAM


@pytest.mark.parametrize(("subject", "body"), [("", ""), ("Hi", "Thanks!")])
def test_next_to_empty_mail_is_only_like_the_same_senders(subject, body):
    lesson = message(subject, body, "lottery@example.net"), "spam"
    assert personal(SURE_HAM, message(subject, body, "lottery@example.net"), lesson).verdict == "spam"
    assert personal(SURE_HAM, message(subject, body, "reception@example.org"), lesson) == SURE_HAM


def test_the_latest_close_lesson_wins():
    first, second, other = pitch("english", 0), pitch("english", 1), pitch("russian", 0)
    assert personal(UNTRAINED, first, (first, "spam"), (second, "ham"), (other, "spam")).verdict == "ham"
    assert personal(UNTRAINED, first, (first, "ham"), (second, "spam"), (other, "ham")).verdict == "spam"


def test_a_lesson_that_agrees_with_a_sure_site_changes_nothing():
    for site in (SURE_HAM, SURE_SPAM):
        assert personal(site, pitch("english", 1), (pitch("english", 0), site.verdict)).log_odds == site.log_odds


@pytest.mark.parametrize("relay", ["mailer.example", None])
def test_a_report_on_a_newsletter_covers_its_later_issues(relay):
    assert personal(SURE_HAM, issue(1, relay), (issue(0, relay), "spam")).verdict == "spam"
    assert personal(SURE_SPAM, issue(1, relay), (issue(0, relay), "ham")).verdict == "ham"
    assert personal(SURE_HAM, issue(1, relay, sender="orders@garden.example"), (issue(0, relay), "spam")) == SURE_HAM


@pytest.mark.parametrize(
    "forgery",
    [
        message("Action needed", ISSUES[2], "news@garden.example"),
        issue(2, relay="botnet.example"),
        issue(2, relay=None, site="phish.example"),
        issue(0, relay="botnet.example", site="phish.example"),
    ],
    ids=["From alone", "list fields too", "no known relay", "the text too"],
)
def test_forging_a_newsletter_neither_gains_from_its_name_nor_harms_it(forgery):
    assert personal(SURE_SPAM, forgery, (issue(0), "ham")) == SURE_SPAM
    assert personal(SURE_HAM, issue(1), (forgery, "spam")) == SURE_HAM


BANNER = "CAUTION: this email came from outside the company. Do not open links."
SPAM_TEXT = "Cheap watches, all brands, order today."
QUOTED = extract(pitch("english", 0)).text.decode()
THREAD = "\n> ".join(["On Monday the office wrote:", *DISCLAIMER.split(". ")])


@pytest.mark.parametrize(
    ("spam", "ham"),
    [
        pytest.param(
            message("[users] Watches", SPAM_TEXT + LIST_FOOTER, headers=LIST_FIELDS),
            message("[users] Build fails", "It stops at the linker." + LIST_FOOTER, headers=LIST_FIELDS),
            id="list and From",
        ),
        pytest.param(
            message("[users-announcements] Watches", LIST_FOOTER, "shop@example.net", LIST_FIELDS),
            message("[users-announcements] Patch", LIST_FOOTER, headers=LIST_FIELDS),
            id="nothing but a list's footer",
        ),
        pytest.param(
            message("Watches", f"{SPAM_TEXT} {DISCLAIMER}"),
            message("Lunch", f"Shall we meet at noon by the door? {DISCLAIMER}"),
            id="disclaimer",
        ),
        pytest.param(
            message("Watches", f"{BANNER} {SPAM_TEXT}"),
            message(
                "Lunch",
                f"{BANNER} Shall we meet at noon by the door?",
            ),
            id="banner",
        ),
        pytest.param(pitch("english", 0), message("Fwd: Parcel 48213 is waiting", QUOTED), id="forwarded"),
        pytest.param(pitch("english", 0), message("Parcel 48213 is waiting", f"Real?\n> {QUOTED}"), id="quoted"),
        pytest.param(
            message("Re: Terms", f"Open the attached archive with the password below.\n{THREAD}"),
            message("Re: Terms", f"That wording suits us, so let us sign on Friday.\n{THREAD}"),
            id="hijacked thread",
        ),
        pytest.param(pitch("english", 0, sender="office@example.org"), message("Lunch", ISSUES[0]), id="forged From"),
        pytest.param(
            bounce(message(body="Watches"), form="html"),
            bounce(message(body="Lunch"), form="html"),
            id="a bounce's notice",
        ),
        pytest.param(encrypted("shop@example.net"), encrypted("office@example.org"), id="encryption"),
        pytest.param(
            message("Sale", ISSUES[0], "shop@example.net", "List-Unsubscribe: <mailto:stop@example.net>\n"),
            message("Receipt", "One kettle, paid. You cannot unsubscribe from receipts.", "shop@example.net"),
            id="a shop's address",
        ),
    ],
)
def test_a_spam_report_spares_ham_that_only_shares(spam, ham):
    assert personal(UNTRAINED, ham, (spam, "spam")) == UNTRAINED


def test_text_alone_does_not_overrule_a_site_that_takes_a_strangers_mail_for_ham():
    def under_banner(subject, text, site):
        return message(subject, f"{BANNER} {DISCLAIMER} {text}", headers=received(site))

    lesson = under_banner("Mailbox full", "Verify now.", "botnet.example"), "spam"
    stranger = under_banner("Lunch", "Friday at noon?", "partner.example")
    assert personal(SURE_HAM, stranger, lesson) == SURE_HAM
    assert personal(UNTRAINED, stranger, lesson).verdict == "spam"
    for copy in ("Mailbox full", "Sign in.", "partner.example"), ("Notice", "Sign in.", "botnet.example"):
        assert personal(SURE_HAM, under_banner(*copy), lesson).verdict == "spam"


def test_near_copies():
    others = rows([pitch("russian", 0), pitch("english", 0), issue(0)])
    assert near_copies(sketch(extract(pitch("english", 1))), others).tolist() == [False, True, False]
    assert not near_copies(sketch(extract(issue(1))), others).any()
    assert personal(SURE_HAM, issue(0)) == SURE_HAM


def test_the_stored_form_does_not_change_by_accident():
    reading = Extract(b"Bulbs", b"news@garden.example", ISSUES[1].encode(), b"list-id: <a.example>", b"example.org/")
    assert sketch(reading).hex() == (
        "4c1f883bc1dde755923e3eec7588e793887b169e73d8fcf11092b74c478a4dd9"
        "3d7013c070b59a9532d7ba153b20441025bda63ba63bb846f0a15f310000a059"
    )


@settings(max_examples=150)
@given(st.text(max_size=40), st.text(max_size=300), st.binary(max_size=60))
def test_any_message_is_a_near_copy_of_itself(subject, body, headers):
    raw = headers + b"\n" + message(subject, body)
    assert personal(SURE_HAM, raw, (raw, "spam")).verdict == "spam"
    assert personal(SURE_SPAM, raw, (raw, "ham")).verdict == "ham"


@pytest.mark.parametrize("name", NAMES)
def test_real_spam_reports_junk_no_real_ham_but_catch_repeats(name):
    mail = corpus(name)[:3000]
    spam, ham = (rows(raw for its, raw in mail if its == label) for label in ("spam", "ham"))
    is_spam = np.ones(len(spam), bool)
    assert all(personalise(UNTRAINED, row.tobytes(), memory(spam, is_spam)) == UNTRAINED for row in ham)
    repeats = sum(near_copies(row.tobytes(), spam[:index]).any() for index, row in enumerate(spam))
    assert repeats > 0.15 * len(spam)
