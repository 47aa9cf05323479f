"""Plans on the demo case's bones: the automatic ones, their files, and what is refused."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from altered_bones import numbers, random_pose
from known_plans import effects

import shoulderkit
from shoulderkit.anatomy.bone import piece_sizes, pieces_of
from shoulderkit.cli.main import main
from shoulderkit.commands.demo import demo_scan
from shoulderkit.commands.outputs import write_result
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface_files import read_surface, write_stl
from shoulderkit.imaging.volume import Volume, apply_affine
from shoulderkit.pipelines.plan import editing, plan_scan, shapes
from shoulderkit.pipelines.plan.catalogue import load_catalogue
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.definitions import PLAN_FLAGS, SHAFT_ESTIMATED, STALE, names_of
from shoulderkit.pipelines.plan.glenoid_search import seated_pose
from shoulderkit.pipelines.plan.parts import IMPLANTS, Glenosphere
from shoulderkit.pipelines.plan.plans import Basis, plans_from_json, plans_to_json, read_plans
from shoulderkit.pipelines.plan.result import PlanResult

STORED = Path(__file__).with_name("stored") / "plan.json"
CATALOGUE = load_catalogue()


@pytest.fixture(scope="module")
def mask():
    return read_mask(DEMO_TRUTH).only(["scapula_right", "humerus_right"])


@pytest.fixture(scope="module")
def planned(mask):
    result = plan_scan(None, mask)
    return result, editing.kept_site(result.site_keys["right"])


@pytest.fixture(scope="module")
def outcomes(planned):
    return planned[0].outcomes["right"]


@pytest.fixture(scope="module")
def evaluate(planned):
    return lambda plan, catalogue=CATALOGUE: editing.evaluate(planned[1], plan, catalogue, with_motion=False)


def values(outcome):
    return {name: number.value for name, number in outcome.shoulder.measurements.items()}


def moved(plan, **steps):
    for name, step in steps.items():
        plan = plan.stepped("glenoid", name, step)
    return plan


def millilitres(surface):
    return piece_sizes(surface, *pieces_of(surface))[1].sum() / 1000


def test_both_automatic_plans_meet_the_rules_and_neither_is_chosen(planned, outcomes):
    shoulder = planned[0].shoulders["right"]
    assert not shoulder.has_flag(*(flag for flags in PLAN_FLAGS.values() for flag in flags.values()))
    assert {
        "anatomic_seating",
        "reverse_seating",
    } <= shoulder.measurements.keys() and "prosthesis" not in shoulder.grades
    assert "none of its muscles" in shoulder.missing["rotator_cuff"]
    for implant, outcome in outcomes.items():
        assert 80 <= values(outcome)["seating"] < 90
        assert {*values(outcome), *outcome.shoulder.missing} <= set(names_of(implant))
    anatomic, reverse = map(values, outcomes.values())
    assert abs(anatomic["lateralization"]) < 4 and abs(anatomic["distalization"]) < 4
    assert 10 < reverse["distalization"] < 30 and reverse["deltoid_lengthening"] > 5
    assert reverse["center_of_rotation_shift"] < -10


def test_a_step_moves_the_arm_by_as_much_and_a_broken_rule_is_named(outcomes, evaluate):
    before, plan = values(outcomes["reverse"]), outcomes["reverse"].plan
    after = values(evaluate(moved(plan, lateral=2, superior=-3)))
    assert after["lateralization"] - before["lateralization"] == pytest.approx(2, abs=0.02)
    assert after["distalization"] - before["distalization"] == pytest.approx(3, abs=0.02)
    assert after["inferior_overhang"] - before["inferior_overhang"] == pytest.approx(3, abs=0.2)
    wrong = evaluate(moved(plan, anterior=7, lateral=-4, version=-15)).shoulder
    codes = {"reverse_perforation", "reverse_reaming_depth", "reverse_implant_version"}
    assert codes <= {flag.code for flag in wrong.flags} and wrong.grades["perforation"].value == "present"


def test_a_lifted_and_tilted_implant_is_seated_again(planned, outcomes, evaluate):
    lifted = moved(outcomes["anatomic"].plan, lateral=9, version=-5)
    assert values(evaluate(lifted))["seating"] == 0
    assert 80 <= values(evaluate(replace(lifted, glenoid=seated_pose(planned[1], lifted))))["seating"] < 88
    with pytest.raises(RefusedInput, match="beside the glenoid"):
        seated_pose(planned[1], moved(lifted, anterior=-20))


def test_the_published_effects_have_their_signs(planned, outcomes):
    for change, motion, published, ours in effects(planned[1], outcomes["reverse"].plan, CATALOGUE):
        if (change, motion) == ("inlay to onlay", "adduction"):  # the same cup meets the same bone
            assert ours > -0.5
        elif published:
            assert ours * np.sign(published) > 1, change


def test_a_mirrored_and_turned_patient_gets_the_mirrored_plan(mask, planned, outcomes):
    pose = random_pose(1, mirrored=True)
    segments = {name.replace("right", "left"): segment for name, segment in mask.segments.items()}
    result = plan_scan(None, Segmentation(mask.grid.transformed(pose), segments))
    for implant, outcome in result.outcomes["left"].items():
        right = outcomes[implant]
        assert outcome.plan.parts == right.plan.parts
        assert outcome.guide_wire.start == pytest.approx(apply_affine(right.guide_wire.start, pose), abs=0.3)
        assert outcome.guide_wire.direction == pytest.approx(pose[:3, :3] @ right.guide_wire.direction, abs=0.01)
        assert all(millilitres(surface) > 0 for surface in (outcome.surfaces | outcome.arm.surfaces).values())
        for name in ("seating", "lateralization", "distalization", "abduction", "adduction", "external_rotation"):
            assert values(outcome)[name] == pytest.approx(values(right)[name], abs=3), name


def test_the_files_hold_the_plan_and_repeat_it(planned, outcomes, tmp_path):
    reverse = outcomes["reverse"]
    write_result(replace(planned[0], outcomes={"right": {"reverse": reverse}}, segmentation=None), tmp_path, False)
    whole, reamed, cut = (
        millilitres(read_surface(tmp_path / f"{name}.stl"))
        for name in ("humerus_right", "reverse_right_scapula", "reverse_right_humerus")
    )
    assert 10 < whole - cut < 40 and reamed == pytest.approx(
        millilitres(planned[0].surfaces["scapula_right"]), rel=0.02
    )
    (placement,) = json.loads((tmp_path / "placement.json").read_text())["plans"]
    assert placement["guide_wire"]["entry"] == pytest.approx(reverse.shoulder.landmarks["guide_wire_entry"], abs=0.01)
    arguments = ["plan", "--mask", str(DEMO_TRUTH), "--plan", str(tmp_path / "plan.json"), "--no-report"]
    again = tmp_path / "again"
    assert main([*arguments, "-o", str(again)]) == 0
    shoulder = json.loads((again / "result.json").read_text())["shoulders"]["right"]
    assert {name: shoulder["measurements"][name]["value"] for name in values(reverse)} == values(reverse)
    assert shoulder["grades"]["prosthesis"]["value"] == "reverse" and STALE.code not in shoulder["flag_codes"]
    assert (again / "plan.json").read_bytes() == (tmp_path / "plan.json").read_bytes()

    write_result(PlanResult("plan", {}), again, False)
    assert (again / "previous-1" / "plan.json").is_file(), "a plan that a person gave is never deleted"

    content = json.loads((tmp_path / "plan.json").read_text(encoding="utf-8"))
    content["plans"][0]["glenoid"]["superior"] -= 1
    (tmp_path / "plan.json").write_text(edited := json.dumps(content), encoding="utf-8")
    assert main([*arguments[:3], "--plan", str(tmp_path / "plan.json"), "--no-report", "-o", str(tmp_path)]) == 0
    lowered = json.loads((tmp_path / "result.json").read_text())["shoulders"]["right"]["measurements"]["distalization"]
    assert lowered["value"] == pytest.approx(values(reverse)["distalization"] + 1, abs=0.02)
    assert (tmp_path / "plan.json").read_text(encoding="utf-8") == edited


def test_the_stored_sample_opens_whole(evaluate):
    plans, stored = read_plans(STORED), json.loads(STORED.read_text(encoding="utf-8"))
    assert plans_to_json(plans)["plans"] == stored["plans"]
    assert [plan.implant for plan in plans] == list(IMPLANTS)
    for plan in plans:
        outcome = evaluate(plan)
        assert values(outcome)["seating"] == pytest.approx(82, abs=8) and not outcome.shoulder.has_flag(STALE)


def test_a_plan_of_edited_bones_is_stale_and_one_of_other_bones_is_refused(outcomes, evaluate):
    plan = outcomes["anatomic"].plan
    edited = replace(plan.basis, bones={"scapula": "other"})
    assert evaluate(replace(plan, basis=edited)).shoulder.has_flag(STALE)
    assert evaluate(replace(plan, basis=replace(plan.basis, landmarks={"a": (0, 0, 0)}))).shoulder.has_flag(STALE)
    with pytest.raises(RefusedInput, match="other bones"):
        evaluate(replace(plan, basis=replace(edited, glenoid_center=(0, 0, 900))))
    with pytest.raises(RefusedInput, match="another scan"):
        plan_scan(demo_scan(), plans=[replace(plan, basis=Basis("0123456789abcdef"))])


def test_without_a_shaft_there_is_no_stem(mask, outcomes):
    frame = outcomes["reverse"].scapular_frame
    grid = mask.grid
    low = grid.to_index(frame.origin - [0, 0, 55]).round().astype(int)[0]
    box = (slice(low, None) if grid.affine[2, 0] > 0 else slice(low), slice(None), slice(None))
    short = Segmentation(grid[box], {name: Segment.cropped(mask.full(name)[box]) for name in mask.segments})
    result = plan_scan(None, short, implant="reverse")
    assert result.outcomes["right"]["reverse"].plan.parts.stem.stemless and "abduction" in numbers(result)
    assert result.shoulders["right"].has_flag(SHAFT_ESTIMATED)
    stemmed = editing.evaluate_kept(result.site_keys["right"], replace(outcomes["reverse"].plan, basis=Basis()))
    assert "too little of the shaft" in stemmed.shoulder.missing["humeral_parts"] and stemmed.arm is None


def test_thick_slices_give_no_plan_but_the_reason(mask, tmp_path):
    box = (slice(None, None, round(4 / mask.grid.spacing[0])), slice(None, None, 2), slice(None, None, 2))
    thick = Segmentation(mask.grid[box], {name: Segment.cropped(mask.full(name)[box]) for name in mask.segments})
    result = shoulderkit.plan(None, tmp_path, mask=thick, implant="anatomic", report=False)
    assert "too thick" in result.shoulders["right"].missing["seating"] and not (tmp_path / "plan.json").exists()


@pytest.mark.parametrize(("towards", "reach", "reason"), [(1, 6, "glenoid is cut off"), (2, -45, "medial")])
def test_a_cut_glenoid_or_no_scapular_frame_gives_no_plan_but_the_reason(mask, outcomes, towards, reach, reason):
    frame = outcomes["reverse"].scapular_frame
    middle, edge = mask.grid.to_index(frame.world(np.outer([0, reach], np.eye(3)[towards])))
    axis, box = np.abs(edge - middle).argmax(), [slice(None)] * 3
    box[axis] = slice(round(edge[axis])) if edge[axis] > middle[axis] else slice(round(edge[axis]), None)
    segments = {name: Segment.cropped(mask.full(name)[*box]) for name in mask.segments}
    result = plan_scan(None, Segmentation(mask.grid[*box], segments), implant="reverse")
    assert not result.outcomes["right"] and reason in result.shoulders["right"].missing["seating"]


def test_a_fracture_or_an_implant_in_place_gives_no_plan_but_the_reason(mask, planned):
    scan, head = demo_scan(), np.array(planned[0].shoulders["right"].landmarks["humeral_head_center"])
    level = round(mask.grid.to_index(head - [0, 0, 35])[0])
    broken = mask.full("humerus_right")
    broken[level - 3 : level + 3] = False
    result = plan_scan(scan, Segmentation(mask.grid, mask.segments | {"humerus_right": Segment.cropped(broken)}))
    assert "humerus is fractured" in result.shoulders["right"].missing["reverse_seating"]
    voxels = scan.volume.array.copy()
    voxels[scan.volume.grid.box_around(head[None], 8)] = 6000
    result = plan_scan(replace(scan, volume=Volume(voxels, scan.volume.affine)), mask)
    assert not result.outcomes["right"] and "metal" in result.shoulders["right"].missing["anatomic_seating"]


def test_an_augment_is_named_after_where_its_thick_side_lies(outcomes):
    wedge = CATALOGUE.named("augment", "reverse", "Full wedge 20°")
    plan = outcomes["reverse"].plan.with_parts(augment=wedge)
    for direction, roll, word in ((0, 0, "posterior"), (90, 40, "posterosuperior"), (-135, 0, "anteroinferior")):
        pose = replace(plan.glenoid, augment_direction=direction, roll=roll)
        assert replace(plan, glenoid=pose).part_names(["augment"]) == [f"Full wedge 20°, {word}"]
        rim = 10 * np.array([[np.cos(angle), np.sin(angle)] for angle in np.radians(range(0, 360, 5))])
        x, y = (
            np.append(rim[Component(plan.parts.plate, wedge, direction).back(rim).argmin()], 0) @ pose.frame.axes[:, :2]
        )
        assert (x < -3, y > 3, y < -3) == tuple(part in word for part in ("poster", "superior", "inferior"))


def test_a_site_adds_a_size_and_a_mesh_of_its_own(outcomes, evaluate, tmp_path):
    sphere, pose = shapes.glenosphere_shape(Glenosphere("38", 38)), random_pose(2)
    write_stl(sphere.transformed(pose), tmp_path / "ours.stl")
    frame = {"origin": pose[:3, 3].tolist(), "axis": pose[:3, 2].tolist(), "up": pose[:3, 1].tolist()}
    entries = [
        {"name": "Our 38", "diameter": 38},
        {"name": "Our mesh", "diameter": 38, "mesh": {"file": "ours.stl", **frame}},
    ]
    (path := tmp_path / "site.json").write_text(json.dumps({"glenosphere": entries}))
    catalogue, content = load_catalogue(path), plans_to_json([outcomes["reverse"].plan])

    def with_sphere(name):
        content["plans"][0]["parts"]["glenosphere"] = name
        return plans_from_json(content, catalogue)[0]

    drawn, meshed = (evaluate(with_sphere(entry["name"]), catalogue).surfaces["glenosphere"] for entry in entries)
    assert meshed.vertices.mean(axis=0) == pytest.approx(drawn.vertices.mean(axis=0), abs=0.01)
    assert str(tmp_path) not in json.dumps(plans_to_json([with_sphere("Our mesh")]))
    with pytest.raises(RefusedInput, match="give the catalogue"):
        evaluate(with_sphere("Our mesh"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"plans": [', '"plans": [[', "damaged"),
        ('"format": 1', '"format": 2', "newer release"),
        ('"version":', '"verison":', "damaged"),
        ('"roll": 0.0', '"roll": NaN', "roll must be a number"),
        ('"side": "right"', '"side": "R"', "side must be one of"),
        ('"thickness": 4', '"thickness": "4"', "thickness must be a number"),
        ('"glenosphere": {', '"sphere": {', "has no glenosphere"),
        ('"cup": {', '"cup": "Mug", "old": {', 'no cup named "Mug"'),
        ('"glenoid_center": [', '"glenoid_center": [1, ', "three numbers"),
    ],
)
def test_a_damaged_plan_is_refused_in_a_sentence(tmp_path, old, new, cause):
    (path := tmp_path / "plan.json").write_text(STORED.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(RefusedInput, match=cause):
        read_plans(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "damaged"),
        ('{"heads": []}', "lists no part"),
        ('{"head": [{"name": "A", "diameter": 4.6, "height": 18}]}', 'in "A", diameter must be'),
        ('{"head": [{"name": "A", "diameter": 46}]}', "incomplete"),
        ('{"head": [{"name": "A", "diameter": 46, "height": 18, "mesh": {"file": "site.json"}}]}', "STL, PLY or OBJ"),
    ],
)
def test_a_damaged_catalogue_is_refused_in_a_sentence(tmp_path, text, cause):
    (path := tmp_path / "site.json").write_text(text)
    with pytest.raises(RefusedInput, match=cause):
        load_catalogue(path)
