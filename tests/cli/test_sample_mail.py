import email
import email.policy
import re

import pytest

from bayesd.cli.sample_mail import sample_mail


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_samples_are_distinct_well_formed_and_name_only_example_domains(label):
    samples = sample_mail(label, 200, 0)
    parsed = [email.message_from_bytes(raw, policy=email.policy.default) for raw in samples]
    texts = {message.get_body().get_content() for message in parsed}
    assert len(texts) == len({message["Message-ID"] for message in parsed}) == 200
    assert not any(part.defects for message in parsed for part in message.walk())
    assert all(raw.isascii() and raw.count(b"\n") == raw.count(b"\r\n") for raw in samples)
    everything = " ".join([*texts, *(value for message in parsed for value in message.values())])
    hosts = re.findall(r"(?:@|://)([\w.-]+)", everything)
    assert {".".join(host.split(".")[-2:]) for host in hosts} <= {"example.com", "example.org", "example.net"}


def test_the_seed_decides():
    assert sample_mail("spam", 5, 1) == sample_mail("spam", 9, 1)[:5]
    assert not set(sample_mail("spam", 50, 1)) & set(sample_mail("spam", 50, 2))
