"""Following a plan while it is edited. The last scan's shoulders stay prepared, so that an edit takes no meshing."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shoulderkit.pipelines.plan.assembly import Assembly
from shoulderkit.pipelines.plan.automatic import automatic_plan
from shoulderkit.pipelines.plan.basis import is_stale
from shoulderkit.pipelines.plan.catalogue import Catalogue, load_catalogue
from shoulderkit.pipelines.plan.definitions import STALE
from shoulderkit.pipelines.plan.frames import matrix_of
from shoulderkit.pipelines.plan.glenoid_search import seated_pose
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.plans import Plan
from shoulderkit.pipelines.plan.site import Site
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.threads import one_blas_thread

_SITES: dict[str, Site] = {}


def keep_sites(sites: Mapping[str, Site]) -> dict[str, str]:
    """In place of those kept so far. Returns each side's key, the same for the same bones in the same place."""
    keys = {side: f"{site.basis} {matrix_of(site.frame).tolist()}" for side, site in sites.items()}
    _SITES.clear()
    _SITES.update({keys[side]: site for side, site in sites.items()})
    return keys


def kept_site(key: str) -> Site | None:
    return _SITES.get(key)


def evaluate(site: Site, plan: Plan | str, catalogue: Catalogue, with_motion: bool = True) -> Outcome:
    """Of a plan, or of the automatic plan of that kind."""
    assembly = automatic_plan(site, plan, catalogue) if isinstance(plan, str) else Assembly(site, plan, catalogue)
    outcome = Outcome.of(assembly, with_motion)
    if isinstance(plan, str) or not plan.basis.bones:
        return replace(outcome, plan=replace(outcome.plan, basis=site.basis))
    if is_stale(plan, site.basis):
        outcome.shoulder.flags.insert(0, STALE())
    return outcome


@one_blas_thread()
def evaluate_kept(
    key: str, plan: Plan | str, catalogue: Path | None = None, with_motion: bool = True, progress: Progress = silent
) -> Outcome | None:
    """A job for the viewer's worker. None if this process no longer has that shoulder, which must be measured again."""
    site = kept_site(key)
    return evaluate(site, plan, load_catalogue(catalogue), with_motion) if site else None


def seat_kept(key: str, plan: Plan, progress: Progress = silent) -> Plan | None:
    """A job, as `evaluate_kept` is: the plan with its glenoid component just seated."""
    site = kept_site(key)
    return replace(plan, glenoid=seated_pose(site, plan)) if site else None
