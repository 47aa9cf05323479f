"""`shoulderkit evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output, write_file
from shoulderkit.pipelines import TRAINED_TASKS
from shoulderkit.pipelines.references import fingerprints_of
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.records import write_record
from shoulderkit.runtime.devices import choose_device
from shoulderkit.tables import column_name
from shoulderkit.training.evaluation import pseudonymise, trained_on_cases
from shoulderkit.training.plan import require_choice

_UNLISTED = "The model does not list the scans that it trained on, so make sure that none of them is in the table."
_TRAINING_SPLIT = (
    "These rows are the table's training split. If the model learnt from them in another form, such as cropped or "
    "resampled, the scores are its fit to its training data, not its accuracy."
)


@type_checked
def evaluate(
    task: str,
    cases: Path | str,
    out: Path | str,
    *,
    model: Path | str | None = None,
    split: str | None = None,
    compare: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Any:
    """Score a model against the table's masks or labels, and beside another tool's in the column `compare`.

    Cases that the model trained on, and their patients' other cases, are set aside whatever their split.
    Returns the content of `out`/evaluation.json, as a dataclass that prints as tables. For `xray`, evaluation.html
    has those and the Bland-Altman plots.
    """
    task_row = require_choice(TRAINED_TASKS, task, "task")
    loaded, chosen_device = task_row.loader.read_model(task_row.model, model), choose_device(device)
    target, report, split = Path(out) / "evaluation.json", Path(out) / "evaluation.html", split and split.lower()
    read_table = task_row.part("training.readings:read_readings", default="shoulderkit.cases:read_cases")
    table = pseudonymise(read_table(cases, task_row.training_columns))
    chosen = [case for case in table if (case.split == split if split else case.split != "train")]
    if not chosen:
        raise RefusedInput(f"No row of the table is in the split {split}." if split else "Every row is for training.")

    def was_trained_on(case: Case) -> bool:
        progress(0.1 * table.index(case) / len(table), "Looking for cases that the model trained on")
        return bool(loaded.trained_on and loaded.trained_on & fingerprints_of(case, task_row))

    set_aside = trained_on_cases(chosen, table, was_trained_on)
    count = f"{len(set_aside)} of {len(chosen)} cases were set aside, as the model trained on them or their patients"
    if len(set_aside) == len(chosen):
        raise RefusedInput(
            f"{count}. A score on training data says nothing of accuracy: hold some patients out of training, "
            "with `test` in the column split."
        )
    with making_output(target.parent):
        target.unlink(missing_ok=True)
        report.unlink(missing_ok=True)
    held_out, other = [case for case in chosen if case.name not in set_aside], compare and column_name(compare)
    score = task_row.part("training.evaluation:score")
    evaluation = score(held_out, loaded, other or None, device, portion(progress, 0.1, 1))
    notes = [
        _TRAINING_SPLIT if split == "train" else None,
        None if loaded.trained_on else _UNLISTED,
        chosen_device.note,
        f"{count}." if set_aside else None,
    ]
    evaluation = replace(evaluation, set_aside=set_aside, notes=list(filter(None, notes)))
    if hasattr(evaluation, "html"):
        write_file(report, evaluation.html())
    write_record(target, evaluation)
    return evaluation
