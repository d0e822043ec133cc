"""The tags that other filters put in a subject, such as ***SPAM*** or [Possible Spam: 7.3].

They are left out of every extract, so that a model taught from another filter's Junk folder does not rely on them.
A tag holds only the words listed here, so a sender can hide no text in one.
"""

import re

_DOUBT = rb"possibl[ey]|probabl[ey]|suspect(?:ed)?|likely|potential|definitely|certain|maybe|is|high|low"
_KIND = rb"spam|junk|bulk|phish(?:ing)?|fraud|virus|unchecked|disarmed|" + "спам|СПАМ|垃圾邮件|迷惑メール".encode()
_DEGREE = rb"verdacht|suspect(?:ed)?|detected|warning|alert|score|level|low|med(?:ium)?|high|(?:e-?)?mail|message"
_WORDS = rb"(?:(?:%b)[ _-])?(?:%b)(?:[ _:-]{0,2}(?:%b))?[ :=(]{0,3}[\d./%%]{0,12}\)?" % (_DOUBT, _KIND, _DEGREE)
_TAG = re.compile(
    rb"(?:[\[{(<]{1,2}[*!? ]{0,6}(?i:%b)[*!? ]{0,6}[\]})>]{1,2}|[*+=#]{2,9} ?(?i:%b)[!? ]{0,3}[*+=#]{2,9}):? ?"
    rb"|\A(?i:%b): " % (_WORDS, _WORDS, _WORDS)
)
_ANY_KIND = re.compile(_KIND)


def untagged(subject: bytes) -> bytes:
    """A reply keeps the tag after its Re:, so one in brackets or stars is removed wherever it stands."""
    return _TAG.sub(b"", subject).strip() if _ANY_KIND.search(subject.lower()) else subject
