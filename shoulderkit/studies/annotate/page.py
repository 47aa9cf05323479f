"""The project's report: Dice and correction effort by round."""

from pathlib import Path

import numpy as np

from shoulderkit.arguments import type_checked
from shoulderkit.files import making_output, write_file
from shoulderkit.report.charts import Chart, chart
from shoulderkit.report.markup import render
from shoulderkit.studies.annotate.records import Round
from shoulderkit.studies.annotate.scores import GOAL
from shoulderkit.studies.annotate.standing import status
from shoulderkit.studies.findings import REPORT, require_ours

_DICE = "Mean Dice on the validation patients confirmed by then. A mask begun from a proposal favours that model."
_EFFORT = (
    "Medians over the confirmed cases that each round's model proposed: volume added and removed, over the confirmed "
    "volume, and minutes a case."
)


@type_checked
def report(project: Path | str, out: Path | str | None = None) -> Path:
    """Write report.html to the folder `out`, by default the project's, and return its path."""
    standing, path = status(project), Path(out or project) / REPORT
    page = render("studies/annotate/page.html", standing=standing, charts=_charts(standing.rounds))
    with making_output(path.parent):
        require_ours(path)
        write_file(path, page)
    return path


def _charts(rounds: list[Round]) -> list[Chart]:
    numbers, drawn = [past.number for past in rounds], []

    def column(name: str) -> np.ndarray:
        return np.array([getattr(past, name) for past in rounds], float)

    if len(rounds) > 1:
        with chart(caption=_DICE) as dice:
            dice.axes.axhline(GOAL, color="0.6", linestyle=":", label="goal")
            adopted, before, after = column("adopted") > 0, column("before"), column("after")
            in_use = [before[1], *np.where(adopted, after, before)[1:]]
            dice.axes.plot(numbers, in_use, "o-", label="model in use")
            if not adopted.all():
                dice.axes.plot(numbers, np.where(adopted, np.nan, after), "x", color="0.4", label="not adopted")
            dice.axes.set(xlabel="round", ylabel="Dice", xticks=numbers)
            dice.axes.legend()
        drawn.append(dice)
    if any(past.corrected for past in rounds):
        with chart(caption=_EFFORT) as effort:
            bars = effort.axes.bar(numbers, np.nan_to_num(column("correction")), width=0.6)
            effort.axes.bar_label(bars, [f"{past.minutes:.1f} min" if past.corrected else "" for past in rounds])
            effort.axes.set(xlabel="proposed by the model of round", ylabel="correction, %", xticks=numbers)
            effort.axes.margins(y=0.12)
        drawn.append(effort)
    return drawn
