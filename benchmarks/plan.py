"""How exact, how sensible and how quick plans are, as Markdown.

python benchmarks/plan.py DATA [--split train] [--masks DIR] [--pictures DIR] [--only known,real,simulated,poses,speed]

The bones of each CT are predicted, unless --masks holds them as <split>_<id>.seg.nrrd.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from stage_geometry import JOINTS, ROOT, label_maps, table

from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.pipelines import surfaces
from shoulderkit.pipelines.plan import editing, plan_scan
from shoulderkit.pipelines.plan.catalogue import load_catalogue
from shoulderkit.pipelines.plan.definitions import MOTION_NUMBERS, PLAN_FLAGS
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import GLENOID_ROLES, IMPLANTS
from shoulderkit.pipelines.plan.plans import plans_from_json, plans_to_json
from shoulderkit.pipelines.plan.result import PlanResult
from shoulderkit.report.constructions import construction_figures

sys.path.append(str(ROOT / "Testing"))
from altered_bones import Joint, filled, random_pose
from known_plans import contact_cases, effects, perforation_cases, seating_cases

CATALOGUE = load_catalogue()
_SHOWN = ("implant_version", "seating", "reaming_depth", "lateralization", "distalization", "abduction", "adduction")
_PICTURE = 280


def values(outcome: Outcome) -> dict[str, float]:
    return {name: number.value for name, number in outcome.shoulder.measurements.items()}


def broken_rules(outcome: Outcome) -> list[str]:
    return [name for name, flag in PLAN_FLAGS[outcome.plan.implant].items() if outcome.shoulder.has_flag(flag)]


def known() -> None:
    seated, pegs, contacts = list(seating_cases()), list(perforation_cases()), list(contact_cases())
    shares = [abs(found.share - share) for _, found, share, _ in seated]
    volumes = [100 * abs(1000 * found.reamed_ml / volume - 1) for _, found, _, volume in seated if volume]
    rows = [
        ["seating, points", len(shares), f"{max(shares):.2f}"],
        ["reamed volume, %", len(volumes), f"{max(volumes):.2f}"],
        ["perforation, wrong", len(pegs), sum((outside > 0) != true for _, outside, true in pegs)],
        ["contact angle, °", len(contacts), f"{max(abs(sweep.angle - true) for sweep, true in contacts):.2f}"],
    ]
    table(["on shapes", "cases", "largest error"], rows)


def joint_meshes(data: Path, split: str) -> dict[str, Surface]:
    folder = data / "anatomy" / split / JOINTS[split]
    return {bone: read_surface(folder / f"{bone}_right.ply") for bone in ("scapula", "humerus")}


def real_cases(data: Path, split: str, masks: Path | None) -> Iterator[tuple[str, Callable[[], PlanResult]]]:
    yield JOINTS[split], partial(plan_scan, None, meshes=joint_meshes(data, split))
    for path, mask in zip(sorted(data.glob(f"anatomy/{split}/*/labels.nii.gz")), label_maps(data, split), strict=False):
        yield path.parent.name, partial(plan_scan, None, mask)
    for ct in sorted(data.glob(f"ct/{split}/*/ct.nii.gz")):
        if not (name := ct.parent.name).startswith("not_"):
            scan, file = read_scan(ct), masks and masks / f"{split}_{name}.seg.nrrd"
            mask = read_mask(file, scan.volume.grid) if file and file.exists() else None
            yield name, partial(plan_scan, scan, mask, outline_cuff=False)


def real(cases: Iterator[tuple[str, Callable[[], PlanResult]]], pictures: Path | None) -> None:
    planned, absent, changes = {}, Counter[str](), defaultdict(list)
    for name, plan in cases:
        try:
            result = plan()
        except RefusedInput as refusal:
            absent[f"(a whole scan) {refusal}"] += 1
            continue
        draw(result, pictures, name)
        for side, outcomes in result.outcomes.items():
            if not outcomes:
                absent[result.shoulders[side].missing["reverse_seating"]] += 1
                continue
            planned[f"{name}, {side}"] = outcomes
            if (arm := outcomes["reverse"].arm) and arm.sweeps.keys() == MOTION_NUMBERS.keys():
                site = editing.kept_site(result.site_keys[side])
                for change, motion, published, ours in effects(site, outcomes["reverse"].plan, CATALOGUE):
                    changes[change, motion, published].append(ours)
    tabulate(planned)
    table(["no plan, because", "shoulders"], absent.items())
    rows = [
        [change, motion, f"{published:+}", " ".join(f"{one:+z.0f}" for one in ours), _agreeing(published, ours)]
        for (change, motion, published), ours in changes.items()
    ]
    table(["change", "motion", "published, °", "each shoulder, °", "same direction"], rows)


def _agreeing(published: float, ours: list[float]) -> str:
    """By a degree or more; where no effect is published, by staying under five."""
    return f"{sum(one * np.sign(published) >= 1 if published else abs(one) < 5 for one in ours)}/{len(ours)}"


def simulated(meshes: dict[str, Surface], pictures: Path | None) -> None:
    joint = Joint.of(*(mask_surface(filled({name: mesh}, 0.5).volume(name)) for name, mesh in meshes.items()))
    planned = {}
    for walch, case in joint.walch_cases().items():
        draw(result := plan_scan(None, meshes=case.meshes), pictures, walch)
        version = result.shoulders["right"].measurements["glenoid_version"].value
        planned[f"{walch}, {version:.0f}°"] = result.outcomes["right"]
    tabulate(planned)


def tabulate(planned: dict[str, dict[str, Outcome]]) -> None:
    for implant in IMPLANTS:
        rows = []
        for name, outcomes in planned.items():
            outcome = outcomes[implant]
            parts = "; ".join(outcome.plan.part_names(GLENOID_ROLES[implant][:2]))
            numbers = [values(outcome).get(number, "–") for number in _SHOWN]
            rows.append([name, parts, *numbers, ", ".join(broken_rules(outcome))])
        table([implant, "parts", *_SHOWN, "rules not met"], rows)


def draw(result: PlanResult, folder: Path | None, name: str) -> None:
    """One sheet for each shoulder, with a row of pictures for each kind."""
    for side, constructions in result.constructions.items() if folder else ():
        sheet = Image.new("RGB", (7 * _PICTURE, len(IMPLANTS) * _PICTURE))
        for row, implant in enumerate(IMPLANTS):
            shown = [picture for key, picture in constructions.items() if key.startswith(implant)]
            for column, figure in enumerate(construction_figures(result, shown)):
                pen = ImageDraw.Draw(image := Image.fromarray(figure.image))
                for mark in figure.marks:
                    points = list(map(tuple, figure.positions(mark) * image.width))
                    pen.line(points, mark.colour, 2) if points[1:] else pen.circle(points[0], 4, mark.colour)
                sheet.paste(image.resize((_PICTURE, _PICTURE)), (column * _PICTURE, row * _PICTURE))
        sheet.save(f"{folder}/{name}_{side}.png")


def poses(meshes: dict[str, Surface]) -> None:
    """The same voxels, turned anyhow and mirrored for every other seed; and the plan read back from its file."""
    mask = filled(meshes, 0.7)
    first, rows = plan_scan(None, mask).outcomes["right"], []
    stored = plans_from_json(plans_to_json(outcome.plan for outcome in first.values()), CATALOGUE)
    others = {"saved and reopened": (np.eye(4), plan_scan(None, mask, plans=stored).outcomes["right"])}
    for seed in range(4):
        pose = random_pose(seed, mirrored=seed % 2)
        outcomes = plan_scan(None, replace(mask, grid=mask.grid.transformed(pose))).outcomes
        others[f"{('turned', 'mirrored')[seed % 2]} {seed // 2 + 1}"] = pose, outcomes[("right", "left")[seed % 2]]
    for what, (pose, outcomes) in others.items():
        pairs = [(first[implant], outcomes[implant]) for implant in IMPLANTS]
        moved = max(np.linalg.norm(apply_affine(a.frame.origin, pose) - b.frame.origin) for a, b in pairs)
        errors = [
            max(abs(values(a)[name] - values(b)[name]) for a, b in pairs for name in names if name in values(a))
            for names in (["seating"], ["lateralization", "distalization"], MOTION_NUMBERS)
        ]
        rows.append([what, all(a.plan.parts == b.plan.parts for a, b in pairs), f"{moved:.2f}", *errors])
    table(["largest change", "same parts", "place, mm", "seating, points", "offsets, mm", "motion, °"], rows)


def speed() -> None:
    """On the demo case's mask, in a process that has its packages loaded."""

    def median(call: Callable[[int], object], repeats: int) -> str:
        times = []
        for repeat in range(repeats):
            surfaces.release_memory()
            start = time.perf_counter()
            call(repeat)
            times.append(time.perf_counter() - start)
        return f"{np.median(times):.2f}"

    mask, rows = read_mask(DEMO_TRUTH), []
    for implant in IMPLANTS:
        result = plan_scan(None, mask, implant=implant)
        plan, key = result.outcomes["right"][implant].plan, result.site_keys["right"]
        whole = median(lambda _, implant=implant: plan_scan(None, mask, implant=implant), 3)
        steps = [plan.stepped("glenoid", "superior", -n / 2) for n in range(5)]
        edits = [
            median(lambda n, steps=steps, key=key, motion=motion: editing.evaluate_kept(key, steps[n], None, motion), 5)
            for motion in (False, True)
        ]
        rows.append([implant, whole, *edits])
    table(["seconds", "automatic, with motion", "a move, to seating", "a move, to motion"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=JOINTS, default="test", help="train leaves the test bones unseen")
    parser.add_argument("--masks", type=Path)
    parser.add_argument("--pictures", type=Path, help="a folder for a sheet of each shoulder")
    parser.add_argument("--only", default="known,real,simulated,poses,speed")
    options = parser.parse_args()
    if options.pictures:
        options.pictures.mkdir(parents=True, exist_ok=True)
    meshes = joint_meshes(options.data, options.split)
    parts: dict[str, Callable[[], None]] = {
        "known": known,
        "real": lambda: real(real_cases(options.data, options.split, options.masks), options.pictures),
        "simulated": lambda: simulated(meshes, options.pictures),
        "poses": lambda: poses(meshes),
        "speed": speed,
    }
    for name in options.only.split(","):
        parts[name]()


if __name__ == "__main__":
    main()
