"""The tables and charts of a reader study's report. report.html lays them out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from shoulderkit.report.charts import Chart, chart
from shoulderkit.report.markup import render
from shoulderkit.stats.intervals import Figures
from shoulderkit.studies.findings import Table, number, p_value

_MODEL_MEANINGS = {
    "morphology rule": "The morphology rule is no trained model, but a fixed baseline on the bones' grades. "
    "It answers reverse where the head is eccentric, or where large osteophytes go with no joint space, and else "
    "anatomic. It knows nothing of the rotator cuff or the patient.",
    "geometric grade": "A geometric grade is measured on the whole surfaces, against fixed limits.",
    "ArthroNet+": "ArthroNet+ is the network that grades the joint.",
}
_TERMS = (
    "The logistic consensus weighs the readers' answers, and is scored on cases that it was not fitted to. "
    "κ is 0 for agreement by chance and 1 for full agreement. Entropy is 0 for a unanimous vote."
)
_READER, _MODEL, _MAJORITY = "#1f6aa5", "#d98a00", "#5b6878"


def render_report(questions: Sequence[Figures], design: Sequence[str]) -> str:
    """`design` is sentences on how the study was run."""
    shown = [_Question(figures) for figures in questions]
    return render("studies/study/report.html", questions=shown, design=design, number=number, confusion=_confusion)


def _confusion(classes: Sequence[str], scores: Figures) -> Table:
    return ["", *classes], [[name, *row] for name, row in zip(classes, scores["confusion"], strict=True)]


class _Question:
    def __init__(self, figures: Figures) -> None:
        self.figures, self.classes, model = figures, figures["classes"], figures["model"]
        name = model.get("name", "model")
        self.model_title = name[:1].upper() + name[1:]
        self.explanations = [*(text for key, text in _MODEL_MEANINGS.items() if key.lower() in name.lower()), _TERMS]
        self.scored = [(name, scores, _READER) for name, scores in figures["readers"].items()]
        self.scored.append(("Majority, ties left out", figures["majority"]["decided"], _MAJORITY))
        if model["n"]:
            self.scored.append((self.model_title, model, _MODEL))

    def accuracy_table(self) -> Table:
        recalls = [f"Recall {name}" for name in self.classes]
        return ["", "n", "Missing", "Accuracy", "Macro F1", "κ", *recalls, "Seconds"], [
            [
                name,
                scores["n"],
                scores["absent"],
                number(scores["accuracy"], scores.get("interval")),
                number(scores.get("macro_f1"), scores.get("macro_f1_interval")),
                number(scores.get("kappa")),
                *(number(scores["classes"][choice]["recall"]) if scores["n"] else None for choice in self.classes),
                number(scores.get("median_seconds"), digits=1),
            ]
            for name, scores, _ in self.scored
        ]

    def accuracy_chart(self) -> Chart:
        rows = [(name, scores, colour) for name, scores, colour in self.scored if scores["n"]]
        caption = "Accuracy with its interval. The dotted line is the readers' mean."
        with chart(6.5, 1 + 0.22 * len(rows), caption) as drawn:
            for row, (_, scores, colour) in enumerate(rows):
                drawn.axes.plot(scores["interval"], [row, row], scores["accuracy"], row, "o", color=colour)
            drawn.axes.axvline(self.figures["all_readers"]["accuracy"], color=_READER, linestyle=":")
            drawn.axes.set_yticks(range(len(rows)), [name[:30] for name, *_ in rows])
            drawn.axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel="Accuracy")
        return drawn

    def vote_charts(self) -> list[Chart]:
        cases = [case for case in self.figures["cases"].values() if case["entropy"] is not None]
        with chart(3.5, 2.8, "The entropy of each case's votes: 0 is unanimous.") as entropies:
            entropies.axes.stairs(sorted(case["entropy"] for case in cases), fill=True, color=_READER)
            highest = np.log2(max(len(self.classes), 2))
            entropies.axes.set(xlabel="Cases, sorted", ylabel="Entropy, bits", ylim=(0, highest))
        right = Counter(case["votes"][self.classes.index(case["reference"])] for case in cases)
        counts = range(self.figures["n_readers"] + 1)
        with chart(3.5, 2.8, "How many readers were right on each case.") as votes:
            votes.axes.bar(counts, [right[count] for count in counts], color=_READER)
            votes.axes.locator_params(integer=True)
            votes.axes.set(xlabel="Readers who chose the reference", ylabel="Cases")
        return [entropies, votes]

    def kappa_table(self) -> Table:
        names = [name for name, scores in self.figures["readers"].items() if scores["n"]]
        kappas = {frozenset(pair["readers"]): number(pair["kappa"]) for pair in self.figures["reader_pairs"]}
        return ["", *names], [[name, *(kappas.get(frozenset([name, other])) for other in names)] for name in names]

    def repeats_table(self) -> Table:
        return ["Reader with themselves", "Repeats", "Same answer", "κ"], [
            [name, repeats["n"], number(repeats["same"]), number(repeats["kappa"])]
            for name, reader in self.figures["readers"].items()
            if (repeats := reader["repeats"])
        ]

    def subgroup_tables(self) -> list[Table]:
        tables: list[Table] = []
        for detail in ("hospital", "seniority"):
            rows = [
                [
                    name,
                    group["readers"],
                    number(group["accuracy"], group["interval"]),
                    number(group["fleiss"]["kappa"], group["fleiss"].get("interval")),
                ]
                for name, group in self.figures[f"by_{detail}"].items()
            ]
            tables.append(([detail.capitalize(), "Readers", "Mean accuracy", "Fleiss' κ"], rows))
        rows = [
            [level, group["n"], number(group["accuracy"])] for level, group in self.figures["by_confidence"].items()
        ]
        tables.append((["Confidence", "Answers", "Accuracy"], rows))
        return [table for table in tables if table[1]]

    def comparison_table(self) -> Table:
        model, counts = self.figures["model"], ("n", "only_first_right", "only_second_right")
        return ["Against", "n", "Only it is right", "Only they are right", "p", "p after Holm"], [
            [name, *map(test.get, counts), p_value(test["p"]), p_value(test.get("holm_p"))]
            for name, test in [("Majority", model["against_majority"]), *model["against_readers"].items()]
        ]

    def votes_table(self) -> Table:
        return ["Case", "Reference", *self.classes, "Entropy", "Majority", self.model_title], [
            [name, case["reference"], *case["votes"], number(case["entropy"]), case["majority"], case["model"]]
            for name, case in self.figures["cases"].items()
        ]
