"""A replay's figures, and the words and tables that the terminal and the HTML report both show."""

import msgspec

from bayesd.evaluation.feedback import REGIMES
from bayesd.evaluation.measures import Band, Cutoff, Results
from bayesd.evaluation.replay import Plan

Rows = list[list[str]]
"""A table: the headings, then the rows."""

STANDARD_BUDGET = 0.1


class Summary(msgspec.Struct):
    """Also the shape of `bayesd evaluate --json`."""

    corpus: str
    scorer: str
    feedback: str
    start: int
    users: int
    ham: int
    spam: int
    roc_error_percent: float
    missed_percent_at_standard_budget: float = msgspec.field(name="missed_percent_at_0.1_percent_fp")
    ham_junked: int
    spam_missed: int
    unsure: int
    confusion: dict[str, dict[str, int]]
    brier_score: float
    calibration: list[Band]
    budget_percent: float
    cutoff: Cutoff | None
    alphas: dict[float, float]
    """The 1-ROCA% of each alpha that was tried on held-out mail."""


def summarise(
    results: Results, corpus: str, scorer: str, plan: Plan, budget: float, alphas: dict[float, float]
) -> Summary:
    confusion = results.confusion()
    ham, spam = confusion["ham"], confusion["spam"]
    return Summary(
        corpus=corpus,
        scorer=scorer,
        feedback=plan.feedback,
        start=plan.start,
        users=plan.users,
        ham=sum(ham.values()),
        spam=sum(spam.values()),
        roc_error_percent=results.roc_error(),
        missed_percent_at_standard_budget=results.missed_at(STANDARD_BUDGET),
        ham_junked=ham["spam"],
        spam_missed=spam["ham"] + spam["unsure"],
        unsure=ham["unsure"] + spam["unsure"],
        confusion=confusion,
        brier_score=results.brier_score(),
        calibration=results.calibration(),
        budget_percent=budget,
        cutoff=results.cutoff_for(budget),
        alphas=alphas,
    )


def method(summary: Summary) -> list[str]:
    start = f"{summary.start:,} hams and {summary.start:,} spams" if summary.start else "an empty model"
    giver = f"{summary.users:,} users" if summary.users > 1 else "one user" if summary.users else "the operator"
    regime = next(text for name, text in REGIMES.items() if name == summary.feedback)
    return [
        f"{summary.ham:,} hams and {summary.spam:,} spams scored by the {summary.scorer} scorer, from {start}.",
        f"Feedback is {summary.feedback}, from {giver}: {regime}.",
    ]


def headlines(summary: Summary) -> list[tuple[str, str, str]]:
    """Each figure's name, value and meaning."""
    total = summary.ham + summary.spam
    return [
        ("1-ROCA%", f"{summary.roc_error_percent:.4f}", "share of (ham, spam) pairs ranked the wrong way round"),
        ("Missed at 0.1% FP", f"{summary.missed_percent_at_standard_budget:.2f}%", "of spam, if 0.1% of ham is junked"),
        ("Ham junked", f"{summary.ham_junked:,}", f"{summary.ham_junked / summary.ham:.2%} of ham"),
        ("Spam not junked", f"{summary.spam_missed:,}", f"{summary.spam_missed / summary.spam:.2%} of spam"),
        ("Unsure", f"{summary.unsure:,}", f"{summary.unsure / total:.2%} of all"),
        ("Brier score", f"{summary.brier_score:.4f}", "mean squared error of the probability"),
    ]


def tables(summary: Summary) -> dict[str, Rows]:
    confusion = [[label, *(f"{count:,}" for count in row.values())] for label, row in summary.confusion.items()]
    bands = [
        [f"{band.low:g} to {band.high:g}", f"{band.messages:,}", f"{band.predicted:.2f}%", f"{band.observed:.2f}%"]
        for band in summary.calibration
    ]
    found = {
        "Verdicts": [["label", "called ham", "unsure", "called spam"], *confusion],
        "Calibration": [["probability", "messages", "spam predicted", "spam found"], *bands],
    }
    if summary.alphas:
        tried = [[f"{alpha:g}", f"{error:.4f}"] for alpha, error in sorted(summary.alphas.items())]
        found["Smoothing, on held-out mail"] = [["alpha", "1-ROCA%"], *tried]
    return found


def best_alpha(alphas: dict[float, float]) -> float:
    return min(alphas, key=alphas.__getitem__)


def advice(summary: Summary) -> tuple[list[str], list[str]]:
    """Sentences on the suggested settings, and the lines to paste into the configuration file."""
    budget, cutoff = f"{summary.budget_percent:g}%", summary.cutoff
    sentences, settings = [], []
    if summary.scorer != "linear":
        settings.append(f'scorer = "{summary.scorer}"')
    if summary.alphas:
        settings.append(f"alpha = {best_alpha(summary.alphas)}")
    if cutoff is None:
        sentences.append(f"No cutoff junks at most {budget} of ham: more than that scored as certain spam.")
    else:
        settings.append(f"spam_cutoff = {cutoff.probability!r}")
        sentences.append(
            f"To junk at most {budget} of ham, use the cutoff below. "
            f"Here it junks {cutoff.ham_junked:,} of the hams and misses {cutoff.spam_missed:,} of the spams."
        )
        if summary.ham * summary.budget_percent < 100:
            sentences.append(f"Take it as a rough guess: {summary.ham:,} hams are too few to measure so low a rate.")
    return sentences, ["[scoring]", *settings] if settings else []
