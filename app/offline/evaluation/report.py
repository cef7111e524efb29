"""A self-contained HTML report."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from app.offline.calibration.rates import compute_error_curve
from app.offline.evaluation.result import Evaluation, Results

HTML_PREFIX = (
    '<!doctype html><html lang="en"><meta charset="utf-8">\n'
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    "<title>larkface evaluation</title>"
)
_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto; margin-bottom: 1rem }
th, td { padding: .25rem .75rem; border-bottom: 1px solid #ddd; text-align: left }
.figures td { font-variant-numeric: tabular-nums; white-space: nowrap }
.figures :is(th, td):not(:first-child) { text-align: right }
img { width: 30rem; max-width: 100% }
p { overflow-wrap: anywhere }
"""


def render_html_report(results: Results, evaluations: Sequence[Evaluation]) -> str:
    notes = [
        *results.notes,
        "FMR is the share of impostor pairs that match, and FNMR the share of genuine pairs that "
        "do not. A pair with a refused photo counts as not matched.",
    ]
    return "\n".join(
        [
            f"{HTML_PREFIX}<style>{_STYLE}</style>",
            f"<h1>larkface evaluation</h1><p>{escape(results.data)}</p>",
            _render_table(results.build_table(), "figures"),
            *(f"<p>{escape(note)}</p>" for note in notes),
            "<h2>Error rates</h2>",
            *_render_curves(evaluations),
            "<h2>Scores</h2>",
            *(_render_histogram(evaluation) for evaluation in evaluations),
            _render_refusals(results),
            "</html>",
        ]
    )


def _render_table(rows: Sequence[Sequence[str]], css_class: str) -> str:
    def render_row(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    lines = [render_row(rows[0], "th"), *(render_row(cells, "td") for cells in rows[1:])]
    return f'<table class="{css_class}">{"".join(lines)}</table>'


def _render_refusals(results: Results) -> str:
    rows = [[photo.photo, photo.detail] for photo in results.list_refused_photos()]
    return (
        f"<h2>Refused photos</h2>{_render_table([['Photo', 'Reason'], *rows], 'refused')}"
        if rows
        else ""
    )


def _create_axes(title: str, x: str, y: str) -> Axes:
    axes = Figure(figsize=(5.6, 4.2), layout="constrained").subplots()
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)
    return axes


def _render_image(axes: Axes) -> str:
    axes.legend()
    file = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img alt="{escape(axes.get_title())}" src="{source}">'


def _render_curves(evaluations: Sequence[Evaluation]) -> list[str]:
    roc = _create_axes("ROC", "False-match rate", "True-match rate")
    det = _create_axes("DET", "False-match rate", "False-non-match rate")
    min_fmr = min(max(1 / len(evaluations[0].impostor), _DET_TICKS[0]), 0.01)
    for evaluation in evaluations:
        curve = compute_error_curve(evaluation.genuine, evaluation.impostor)
        roc.plot(curve.fmr, 1 - curve.fnmr, label=evaluation.result.name)
        det.plot(*np.clip([curve.fmr, curve.fnmr], 1e-9, 1 - 1e-9), label=evaluation.result.name)
    roc.set(xscale="log", xlim=(min_fmr, 1), ylim=(0, 1.01))
    labels = [f"{100 * tick:g}%" for tick in _DET_TICKS]
    det.set_xscale("function", functions=(ndtri, ndtr))
    det.set_yscale("function", functions=(ndtri, ndtr))
    det.set_xticks(_DET_TICKS, labels)
    det.set_yticks(_DET_TICKS, labels)
    det.set(xlim=(min_fmr, 0.8), ylim=(0.001, 0.97))
    return [_render_image(roc), _render_image(det)]


def _render_histogram(evaluation: Evaluation) -> str:
    axes = _create_axes(f"Scores of {evaluation.result.name}", "Score", "Share of pairs")
    scores_by_class = {"Impostor": evaluation.impostor, "Genuine": evaluation.genuine}
    finite = {label: scores[np.isfinite(scores)] for label, scores in scores_by_class.items()}
    edges = np.histogram_bin_edges(np.concatenate(list(finite.values())), 50)
    for label, scores in finite.items():
        fractions = np.histogram(scores, edges)[0] / len(scores_by_class[label])
        axes.stairs(fractions, edges, fill=True, alpha=0.55, label=label)
    if served := evaluation.result.served:
        axes.axvline(served.threshold, color="black", linestyle="--", label="Served threshold")
    return _render_image(axes)
