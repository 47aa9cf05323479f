"""ArthroPlan: each shoulder's plans, automatic or given, with their numbers and pictures."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.bones import definitions as bones
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.plan import definitions as words
from shoulderkit.pipelines.plan.basis import basis_of, require_same_scan
from shoulderkit.pipelines.plan.catalogue import load_catalogue
from shoulderkit.pipelines.plan.cuff import NO_MUSCLES, measure_cuff
from shoulderkit.pipelines.plan.editing import evaluate, keep_sites
from shoulderkit.pipelines.plan.findings import combine
from shoulderkit.pipelines.plan.parts import IMPLANTS
from shoulderkit.pipelines.plan.plans import PLAN_FILE, Plan
from shoulderkit.pipelines.plan.reasons import or_reason
from shoulderkit.pipelines.plan.result import PlanResult
from shoulderkit.pipelines.plan.site import Site
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.pipelines.stage.measure import measure_joints
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Result, Shoulder


@pipeline
def plan_scan(
    scan: Scan | None,
    mask: Segmentation | Prediction | None = None,
    options: Options | None = None,
    progress: Progress = silent,
    implant: str | None = None,
    plans: Sequence[Plan] = (),
    catalogue: Path | None = None,
    landmarks: Mapping[str, Mapping[str, ArrayLike]] | None = None,
    walch: Mapping[str, str] | None = None,
    meshes: Mapping[str, Surface] | None = None,
    outline_cuff: bool | None = None,
) -> PlanResult:
    """Plan each shoulder with that kind of `implant` or, by default, with both. The rest is as for `stage_scan`.

    Any of `plans` stands in for the automatic plan of its side and kind. `outline_cuff` predicts the muscles that the
    mask lacks; by default, that is done where the bones are predicted too.
    """
    if implant not in (None, *IMPLANTS):
        raise RefusedInput(f"The implant is {' or '.join(IMPLANTS)}.")
    parts, options = load_catalogue(catalogue), options or Options()
    for plan in plans:
        require_same_scan(plan, scan.fingerprint if scan else None)
    if landmarks is None:
        landmarks = {plan.side: plan.basis.landmarks for plan in plans}
    staged, joints = measure_joints(scan, mask, options, portion(progress, 0, 0.5), landmarks, walch, meshes)
    if outline_cuff is None:
        outline_cuff = not (meshes or isinstance(mask, Segmentation))
    cuff = measure_cuff(staged, options, outline_cuff, portion(progress, 0.5, 0.8))
    progress(0.8, "Planning")
    result = _before_planning(staged, cuff if isinstance(cuff, str) else cuff.shoulders)
    if outline_cuff and isinstance(cuff, Result):
        result.segmentation = cuff.segmentation
    stored = {(plan.side, plan.implant): plan for plan in plans}
    result.implants, result.manual_files = (implant,) if implant else IMPLANTS, [PLAN_FILE] if plans else []

    def plan_side(side: str) -> Site | str:
        site = or_reason(lambda: _site(staged, side, joints.get(side)))
        if isinstance(site, str):
            result.put_absence(side, site)
        else:
            for kind in result.implants:
                result.put(evaluate(site, stored.get((side, kind), kind), parts))
        return site

    with ThreadPoolExecutor() as pool:
        sites = dict(zip(result.native, pool.map(plan_side, result.native), strict=True))
    result.site_keys = keep_sites({side: site for side, site in sites.items() if isinstance(site, Site)})
    if unplanned := {plan.side for plan in plans if options.side in (None, plan.side)} - sites.keys():
        raise RefusedInput(f"The plan is of a {unplanned.pop()} shoulder, and the scan shows none.")
    progress(1, "Planning")
    return result


def _before_planning(staged: Result, cuffs: Mapping[str, Shoulder] | str) -> PlanResult:
    """With those findings of the staging and of the cuff that a plan stands beside."""
    native = {}
    for side, shoulder in staged.shoulders.items():
        native[side] = _only(shoulder, words.JOINT_NAMES)
        if isinstance(cuffs, str) or side not in cuffs:
            native[side].missing["rotator_cuff"] = cuffs if isinstance(cuffs, str) else NO_MUSCLES
            continue
        cuff = _only(cuffs[side], words.CUFF_NAMES)
        flags = [flag for flag in cuff.flags if any(map(flag.type.affects, words.CUFF_NAMES))]
        native[side] = combine(native[side], {"cuff": replace(cuff, flags=flags, landmarks={})}, prefixed=False)
    kept = replace(staged, task="plan", shoulders=dict(native), constructions={})
    return PlanResult(**vars(kept), outcomes={side: {} for side in native}, native=native)


def _only(shoulder: Shoulder, names: Sequence[str]) -> Shoulder:
    measurements, grades, missing = shoulder.measurements, shoulder.grades, shoulder.missing
    return Shoulder(
        {name: measurements[name] for name in names if name in measurements},
        {name: grades[name] for name in names if name in grades},
        shoulder.landmarks,
        {name: missing[name] for name in names if name in missing},
        [flag for flag in shoulder.flags if not flag.type.routine or any(map(flag.type.affects, names))],
        shoulder.manual,
    )


def _site(staged: Result, side: str, geometry: Geometry | None) -> Site:
    shoulder = staged.shoulders[side]
    if geometry is None:
        raise Unmeasurable(shoulder.missing["glenoid_version"])
    geometry.require_detail()
    for bone in ("scapula", "humerus"):
        if shoulder.has_flag(bones.FRACTURE[bone], bones.IN_PIECES[bone]):
            raise Unmeasurable(f"the {bone} is fractured, or its mask is in pieces")
    if geometry.fragment_ml:
        raise Unmeasurable("the glenoid is fractured: a piece lies loose at its rim")
    return Site.of(geometry, staged.scan.volume if staged.scan else None, basis_of(staged, geometry))
