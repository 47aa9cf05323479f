"""How truly `stage` reads bent humeri, rim cuts, erosion and Hill-Sachs lesions, as Markdown.

python benchmarks/stage_changes.py DATA [--split train] [--only humeri,poses,people,glenoids,lesions]
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from bones_patients import field_of, truth_of, unseen_atlas
from stage_geometry import norms, table

from shoulderkit.anatomy import grades, premorbid, thresholds
from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.humerus import Humerus, side_by_groove
from shoulderkit.anatomy.rays import polar_directions
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Frame, Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.stage.measure import measure_joints, stage_scan
from shoulderkit.pipelines.stage.measurements import MEASUREMENTS
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.patient import Patient
from shoulderkit.simulation.scanner import Protocol, acquire
from shoulderkit.structures import other_side

sys.path.append(str(Path(__file__).resolve().parents[1] / "Testing"))
from altered_bones import filled, numbers, random_pose
from carved_bones import Scapula, bent, groove, remade, solid

BENDS = [{"varus": 8}, {"varus": -8}, {"torsion": 15}, {"torsion": -15}, {"shift": (2, -3)}, {"shift": (-3, 2)}]
BENDS += [{"taller": 1.5}, {"taller": -1.5}]
LESIONS = ((2, 140, 60), (4, 155, 64), (6, 125, 62), (8, 135, 58))  # depth, bearing, angle from the pole
VOXEL = 0.6


def meshes(data: Path, split: str, bone: str) -> Iterator[tuple[Path, str]]:
    for side in ("right", "left"):
        yield from ((path, side) for path in sorted((data / "anatomy" / split).glob(f"*/{bone}_{side}.ply")))


@cache
def scans(data: Path, split: str) -> list:
    measured = []
    for path in sorted(data.glob(f"ct/{split}/*/ct.nii.gz")):
        if not path.parent.name.startswith(("kbp", "not_")):
            with suppress(RefusedInput):  # a scan that holds only a sliver of the scapula
                measured.append(measure_joints(read_scan(path), None, Options()))
    return measured


def whole_humeri(data: Path, split: str) -> Iterator[Humerus]:
    for path, side in meshes(data, split, "humerus"):
        arm = Humerus(Bone.of(read_surface(path), loose=0.25), side)
        with suppress(Unmeasurable):
            arm.frame()
            yield Humerus(remade(arm.bone, solid(arm.bone, VOXEL)), side)


def alone(arm: Humerus, surface) -> dict[str, float]:
    return numbers(stage_scan(None, meshes={f"humerus_{arm.side}": surface}))


def spread(errors: dict, *head: str) -> None:
    rows = [
        [*key, len(e), f"{np.mean(e):+.1f}", float(np.sqrt(np.mean(np.square(e)))), float(np.abs(e).max())]
        for key, e in errors.items()
    ]
    table([*head, "cases", "bias", "RMS", "largest"], rows)


def humeri(data: Path, split: str) -> None:
    errors = defaultdict(list)
    for arm in whole_humeri(data, split):
        before = alone(arm, arm.bone.solid)
        for surface, changes in (bent(arm, **bend) for bend in BENDS):
            after = alone(arm, surface)
            for name in (name for name in changes if name in before):
                errors[f"`{name}`",].append(after[name] - before[name] - changes[name])
    spread(errors, "error after a known change")


def poses(data: Path, split: str) -> None:
    worst, sides = defaultdict(lambda: [0.0, 0.0, 0.0]), []
    for arm in whole_humeri(data, split):
        before = alone(arm, arm.bone.solid)
        for column, size in enumerate((0, 1.0, 1.5)):
            moved = arm.bone.solid.transformed(random_pose(column, mirrored=column != 1))
            side = arm.side if column == 1 else other_side(arm.side)
            named = {f"humerus_{side}": moved}
            result = stage_scan(None, filled(named, size)) if size else stage_scan(None, meshes=named)
            told = side_by_groove(Bone.of(result.surfaces[f"humerus_{side}"]))
            sides.append(told and told == side)
            for name, value in before.items():
                worst[name][column] = max(worst[name][column], abs(numbers(result).get(name, np.inf) - value))
    table(
        ["largest change", "turned and mirrored", "voxels of 1 mm", "of 1.5 mm"],
        ([f"`{n}`", *e] for n, e in worst.items()),
    )
    right, untold, wrong = map(sides.count, (True, None, False))
    print(f"The side, from the humerus alone: {right} right, {untold} untold and {wrong} wrong.\n")


def people(data: Path, split: str) -> None:
    pairs = [list(result.shoulders.values()) for result, _ in scans(data, split)]
    loose = [
        stage_scan(None, meshes={f"{bone}_{side}": read_surface(path)}).shoulders[side]
        for bone in ("humerus", "scapula")
        for path, side in meshes(data, split, bone)
    ]
    norms([*loose, *(shoulder for pair in pairs for shoulder in pair)])
    rows = []
    for name in MEASUREMENTS:
        both = [[shoulder.measurements.get(name) for shoulder in pair] for pair in pairs if len(pair) == 2]
        if differences := [abs(first.value - second.value) for first, second in both if first and second]:
            rows.append([f"`{name}`", len(differences), float(np.median(differences)), max(differences)])
    table(["between a person's sides", "people", "median", "largest"], rows)


def scapulae(data: Path, split: str) -> Iterator[tuple[Scapula, Scapula | None, bool]]:
    """Each with its other side, if that was scanned too, and whether `stage` gives its bone loss."""
    for path, side in meshes(data, split, "scapula"):
        yield Scapula.of(Bone.of(read_surface(path)), side), None, True
    for result, joints in scans(data, split):
        pair = []
        for side, geometry in joints.items():
            with suppress(Unmeasurable):
                geometry.premorbid()
                pair.append(Scapula.of(geometry.scapula, side))
        is_given = any("glenoid_bone_loss" in shoulder.measurements for shoulder in result.shoulders.values())
        yield from zip(pair, pair[::-1] if len(pair) == 2 else [None], [is_given] * 2, strict=False)


def against_truth(whole: Geometry, worn: Geometry, template: premorbid.Template) -> tuple[float, float]:
    """The errors in depth and in version."""
    predicted = premorbid.find_premorbid(worn.scapula, worn.fit, worn.glenoid(), template)
    true = premorbid.behind(whole.glenoid(), worn.glenoid(), from_other_side=False)
    (x, _, z), (true_x, _, true_z) = (whole.blade().frame.axes @ p.face.frame.axes[2] for p in (predicted, true))
    return predicted.deepest - true.deepest, np.degrees(np.arctan2(x, z) - np.arctan2(true_x, true_z))


def glenoids(data: Path, split: str) -> None:
    cuts, wear, lost = defaultdict(list), defaultdict(list), 0
    for scapula, other, is_given in scapulae(data, split):
        whole, scan = scapula.healthy, "gives it" if is_given else "withholds it"
        cuts[scan, "none"].append(whole.bone_loss().area)
        for percent, turn, where in ((10, 15, "front"), (20, 0, "front"), (30, 10, "front"), (15, 170, "back")):
            cuts[scan, f"{percent}% at the {where}"].append(scapula.rim_cut(percent, turn).bone_loss().area - percent)
        templates = {"scaled mean scapula": premorbid.mean_template(False), "shape model": premorbid.mean_template()}
        if other:
            healthy = other.healthy
            templates["other side"] = premorbid.other_side_template(healthy.scapula, healthy.fit, healthy.glenoid())
        for worn in (whole, *(scapula.eroded(*erosion) for erosion in ((2, 0), (4, 9), (6, 0), (8, 6)))):
            try:
                errors = {name: against_truth(whole, worn, template) for name, template in templates.items()}
            except Unmeasurable:
                lost += 1
                continue
            for name, (depth, version) in errors.items():
                wear["depth, unworn" if worn is whole else "depth", name].append(depth)
                wear["version", name].append(version)
    spread(cuts, "bone loss, where `stage`", "rim cut")
    spread(dict(sorted(wear.items())), "error before wear", "predicted from")
    print(f"Eroded glenoids whose face was not found: {lost}.\n")


def true_interval(arm: Humerus, distance) -> float:
    """From the whole head's footprint to where the lesion, nearest the pole, is 1 mm deep."""
    sphere, neck = arm.head().sphere, arm.neck()
    frame, angles = Frame(sphere.centre, neck.frame.axes), np.radians(np.arange(10, 100, 0.25))
    ways = polar_directions(frame, angles[:, None], np.radians(np.arange(90, 200, 2.0)))
    edge = angles[(distance(arm.around_head().points(ways) - ways) < 0).any(axis=1)][0]
    footprint = np.arccos(frame.local(neck.frame.origin)[2] / sphere.radius) + thresholds.BARE_BONE / sphere.radius
    return 2 * sphere.radius * np.sin((footprint - edge) / 2)


def lesions(data: Path, split: str) -> None:
    """Through a simulated CT and the bone model."""
    atlas, rows = unseen_atlas(data, "test" if split == "test" else "validation"), []
    for seed in range(3):
        rng = np.random.default_rng([7, seed])
        anatomy = atlas.pose(rng, elevation=5)
        field = field_of(anatomy, VOXEL, arm=65, margin=8)
        whole = Patient(anatomy, Disease(), rng).phantom(field)
        truth = measure_joints(None, truth_of(whole, field), Options())[1]["right"]
        for depth, *place in LESIONS:
            distance, _ = groove(truth.arm(), depth, *place)
            phantom = replace(whole, hounsfield=whole.hounsfield.copy(), shares=dict(whole.shares))
            phantom.resect("humerus", phantom.distance(distance), rng, cortex=rng.uniform(250, 800))
            protocol = replace(Protocol.dedicated(rng), slice=VOXEL, pixel=VOXEL)
            ct = acquire(Volume(phantom.hounsfield, field.affine), protocol, rng)
            result = measure_joints(Scan(Volume(ct.array.round().astype(np.int16), ct.affine)), None, Options())[0]
            interval, read = true_interval(truth.arm(), distance), numbers(result)
            margin, grade = truth.bone_loss().track - interval, result.shoulders["right"].grades.get("track")
            measured = [read.get(f"hill_sachs_{name}", "absent") for name in ("depth", "interval")]
            classes = f"{grades.track_grade(margin)} ({margin:.1f} mm)", grade.value if grade else "absent"
            rows.append([seed + 1, depth, measured[0], float(interval), measured[1], *classes])
    table(["shoulder", "depth cut", "read", "interval", "read", "track", "read"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (humeri, poses, people, glenoids, lesions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("train", "test"), default="test", help="train leaves the test bones unseen")
    parser.add_argument("--only", default=",".join(parts))
    options = parser.parse_args()
    for name in options.only.split(","):
        parts[name](options.data, options.split)


if __name__ == "__main__":
    main()
