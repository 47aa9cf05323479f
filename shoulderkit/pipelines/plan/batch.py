"""Planning in a batch: both kinds, unless a table's column `implant` names one."""

from pathlib import Path
from typing import Any

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines import batch
from shoulderkit.pipelines.plan.parts import IMPLANTS


class Batch(batch.Batch):
    def arguments(self, case: Case, reference: Path | None) -> dict[str, Any]:
        if (implant := case.cells.get("implant", "").lower() or None) not in (None, *IMPLANTS):
            raise RefusedInput(f"The table's column implant holds {' or '.join(IMPLANTS)}, or is empty for both.")
        return {"implant": implant}
