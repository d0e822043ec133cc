"""A replay as one HTML page that needs no script, network or other file."""

from html import escape
from importlib.resources import files

from bayesd.evaluation.charts import Axis, chart, log_axis
from bayesd.evaluation.measures import Results
from bayesd.evaluation.summary import Rows, Summary, advice, headlines, method, tables

_PERCENT = (0, 25, 50, 75, 100)


def html_report(summary: Summary, results: Results) -> str:
    style = files("bayesd.evaluation").joinpath("report.css").read_text(encoding="utf-8")
    figures = "".join(
        f"<div><dt>{escape(name)}</dt><dd><b>{escape(value)}</b>{escape(meaning)}</dd></div>"
        for name, value, meaning in headlines(summary)
    )
    cards = [_roc(results), _ranking_curve(results), _verdict_curves(results), _calibration(summary)]
    cards += [_card(title, _table(rows)) for title, rows in tables(summary).items()]
    sentences, settings = advice(summary)
    pasted = "\n".join(settings)
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>bayesd evaluation: {escape(summary.corpus)}</title>
<style>{style}</style>
<main>
<h1><small>bayesd evaluation</small>{escape(summary.corpus)}</h1>
<p>{escape(" ".join(method(summary)))} Every message was scored before it could be learned.</p>
<dl>{figures}</dl>
{_card("Suggested settings", f"<pre>{escape(pasted)}</pre>" if pasted else "", " ".join(sentences))}
<div class="cards">{"".join(cards)}</div>
</main>
</html>
"""


def _roc(results: Results) -> str:
    points = results.roc_curve()
    x = log_axis("Ham junked, %", [100 / len(results.ham), 100])
    y = log_axis("Spam missed, %", [50 / len(results.spam), 100])
    note = "Both kinds of mistake at every cutoff. Lower left is better."
    return _card("ROC curve", chart("ROC curve", x, y, {"ROC": points}), note)


def _ranking_curve(results: Results) -> str:
    points = [(len(part.is_spam), part.roc_error()) for part in results.beginnings()]
    counts, errors = zip(*points, strict=True)
    drawn = chart("Learning curve", log_axis("Messages so far", counts), log_axis("1-ROCA%", errors), {"": points})
    return _card("Learning curve: ranking", drawn, "1-ROCA% over all messages so far. Zero is drawn on the floor.")


def _verdict_curves(results: Results) -> str:
    series: dict[str, list[tuple[float, float]]] = {"Spam not junked": [], "Ham junked": [], "Unsure": []}
    for part in results.beginnings():
        junked = part.verdicts == "spam"
        mistakes = (~junked[part.is_spam], junked[~part.is_spam], part.verdicts == "unsure")
        for points, rows in zip(series.values(), mistakes, strict=True):
            points.append((len(junked), 100 * float(rows.mean())))
    counts, rates = zip(*(point for points in series.values() for point in points), strict=True)
    x, y = log_axis("Messages so far", counts), log_axis("Rate, %", [*rates, 50 / len(results.ham)])
    note = "Rates over all messages so far. Zero is drawn on the floor."
    return _card("Learning curve: verdicts", chart("Learning curves of verdicts", x, y, series), note)


def _calibration(summary: Summary) -> str:
    points = [(band.predicted, band.observed) for band in summary.calibration]
    x, y = Axis("Spam predicted, %", _PERCENT), Axis("Spam found, %", _PERCENT)
    drawn = chart("Calibration curve", x, y, {"": points}, dots=True, guide=[(0, 0), (100, 100)])
    return _card("Calibration curve", drawn, "On the dashed line, a probability means what it says.")


def _card(title: str, content: str, note: str = "") -> str:
    paragraph = f"<p>{escape(note)}</p>" if note else ""
    return f"<section><h2>{escape(title)}</h2>{paragraph}{content}</section>\n"


def _table(rows: Rows) -> str:
    headings = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows[1:])
    return f"<table><tr>{headings}</tr>{body}</table>"
