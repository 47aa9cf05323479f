"""What each module adds to the shared workflow and panel."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shoulderkit.viewer.session import Session
    from shoulderkit.viewer.workflow import Workflow

_WORKFLOWS = {
    "segment": "bones:Bones",
    "stage": "stage:Staging",
    "deltoid": "deltoid:Muscles",
    "cuff": "deltoid:Muscles",
    "plan": "plan:Planning",
    "xray": "xray:Radiographs",
    "mri": "mri:Scapulae",
}


def workflow_for(task: str, session: Session) -> Workflow:
    """For a row of `TASKS`. A class that serves several tasks takes the name of any but its first."""
    kind = resolve_name(f"{__name__}.{_WORKFLOWS[task]}")
    return kind(session) if kind.task == task else kind(session, task)
