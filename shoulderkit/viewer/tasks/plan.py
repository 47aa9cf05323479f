"""ArthroPlan's workflow: plans start from the scan's bones and from ArthroStage's landmarks, as the user left them.

A plan is automatic, and so follows the bones, until the user changes it. From then on the scene holds it. An edit takes
no new measurement of the bones, since the worker keeps the last shoulders prepared.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.plan.catalogue import load_catalogue
from shoulderkit.pipelines.plan.parts import IMPLANTS
from shoulderkit.pipelines.plan.plans import Plan, plans_from_json, plans_to_json, read_plans
from shoulderkit.progress import Progress, silent
from shoulderkit.structures import MUSCLES
from shoulderkit.viewer.scene import choices, masks, nodes, results
from shoulderkit.viewer.scene.landmark_history import LandmarkHistory
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.tasks.stage import Staging
from shoulderkit.viewer.workflow import Workflow
from shoulderkit.worker.steps import Steps

if TYPE_CHECKING:
    from shoulderkit.pipelines.plan.outcome import Outcome
    from shoulderkit.pipelines.plan.result import PlanResult

Key = tuple[str, str]  # a side, and a kind of prosthesis
_COPY = " copy"


class PlanHistory(LandmarkHistory):
    """Of all the plans of a scan. `restored` is the one that the last undo or redo changed."""

    restored: Key | None = None

    def _places(self) -> dict[str, Any]:
        return choices.of_task(self._volume, self._task) if self._volume else {}

    def _restore(self, places: dict[str, Any]) -> None:
        now = self._places()
        keys = [(side, kind) for side in now | places for kind in IMPLANTS]
        changed = ((side, kind) for side, kind in keys if now.get(side, {}).get(kind) != places.get(side, {}).get(kind))
        self.restored = next(changed, None)
        choices.put(self._volume, self._task, places)


class Planning(Workflow):
    task = "plan"

    def arguments(self, volume: Node) -> dict[str, Any]:
        plans, catalogue = list(self.plans(volume).values()), self.catalogue(volume)
        own = {"plans": plans, "catalogue": catalogue, "implant": self.exported_kind(volume)}
        return Staging(self.session).arguments(volume) | own

    def history(self, volume: Node | None) -> PlanHistory:
        return PlanHistory(volume, self.task)

    def predicting(self, volume: Node, options: Options) -> dict[str, Any]:
        """With the cuff, unless that would replace muscles that the scan has."""
        job = super().predicting(volume, options)
        return job | {"arguments": job["arguments"] | {"outline_cuff": not masks.names(volume, MUSCLES)}}

    # What the scene holds

    def plans(self, volume: Node, copies: bool = False) -> dict[Key, Plan]:
        """The user's own, or else the `copies` that they keep to compare with."""
        chosen, suffix = sorted(choices.of_task(volume, self.task).items()), _COPY * copies
        entries = [named[kind + suffix] for _, named in chosen for kind in IMPLANTS if kind + suffix in named]
        return _by_key(plans_from_json({"plans": entries}, load_catalogue()) if entries else [])

    def set_plan(self, volume: Node, key: Key, plan: Plan | None, copy: bool = False) -> None:
        """None leaves it to the automatic plan."""
        chosen, name = choices.of_task(volume, self.task), key[1] + _COPY * copy
        named = {other: entry for other, entry in chosen.get(key[0], {}).items() if other != name}
        if plan:
            (named[name],) = plans_to_json([plan])["plans"]
        choices.put(volume, self.task, chosen | {key[0]: named})

    def catalogue(self, volume: Node) -> Path | None:
        return Path(path) if (path := nodes.get_data(volume, "Catalogue")) else None

    def set_catalogue(self, volume: Node, path: Path | str | None) -> None:
        nodes.set_data(volume, "Catalogue", str(Path(path).absolute()) if path else None)

    def exported_kind(self, volume: Node) -> str | None:
        """None for both."""
        return nodes.get_data(volume, "Prosthesis")

    def set_exported_kind(self, volume: Node, kind: str | None) -> None:
        if kind not in (None, *IMPLANTS):
            raise RefusedInput(f"The implant is {' or '.join(IMPLANTS)}.")
        nodes.set_data(volume, "Prosthesis", kind)

    # Following the edits

    def is_stale(self, volume: Node) -> bool:
        return super().is_stale(volume) and self.current_result(volume) is None

    def current_result(self, volume: Node) -> PlanResult | None:
        """Of the bones as they are now. Those of its plans that are `behind` have been edited since."""
        measured = self.session.measured
        is_current = measured is not None and _of_bones(measured) == _of_bones(self.state(volume))
        return cast("PlanResult", self.session.result) if is_current else None

    def behind(self, volume: Node) -> list[Key]:
        if (result := self.current_result(volume)) is None:
            return []
        shown, plans = _by_key(self.session.measured.arguments["plans"]), self.plans(volume)
        return [key for key in shown | plans if key[0] in result.site_keys and shown.get(key) != plans.get(key)]

    def catch_up(self, volume: Node, progress: Progress = silent) -> Steps[None]:
        """Put the plans that are `behind` into the result, and into the scene's table."""
        for key in self.behind(volume):
            measured, plan = self.session.measured, self.plans(volume).get(key)
            outcome = yield from self.evaluate(volume, key[0], plan or key[1], True, progress)
            if self.session.measured is not measured or (result := self.current_result(volume)) is None:
                return
            shown = _by_key(measured.arguments["plans"]) | {key: plan}
            plans = [shown[listed] for listed in sorted(shown) if shown[listed]]
            self.session.measured = measured._replace(arguments=measured.arguments | {"plans": plans})
            self.session.result = result.revised(outcome)
            yield None
            results.store(volume, self.session.result, self._options(volume))

    def evaluate(
        self, volume: Node, side: str, plan: Plan | str, with_motion: bool = True, progress: Progress = silent
    ) -> Steps[Outcome]:
        """Of any plan, or of the automatic one of that kind. `progress` is called only if the bones need preparing."""
        arguments = {"plan": plan, "catalogue": self.catalogue(volume), "with_motion": with_motion}
        return self._on_site("evaluate_kept", volume, side, progress, **arguments)

    def seated(self, volume: Node, plan: Plan, progress: Progress = silent) -> Steps[Plan]:
        return self._on_site("seat_kept", volume, plan.side, progress, plan=plan)

    def open_plans(self, volume: Node, path: Path, progress: Progress = silent) -> Steps[list[Key]]:
        """All those of a plan.json, or none if one is refused."""
        checked = []
        for plan in read_plans(path, self.catalogue(volume)):
            checked.append((yield from self.evaluate(volume, plan.side, plan, False, progress)).plan)
        for key, plan in _by_key(checked).items():
            self.set_plan(volume, key, plan)
        return list(_by_key(checked))

    def _on_site(self, job: str, volume: Node, side: str, progress: Progress, **arguments: Any) -> Steps[Any]:
        result = self.current_result(volume) or (yield from self.refresh(volume, progress))
        while True:
            if not (key := cast("PlanResult", result).site_keys.get(side)):
                raise RefusedInput(f"The plan is of a {side} shoulder, and no such shoulder can be planned here.")
            call = self.session.worker.call(f"shoulderkit.pipelines.plan.editing:{job}", key=key, **arguments)
            if answer := (yield from nodes.while_in_scene(volume, call)):
                return answer
            result = yield from self.refresh(volume, progress)  # the worker has ended since, or has turned elsewhere

    def _job(self, name: str, volume: Node, progress: Progress, **job: Any) -> Steps[Any]:
        """The panel has both kinds, whichever is exported."""
        if name == "jobs:measure":
            job["arguments"] = job["arguments"] | {"implant": None}
        return super()._job(name, volume, progress, **job)


def _by_key(plans: list[Plan]) -> dict[Key, Any]:
    return {(plan.side, plan.implant): plan for plan in plans}


def _of_bones(state: Any) -> Any:
    return state._replace(arguments=state.arguments | {"plans": None, "implant": None})
