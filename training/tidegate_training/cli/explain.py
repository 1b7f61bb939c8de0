"""`tidegate explain`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.cli import options
from tidegate_training.cli import require_extra, require_free

if TYPE_CHECKING:
    from tidegate_training.reports.explanation import Explanation

_RAISES, _LOWERS = (255, 120, 110), (130, 175, 255)


def explain(
    text: Annotated[str, typer.Argument(help="A comment, or - for standard input.")],
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that page.")] = False,
    as_json: options.Json = False,
    samples: Annotated[
        int, typer.Option(min=10, max=20_000, help="How many variants of the text to score.")
    ] = 600,
    model: options.Model = None,
    policy: options.Policy = None,
    triton: options.Triton = None,
    config: options.Config = None,
) -> None:
    """Show which words raise and lower each label's score."""
    require_extra()
    require_free(html, ".html", overwrite=overwrite)
    from tidegate.moderator import Moderator
    from tidegate_training.reports import explanation as lime
    from tidegate_training.reports.html import render

    if text == "-":
        text = sys.stdin.read(lime.MAX_CHARACTERS + 2).removesuffix("\n")
    settings = options.load_settings(config, model=model, policy=policy, triton=triton)
    with Moderator.from_settings(settings) as moderator:
        explanation = lime.explain(moderator, text, samples)
    if html:
        html.write_bytes(render("explanation.html", explanation=explanation))
    if as_json:
        verdict = explanation.verdict
        stated = {key: getattr(verdict, key) for key in ("model", "action", "reasons", "scores")}
        print(json.dumps(stated | {"weights": explanation.weights}))
    else:
        _show(explanation)


def _show(explanation: Explanation) -> None:
    from rich.text import Text

    from tidegate.cli.display import console, inert

    out, verdict = console(), explanation.verdict
    out.print(f"{verdict.model} says {verdict.action}", *(f"({why})" for why in verdict.reasons))
    for label in explanation.labels():
        strongest = (f"{inert(w)} {weight:+.2f}" for w, weight in explanation.strongest(label))
        heading = Text(f"\n{inert(label)} {verdict.scores[label]:.2f}", "bold")
        out.print(heading, words := ", ".join(strongest), sep="   ")
        if words:
            pieces = explanation.pieces(label)
            out.print(Text.assemble(*((inert(p, len(p)), _style(s)) for p, s in pieces)))


def _style(strength: float) -> str:
    shade = (255 - round(abs(strength) * (255 - c)) for c in (_RAISES if strength > 0 else _LOWERS))
    return f"black on rgb({','.join(map(str, shade))})" if strength else ""
