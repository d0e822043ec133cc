from bayesd.mail.extract import extract
from bayesd.model.explain import gather
from bayesd.model.features import describe_facts
from tests.support.learning import featurize, taught
from tests.support.mail import message


def notice(brand, domain, link, headers=""):
    body = f"Your {brand} account needs attention: https://www.{link}/login"
    return extract(message("Notice", body, f"{brand} <info@{domain}>", headers))


def test_facts_say_what_agrees():
    honest = set(describe_facts(notice("Acme", "mail.acme.co.uk", "acme.co.uk", "Message-ID: <1@acme.co.uk>\n"))[0])
    forged = set(describe_facts(notice("Acme", "other.co.uk", "notother.co.uk", "Message-ID: <1@another.co.uk>\n"))[0])
    assert honest - forged == {
        "display name is in the address: in its domain",
        "Message-ID's domain: the sender's",
        "links lead to: the sender's domain",
        "signs that it is sent openly: 4",
    }


def test_agreement_carries_over_to_unknown_senders_and_is_explained():
    brands = [f"{first}{second}ora" for first in "bdfgk" for second in ("al", "en", "im", "ur")]
    lessons = []
    for brand in brands:
        lessons.append(("ham", featurize(notice(brand, f"{brand}.com", f"{brand}.com"))))
        lessons.append(("spam", featurize(notice(brand, f"{brand[::-1]}.com", f"x{brand[1::-1]}.com"))))
    model = taught(lessons)
    honest, forged = notice("Zuzu", "zuzu.com", "zuzu.com"), notice("Zuzu", "wywy.com", "qvqv.com")
    assert model.score(featurize(honest)).log_odds < 0 < model.score(featurize(forged)).log_odds
    assert dict(gather(model, forged, featurize(forged))[1])["links lead to: other domains only"] > 0
