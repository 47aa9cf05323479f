"""ArthroPlan without its windows: real MRML from `slicer-core`, and a real worker."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import MIRROR, Volume, apply_affine
from shoulderkit.pipelines.plan.definitions import STALE
from shoulderkit.pipelines.plan.plans import plans_to_json
from shoulderkit.worker.steps import finish

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")

from test_scene import COARSE, add, new_scene

from shoulderkit.viewer import autosaves
from shoulderkit.viewer.scene import masks, nodes, results
from shoulderkit.viewer.session import Session
from shoulderkit.viewer.tasks.plan import Planning
from shoulderkit.viewer.tasks.plan_models import CONTACT, Aspect, PlanModels

KEY = "left", "reverse"


@pytest.fixture(scope="module")
def workflow(tmp_path_factory):
    session = Session(new_scene(), sys.executable, tmp_path_factory.mktemp("home"))
    yield Planning(session)
    session.close()


@pytest.fixture(scope="module")
def left():
    """The side whose frames are left-handed."""
    ct, whole = demo_scan().volume[COARSE], read_segmentation(DEMO_TRUTH)
    ct = Volume(ct.array, MIRROR @ ct.affine)
    segments = {f"{bone}_left": Segment.cropped(whole.full(f"{bone}_right")[COARSE]) for bone in ("humerus", "scapula")}
    return ct, Segmentation(ct.grid, segments)


@pytest.fixture(scope="module")
def volume(workflow, left):
    masks.write(node := add(workflow.session, left[0]), left[1])
    return node


@pytest.fixture(scope="module")
def automatic(workflow, volume):
    return finish(workflow.refresh(volume)).outcomes["left"]["reverse"]


@pytest.fixture
def lowered(workflow, volume, automatic):
    workflow.set_plan(volume, KEY, plan := automatic.plan.stepped("glenoid", "superior", -2))
    yield plan
    workflow.set_plan(volume, KEY, None)


def distalization(volume):
    return results.content(volume, "plan")["shoulders"]["left"]["measurements"]["reverse_distalization"]["value"]


def in_lps(model):
    return apply_affine(slicer.util.arrayFromModelPoints(model), nodes.to_lps(model))


def test_an_edit_is_followed_without_measuring_the_bones_and_is_undone(workflow, volume, automatic):
    history, before, steps = workflow.history(volume), distalization(volume), []
    workflow.set_plan(volume, KEY, automatic.plan.stepped("glenoid", "superior", -2))
    assert workflow.behind(volume) == [KEY] and not workflow.is_stale(volume)
    finish(workflow.catch_up(volume, lambda *step: steps.append(step)))
    assert distalization(volume) == pytest.approx(before + 2, abs=0.02) and not (steps or workflow.behind(volume))
    history.undo()
    finish(workflow.catch_up(volume))
    assert distalization(volume) == before and history.restored == KEY and not workflow.plans(volume)


def test_a_worker_that_has_ended_prepares_the_bones_again(workflow, volume, automatic, lowered):
    workflow.session.worker.stop()
    assert finish(workflow.evaluate(volume, "left", lowered)).plan == lowered


def test_the_handles_move_a_left_implant_the_way_that_they_go(workflow, automatic):
    poses = []
    models = PlanModels(workflow.session.scene, lambda frame: poses.append(automatic.plan.glenoid.moved_to(frame)))
    models.show(automatic, Aspect.SEATING, [])
    assert in_lps(models.model("baseplate")) == pytest.approx(automatic.surfaces["baseplate"].vertices, abs=1e-3)
    matrix, wanted = slicer.util.arrayFromTransformMatrix(models.handles), automatic.plan.glenoid
    assert np.linalg.det(matrix) == pytest.approx(1) and not poses
    matrix[:3, 3] += RAS_TO_LPS[:3, :3] @ (3 * automatic.scapular_frame.axes[0])
    models.handles.SetMatrixTransformToParent(nodes.to_vtk(matrix))
    assert poses[-1] == replace(wanted, anterior=round(wanted.anterior + 3, 1))
    models.clear()
    assert not workflow.session.scene.GetFirstNodeByName("Plan baseplate")


def test_each_motion_is_played_to_its_contact_and_the_right_way(workflow, automatic):
    models, frame = PlanModels(workflow.session.scene), automatic.scapular_frame
    models.show(automatic, Aspect.MOTION, [])
    neutral = frame.local(in_lps(models.model("humerus")))
    elbow, front = neutral[:, 1].argmin(), neutral[:, 0].argmax()
    ways = {"abduction": (elbow, 2), "flexion": (elbow, 0), "external_rotation": (front, 2)}
    opposites = dict(zip(("adduction", "extension", "internal_rotation"), ways, strict=True))
    for motion, sweep in automatic.arm.sweeps.items():
        models.move_arm(motion, 0)
        start = frame.local(in_lps(models.model("humerus")))
        models.move_arm(motion, 0.3)
        place = ways[opposites.get(motion, motion)]
        assert (frame.local(in_lps(models.model("humerus")))[place] > start[place]) == (motion in ways), motion
        models.move_arm(motion, 1)
        arm = np.vstack([in_lps(models.model(name)) for name in ("humerus", "cup")])
        assert np.linalg.norm(arm - sweep.contact, axis=1).min() < 1.5
        assert in_lps(models.model(CONTACT)).mean(axis=0) == pytest.approx(sweep.contact, abs=0.1)
    models.clear()


def test_the_export_holds_the_chosen_kind_as_edited(workflow, volume, lowered, tmp_path):
    workflow.set_exported_kind(volume, "reverse")
    assert not workflow.is_stale(volume)
    finish(workflow.export(volume, tmp_path))
    workflow.set_exported_kind(volume, None)
    assert json.loads((tmp_path / "plan.json").read_text("utf-8"))["plans"] == plans_to_json([lowered])["plans"]


def test_a_plan_file_of_another_scan_or_side_changes_nothing(workflow, volume, automatic, tmp_path):
    plan, path = automatic.plan, tmp_path / "plan.json"
    others = {
        "another scan": replace(plan, basis=replace(plan.basis, scan="0123")),
        "right shoulder": replace(plan, side="right"),
    }
    for cause, other in others.items():
        path.write_text(json.dumps(plans_to_json([other])))
        with pytest.raises(RefusedInput, match=cause):
            finish(workflow.open_plans(volume, path))
        assert not workflow.plans(volume)


def test_a_plan_is_autosaved_and_is_stale_once_its_bones_are_edited(workflow, volume, left, automatic):
    session, plan = workflow.session, automatic.plan.stepped("glenoid", "version", -4)
    autosaves.start_from(session, volume)
    workflow.set_plan(volume, KEY, plan)
    finish(autosaves.save(session, volume, "CT"))
    session.forget()
    session.scene = new_scene()
    masks.write(reopened := add(session, left[0]), left[1])
    finish(autosaves.restore(session, reopened, "CT", finish(autosaves.find(session, reopened, "CT"))))
    assert workflow.plans(reopened) == {KEY: plan}
    assert not finish(workflow.refresh(reopened)).shoulders["left"].has_flag(STALE)
    scapula = left[1].full("scapula_left")
    scapula[tuple(np.argwhere(scapula)[0])] = False
    masks.update(
        masks.segmentation_of(reopened), Segmentation(left[0].grid, {"scapula_left": Segment.cropped(scapula)})
    )
    assert workflow.is_stale(reopened)
    outcomes = finish(workflow.refresh(reopened)).outcomes["left"]
    assert outcomes["reverse"].shoulder.has_flag(STALE) and not outcomes["anatomic"].shoulder.has_flag(STALE)
