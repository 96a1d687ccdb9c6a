"""Results as HTML, in colours that suit a light and a dark notebook."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .evaluation import Evaluation
    from .results import Revision, Token

HUNK = re.compile(r"@@ -\S+ \+(\d+)")
TINTS = {"+": "rgba(46,160,67,.15)", "-": "rgba(248,81,73,.15)"}
# The diagram's side and the room for its labels, in pixels.
SIDE, MARGIN = 260, 44


def revision(shown: "Revision", has_warnings: bool = True) -> str:
    if shown.confidence is None:
        heading = f"<b>No confidence</b>; the status is {escape(shown.status)}"
    else:
        extent = f" ({shown.range[0]:.0%} to {shown.range[1]:.0%})" if shown.range else ""
        heading = f"<b>{shown.confidence:.0%}</b>{extent}: {escape(str(shown.decision))}"
    if shown.confidence_after_tests is not None:
        heading = f"<b>{shown.confidence_after_tests:.0%}</b> now that it has passed; beforehand {heading}"
    legend = "The stronger a token's orange, the less sure the model was."
    notes = [legend, *filter(None, [shown.objection]), *(shown.warnings if has_warnings else [])]
    return f"<p>{heading}</p><pre>{''.join(_diff_lines(shown))}</pre>{_small(notes)}"


def _diff_lines(shown: "Revision") -> Iterator[str]:
    pieces: dict[int, list[tuple[str, Token]]] = defaultdict(list)
    for token in shown.tokens:
        for offset, piece in enumerate(token.text.split("\n")):
            pieces[token.line + offset].append((piece, token))
    number = 0
    for line in shown.diff.rstrip("\n").split("\n"):
        mark, code = line[:1], escape(line[1:])
        if hunk := HUNK.match(line):
            number = int(hunk[1])
        elif not number:
            continue
        elif mark in ("+", " "):
            code = _shaded(line[1:], pieces[number])
            number += 1
        yield f'<div style="background:{TINTS.get(mark, "none")}">{escape(mark)}{code}</div>'


def _shaded(code: str, pieces: list[tuple[str, "Token"]]) -> str:
    """The model may have seen other indentation, or no tokens at all here, so the line's own text is what shows."""
    shaded, start = [], 0
    for piece, token in pieces:
        word = piece.strip()
        if word and (found := code.find(word, start)) >= 0:
            probability = math.exp(token.logprob)
            title = escape(f"{probability:.0%}; its rival was {token.rival!r}")
            style = f"background:rgba(230,159,0,{0.7 * (1 - probability):.2f})"
            shaded += [escape(code[start:found]), f'<span style="{style}" title="{title}">{escape(word)}</span>']
            start = found + len(word)
    return "".join(shaded) + escape(code[start:])


def evaluation(shown: "Evaluation") -> str:
    def x(share: float) -> float:
        return MARGIN + SIDE * share

    def y(share: float) -> float:
        return 12 + SIDE * (1 - share)

    ticks = "".join(
        f'<text x="{x(tick)}" y="{y(0) + 16}">{tick:g}</text><text x="{x(0) - 14}" y="{y(tick) + 4}">{tick:g}</text>'
        for tick in (0, 0.5, 1)
    )
    dots = "".join(
        f'<circle cx="{x(one.mean_confidence):.1f}" cy="{y(one.share_correct):.1f}" fill="#3987e5"'
        f' r="{3 + 9 * math.sqrt(one.n / shown.n):.1f}"><title>{one.n} rows: it said {one.mean_confidence:.0%},'
        f" and {one.share_correct:.0%} were correct</title></circle>"
        for one in shown.bins
    )
    diagram = (
        f'<svg role="img" aria-label="Reliability diagram" width="{x(1) + 16}" height="{y(0) + MARGIN}"'
        f' fill="currentColor" font-size="12" text-anchor="middle">'
        f'<path d="M{x(0)} {y(1)}V{y(0)}H{x(1)}M{x(0)} {y(0)}L{x(1)} {y(1)}" fill="none" stroke="gray"/>{ticks}{dots}'
        f'<text x="{x(0.5)}" y="{y(0) + 34}">confidence</text>'
        f'<text transform="translate(10 {y(0.5)}) rotate(-90)">share correct</text></svg>'
    )
    skill = "" if shown.skill is None else f"; skill <b>{shown.skill:.3f}</b>"
    heading = f"{shown.n} rows; ECE <b>{shown.ece:.3f}</b>, where perfect calibration shows {shown.ece_noise_floor:.3f}"
    return f"<p>{heading}{skill}</p>{diagram}{_small(shown.warnings)}"


def _small(notes: Iterable[str]) -> str:
    return f"<p><small>{'<br>'.join(map(escape, notes))}</small></p>"
