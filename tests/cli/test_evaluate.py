import json
import os
import tomllib

import pytest
from sklearn.metrics import roc_auc_score

from tests.support.browser import chromium
from tests.support.daemon import run_bayesd
from tests.support.mail import samples

COUNT = 80


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus") / "<i>mail"
    for label in ("ham", "spam"):
        (folder / label).mkdir(parents=True)
        for number, raw in enumerate(samples(label, COUNT)):
            (folder / label / str(number)).write_bytes(raw)
    lines = (f"{label} {label}/{number}\n" for number in range(COUNT) for label in ("ham", "spam"))
    (folder / "index").write_text("".join(lines))
    return folder


def figures(*args):
    return json.loads(run_bayesd("evaluate", *args, "--json").stdout)


def test_results_follow_the_index_and_give_the_printed_figures(corpus, tmp_path):
    summary = figures(corpus, "--feedback", "noisy", "--results", tmp_path / "results", "--data", tmp_path / "data")
    labels, verdicts, scores = zip(*map(str.split, (tmp_path / "results").read_text().splitlines()), strict=True)
    assert labels == ("ham", "spam") * COUNT
    assert summary["roc_error_percent"] == pytest.approx(100 - 100 * roc_auc_score(labels, [*map(float, scores)]))
    assert summary["unsure"] == verdicts.count("unsure") < 2 * COUNT
    assert not (tmp_path / "data").exists()


def test_the_suggested_settings_can_be_pasted_and_do_what_they_say(corpus, tmp_path):
    flags = corpus, "--start", 20, "--budget", "0%"
    printed = run_bayesd("evaluate", *flags, "--scorer", "fisher").stdout.decode()
    pasted = printed[printed.index("[scoring]") :]
    assert set(tomllib.loads(pasted)["scoring"]) == {"scorer", "spam_cutoff"}
    (tmp_path / "pasted.toml").write_text(pasted)
    summary = figures(*flags, "--config", tmp_path / "pasted.toml")
    assert (summary["scorer"], summary["ham"], summary["ham_junked"]) == ("fisher", COUNT - 20, 0)
    assert f"misses {summary['spam_missed']} of the spams" in printed


def test_mailboxes_and_a_chosen_alpha(corpus):
    mailboxes = "--ham", corpus / "ham", "--spam", corpus / "spam"
    chosen = figures(*mailboxes, "--choose-alpha")
    assert (chosen["scorer"], chosen["ham"], chosen["spam"]) == ("naive-bayes", COUNT, COUNT)
    best = min(chosen["alphas"], key=chosen["alphas"].get)
    assert figures(*mailboxes, "--scorer", "naive-bayes", "--alpha", best) == chosen | {"alphas": {}}
    assert figures(*mailboxes, "--scorer", "naive-bayes", "--alpha", 50)["brier_score"] != chosen["brier_score"]


def test_the_report_stands_alone_in_a_browser(corpus, tmp_path):
    report = tmp_path / "report.html"
    summary = figures(corpus, "--users", 3, "--report", report)
    with chromium() as browser:
        page = browser.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert requests == [report.as_uri()]
        assert str(corpus) in page.inner_text("h1")
        assert f"{summary['roc_error_percent']:.4f}" in page.inner_text("dl")
        for name in ("ROC curve", "Learning curve"):
            assert page.get_by_role("img", name=name, exact=True).locator(".curve").bounding_box()["width"] > 100


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--ham", "."], "either CORPUS, or both"),
        (["--results", "/no/such/folder/results"], "cannot write"),
        (["--start", COUNT], "leaves no ham"),
        (["--users", "-1"], "whole number"),
        (["--budget", "nan"], "percentage"),
        (["--alpha", "-1"], "alpha"),
        (["--choose-alpha", "--scorer", "fisher"], "measures naive-bayes"),
    ],
)
def test_bad_flags_get_one_line(corpus, flags, cause):
    done = run_bayesd("evaluate", corpus, *flags, code=None)
    assert done.returncode in (os.EX_USAGE, os.EX_DATAERR, os.EX_CONFIG)
    assert cause in done.stderr.decode() and done.stderr.count(b"\n") == 1


def test_a_skipped_message_shows_in_the_exit_code(site):
    ham, spam = site.save("ham", [*samples("ham", 5), b""]), site.save("spam", samples("spam", 5))
    done = site.run("evaluate", "--ham", ham, "--spam", spam, "--json", code=os.EX_DATAERR)
    assert b"skipped" in done.stderr
    assert json.loads(done.stdout)["ham"] == 5
