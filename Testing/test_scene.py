"""The viewer without its windows: real MRML from `slicer-core`, and a real worker."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from dicom_series import write_series
from radiographs import demo_pixels, write_dicom
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.identity import identity_of
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import Gap
from shoulderkit.imaging.volume import Volume, apply_affine
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones.checks import joint_centre
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import silent
from shoulderkit.result import Overlay
from shoulderkit.structures import BONES
from shoulderkit.worker.inputs import differ, load_mask
from shoulderkit.worker.steps import WAITING, finish

slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")

from in_slicer.dicom_module import load_like_dicom_module
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform

from shoulderkit.report.rows import rows
from shoulderkit.viewer import analysis, autosaves
from shoulderkit.viewer.scene import landmarks, masks, nodes, overlays, patients, results, shapes, volumes
from shoulderkit.viewer.session import Session
from shoulderkit.viewer.tasks.bones import Bones
from shoulderkit.viewer.tasks.deltoid import Muscles
from shoulderkit.viewer.tasks.stage import Staging
from shoulderkit.viewer.tasks.xray import Radiographs
from shoulderkit.worker.messages import ScanFile

HUMERUS, SCAPULA = "humerus_right", "scapula_right"
MODELS = {"bones": {"version": "7"}}
COARSE = (slice(None, None, 2),) * 3
TURN = np.eye(4)
TURN[:3] = np.column_stack([Rotation.from_euler("xyz", [9, -6, 12], degrees=True).as_matrix(), [5, -7, 11]])


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    session = Session(None, sys.executable, tmp_path_factory.mktemp("home"))
    yield session
    session.close()


@pytest.fixture
def session(shared, tmp_path):
    shared.forget()
    shared.scene, shared.autosaves = new_scene(), tmp_path / "autosave"
    return shared


def new_scene():
    scene = slicer.vtkMRMLScene()
    for kind in ("MarkupsFiducial", "MarkupsFiducialDisplay", "MarkupsDisplay", "ColorLegendDisplay"):
        scene.RegisterNodeClass(getattr(slicer, f"vtkMRML{kind}Node")())
    return scene


@pytest.fixture(scope="module")
def ct():
    return demo_scan().volume[COARSE]


@pytest.fixture(scope="module")
def truth(ct):
    whole = read_segmentation(DEMO_TRUTH)
    mask = Segmentation(ct.grid, {name: Segment.cropped(whole.full(name)[COARSE]) for name in whole.segments})
    return mask.stamped(origin="predicted", scan=Scan(ct).fingerprint, models=MODELS)


def add(session, volume, **facts):
    path = session.worker.folder / "given.raw"
    volume.array.tofile(path)
    return finish(volumes.add_volume(session.scene, ScanFile(path, volume.array.dtype, volume.grid, facts), "CT"))


@pytest.fixture
def volume(session, ct, truth):
    """A scan whose model happened to give the truth."""
    node = add(session, ct)
    masks.write(node, truth)
    masks.write(node, truth, masks.ORIGINAL)
    masks.set_uncertain(node, [[1, 2, 3]])
    return node


def current(volume):
    return load_mask(masks.read(volume), volumes.grid_of(volume))


def paint(volume, name=HUMERUS, corner=(4, 4, 4)):
    mask = current(volume)
    painted = mask.full(name)
    painted[tuple(slice(n, n + 3) for n in corner)] = True
    tags = {segment.name: segment.provenance for segment in masks.read(volume)}
    masks.update(masks.segmentation_of(volume), Segmentation(mask.grid, {name: Segment.cropped(painted)}))
    masks.set_tags(volume, tags)  # as a brush leaves them
    return current(volume)


def origins(volume):
    return {name: segment.origin for name, segment in current(volume).segments.items()}


def put_under(node, matrix):
    transform = node.GetScene().AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(nodes.to_vtk(RAS_TO_LPS @ matrix @ RAS_TO_LPS))
    node.SetAndObserveTransformNodeID(transform.GetID())


def saying(answer):
    def may_replace():
        yield
        return answer

    return may_replace


@pytest.mark.parametrize("pose", ["plain", "flipped", "sheared", "under a transform"])
def test_masks_lie_where_slicer_itself_finds_them(session, ct, truth, pose, tmp_path):
    shear = np.eye(4)
    shear[1, 2] = 0.3
    matrix = {"sheared": shear, "under a transform": TURN}.get(pose, np.eye(4))
    order = slice(None, None, -1 if pose == "flipped" else 1)
    volume = add(session, Volume(ct.array, shear @ ct.affine) if pose == "sheared" else ct[order, :, :])
    if pose == "under a transform":
        put_under(volume, TURN)
    grid = volumes.grid_of(volume)
    given = Segmentation(grid, {name: Segment.cropped(truth.full(name)[order]) for name in truth.segments})
    node = masks.write(volume, given)
    assert not differ(current(volume), given)
    centre = apply_affine(ct.grid.to_lps(np.argwhere(truth.full(HUMERUS))).mean(axis=0), matrix)
    assert np.allclose(grid.to_lps(np.argwhere(given.full(HUMERUS))).mean(axis=0), centre)
    storage = session.scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert storage.WriteData(node)
    saved = read_segmentation(tmp_path / "saved.seg.nrrd").volume(HUMERUS)
    own = saved.grid.to_lps(np.argwhere(saved.array)).mean(axis=0)
    assert np.allclose(apply_affine(own, nodes.to_lps(node) @ RAS_TO_LPS), centre, atol=0.01)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert not differ(current(volume), given)
    assert paint(volume).millilitres(SCAPULA) == given.millilitres(SCAPULA)


def test_a_warped_volume_is_measured_on_a_straight_copy(session, ct):
    volume, warp, source, target = add(session, ct), vtkThinPlateSplineTransform(), vtkPoints(), vtkPoints()
    for corner in apply_affine(ct.grid.corners(), RAS_TO_LPS):
        source.InsertNextPoint(corner)
        target.InsertNextPoint(corner + np.array([0, 0.25 * corner[2], 0]))  # a gantry's tilt
    warp.SetSourceLandmarks(source)
    warp.SetTargetLandmarks(target)
    transform = session.scene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(warp)
    volume.SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(RefusedInput, match="non-linear"):
        volumes.grid_of(volume)
    copy = finish(volumes.straightened(volume))
    bone = ct.grid.to_lps(np.argwhere(ct.array > 200))
    bone[:, 1] -= 0.25 * bone[:, 2]
    found = volumes.array_of(copy)[tuple(np.rint(volumes.grid_of(copy).to_index(bone)).astype(int).T)]
    assert np.mean(found > 150) > 0.9
    assert finish(volumes.straightened(volume)) is copy and np.array_equal(volumes.array_of(volume), ct.array)


def test_missing_slices_move_with_their_scan(session, ct):
    volume = add(session, ct, gaps=(Gap((0, 0, 1), 10, 20),))
    put_under(volume, TURN)
    (gap,) = volumes.describe(volume, Path()).facts["gaps"]
    assert apply_affine([[3, 4, 10], [-8, 1, 20]], TURN) @ gap.normal == pytest.approx([gap.low, gap.high])


def test_from_a_folder_to_an_export_it_equals_the_command_line(session, ct, tmp_path):
    write_series(ct, tmp_path / "cd")
    expected = shoulderkit.segment(tmp_path / "cd", tmp_path / "cli", report=False)
    (entry,) = finish(session.contents(tmp_path / "cd", "CT"))
    volume, workflow = finish(session.open_series(entry)), Bones(session)
    assert finish(workflow.apply(volume, Options())).to_json() == expected.to_json()
    assert not differ(current(volume), expected.segmentation) and not workflow.is_stale(volume)
    session.scene.SetSaveToXMLString(True)
    session.scene.Commit()
    assert "Plantedname" in entry.patient and "Plantedname" not in session.scene.GetSceneXMLString()

    edited = paint(volume)
    assert workflow.is_stale(volume)
    for may_replace in (None, saying(False)):
        result = finish(workflow.apply(volume, Options(), may_replace=may_replace))
        assert not differ(result.segmentation, edited) and not differ(current(volume), edited)
    finish(workflow.export(volume, tmp_path / "out"))
    assert not differ(read_segmentation(tmp_path / "out" / "segmentation.seg.nrrd"), edited)
    assert json.loads((tmp_path / "out" / "result.json").read_text())["models"] == expected.models
    with pytest.raises(RefusedInput, match="not empty"):
        finish(workflow.export(volume, tmp_path / "out"))
    assert read_segmentation(tmp_path / "out" / "segmentation.seg.nrrd").segments[SCAPULA].origin == "predicted"
    with pytest.raises(RefusedInput, match="never replaced"):
        shoulderkit.segment(tmp_path / "cd", tmp_path / "out")

    steps = workflow.apply(volume, Options(), may_replace=saying(True))
    next(step for step in steps if step is WAITING)
    edited = paint(volume, corner=(9, 9, 9))
    with pytest.raises(RefusedInput, match="edited in the meantime"):
        finish(steps)
    assert not differ(current(volume), edited)
    finish(workflow.apply(volume, Options(), may_replace=saying(True)))
    assert not differ(current(volume), expected.segmentation)


def test_bones_and_deltoid_are_each_replaced_without_touching_the_other(session):
    volume = add(session, read_scan(DEMO_CT.with_name("deltoid_ct.nii.gz")).volume)
    bones, muscle, name = Bones(session), Muscles(session), "deltoid_right"
    finish(bones.apply(volume, Options()))
    corrected = paint(volume)
    assert not muscle.is_stale(volume)
    result = finish(muscle.apply(volume, Options(), may_replace=saying(True)))
    assert not differ(current(volume), corrected, structures=BONES) and name in current(volume).segments
    assert set(result.models) == {"bones", "deltoid"} and not muscle.is_stale(volume)

    edited = paint(volume, name, corner=(40, 40, 40))
    finish(bones.apply(volume, Options(), may_replace=saying(True)))
    assert differ(current(volume), edited) and not differ(current(volume), edited, structures=["deltoid"])
    kept = finish(muscle.apply(volume, Options())).shoulders["right"].measurements["deltoid_volume"]
    assert kept.value == round(edited.millilitres(name), 2)
    finish(muscle.apply(volume, Options(), may_replace=saying(True)))
    assert not differ(current(volume), load_mask(masks.read(volume, masks.ORIGINAL), edited.grid))

    masks.segmentation_of(volume).GetSegmentation().RemoveSegment(name)
    assert muscle.is_stale(volume)
    with pytest.raises(RefusedInput, match="press Apply"):
        finish(muscle.refresh(volume))
    assert results.content(volume, "deltoid") is None


def test_a_corrected_deltoid_from_before_the_cuff_is_kept_and_gets_one(session):
    volume = add(session, read_scan(DEMO_CT.with_name("deltoid_ct.nii.gz")).volume)
    truth = read_mask(DEMO_CT.with_name("deltoid_truth.seg.nrrd"))
    masks.write(volume, earlier := truth.only([f"{name}_right" for name in (*BONES, "deltoid")]))
    workflow = Muscles(session, "cuff")
    workflow.set_grades(volume, {"subscapularis_right": "3-4"})
    assert not workflow.is_stale(volume)
    shoulder = finish(workflow.apply(volume, Options(), may_replace=saying(False))).shoulders["right"]
    assert not differ(current(volume), earlier, structures=[*BONES, "deltoid"])
    assert (
        "supraspinatus_volume" in shoulder.measurements
        and shoulder.grades["subscapularis_goutallier"].source == "manual"
    )


def test_views_hear_of_a_change_to_any_segment(volume, truth):
    heard = []
    masks.segmentation_of(volume).AddObserver(
        slicer.vtkSegmentation.SourceRepresentationModified, lambda *_: heard.append(1)
    )
    for name in truth.segments:
        heard.clear()
        paint(volume, name)
        assert heard, name


def test_replacing_one_side_keeps_the_other_and_the_users_own_segments(volume, truth):
    node = masks.segmentation_of(volume)
    node.GetSegmentation().AddEmptySegment("screw", "Screw")
    masks.write(volume, Segmentation(truth.grid, {"humerus_left": truth.segments[HUMERUS]}), side="left")
    assert set(node.GetSegmentation().GetSegmentIDs()) == {*truth.segments, "humerus_left", "screw"}


def test_a_segmentation_of_the_users_own_is_measured_and_the_earlier_one_kept(session, volume, truth):
    earlier, own = masks.segmentation_of(volume), session.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    fine = read_segmentation(DEMO_TRUTH)
    masks.update(own, Segmentation(fine.grid, {"Right Scapula": fine.segments[SCAPULA]}))
    masks.adopt(volume, own)
    result = finish(Bones(session).apply(volume, Options()))
    assert list(result.segmentation.segments) == [SCAPULA] and not result.models and earlier.GetScene()
    assert result.segmentation.millilitres(SCAPULA) == pytest.approx(fine.millilitres(SCAPULA), rel=0.1)


def test_an_edit_during_measuring_is_measured_too(session, volume):
    steps = Bones(session).refresh(volume)
    next(step for step in steps if step is WAITING)
    edited = paint(volume)
    assert finish(steps).shoulders["right"].measurements["humerus_volume"].value == round(
        edited.millilitres(HUMERUS), 2
    )


def test_numbers_go_when_the_masks_can_no_longer_be_measured(session, volume):
    finish(Bones(session).refresh(volume))
    assert results.content(volume, "segment")
    masks.segmentation_of(volume).GetSegmentation().RemoveAllSegments()
    with pytest.raises(RefusedInput, match="no segment"):
        finish(Bones(session).refresh(volume))
    assert results.content(volume, "segment") is None


def test_a_volume_that_leaves_the_scene_ends_its_job_quietly(session, volume):
    steps = Bones(session).refresh(volume)
    next(step for step in steps if step is WAITING)
    session.scene.Clear()
    with pytest.raises(Cancelled):
        finish(steps)
    assert not nodes.all_owned(session.scene)


def test_masks_follow_a_scan_that_is_moved_later(session, volume):
    before = finish(Bones(session).refresh(volume))
    put_under(volume, TURN)
    after = finish(Bones(session).refresh(volume))
    assert not differ(before.segmentation, after.segmentation)
    assert np.allclose(
        after.surfaces[HUMERUS].vertices.mean(0),
        apply_affine(before.surfaces[HUMERUS].vertices.mean(0), TURN),
        atol=0.05,
    )


def test_a_piece_goes_to_the_chosen_bone(session, volume, truth):
    paint(volume, SCAPULA)
    workflow, point = Bones(session), truth.grid.to_lps([5, 5, 5])
    finish(workflow.move_piece(volume, point, HUMERUS, before=lambda: None))
    assert np.array_equal(current(volume).full(SCAPULA), truth.full(SCAPULA))
    assert (current(volume).full(HUMERUS) & ~truth.full(HUMERUS)).sum() == 27
    with pytest.raises(RefusedInput, match="no outlined bone"):
        finish(workflow.move_piece(volume, point + 900, HUMERUS, before=lambda: None))


def test_after_a_crash_corrections_come_back_to_their_own_scan_only(session, volume, ct, truth):
    finish(autosaves.save(session, volume, "CT"))
    edited = paint(volume)
    finish(autosaves.save(session, volume, "CT"))
    assert finish(autosaves.find(session, volume, "CT")) is None

    session.forget()  # and the scene reopens as it was saved, before the edit
    masks.write(volume, truth)
    finish(autosaves.save(session, volume, "CT"))
    assert finish(autosaves.find(session, volume, "CT"))
    assert finish(autosaves.find(session, add(session, Volume(ct.array + 1, ct.affine)), "CT")) is None

    again = add(session, Volume(ct.array, TURN @ ct.affine)[::-1, :, :])
    finish(autosaves.restore(session, again, "CT", finish(autosaves.find(session, again, "CT"))))
    assert np.array_equal(current(again).full(HUMERUS)[::-1], edited.full(HUMERUS))
    original = load_mask(masks.read(again, masks.ORIGINAL), volumes.grid_of(again))
    assert np.array_equal(original.full(HUMERUS)[::-1], truth.full(HUMERUS))
    assert current(again).models == MODELS and origins(again) == origins(volume) | {HUMERUS: "edited"}


def test_a_moved_landmark_is_manual_until_it_is_reset(session, volume):
    staging = Staging(session)
    result = finish(staging.apply(volume, Options()))
    automatic, points = result.shoulders["right"], landmarks.lists(volume, "stage")["right"]
    assert result.models["bones"] == {"version": "7"} and staging.arguments(volume) == {"landmarks": {}, "walch": {}}
    for construction in result.constructions["right"].values():
        finish(shapes.show_construction(volume, construction))
        shown = [one for one in nodes.by_role(volume, shapes.CONSTRUCTION).values() if one.IsA("vtkMRMLModelNode")]
        parts = len(construction.patches) + len({line.colour for line in construction.lines})
        assert sum(bool(one.GetDisplayNode().GetVisibility()) for one in shown) == parts

    place = np.add(automatic.landmarks["trigonum_spinae"], [0, 3, 0])
    points.SetNthControlPointPositionWorld(
        landmarks.indices(points)["trigonum_spinae"], apply_affine(place, RAS_TO_LPS)
    )
    staging.set_walch(volume, "right", "B2")
    finish(staging.refresh(volume))
    paint(volume)
    manual = finish(staging.apply(volume, Options())).shoulders["right"]
    assert manual.manual == ["trigonum_spinae"] and np.allclose(manual.landmarks["trigonum_spinae"], place, atol=3)
    assert np.allclose(landmarks.manual(points)["trigonum_spinae"], manual.landmarks["trigonum_spinae"], atol=0.03)
    assert rows(results.content(volume, "stage"), TASKS["stage"].vocabulary)[0].cells["right"].text == "Trigonum spinae"
    assert manual.measurements["glenoid_version"] != automatic.measurements["glenoid_version"]
    assert (manual.grades["walch_type"].value, manual.grades["walch_type"].source) == ("B2", "manual")
    staging.reset_landmarks(volume, "right")
    reset = finish(staging.refresh(volume)).shoulders["right"]
    assert not reset.manual and reset.measurements["glenoid_version"] == automatic.measurements["glenoid_version"]


def test_an_autosave_that_was_queued_for_a_closed_scan_saves_nothing(session, volume):
    queued = autosaves.save(session, volume, "CT")
    session.scene.RemoveNode(volume)
    finish(queued)
    assert not any(session.autosaves.glob("*"))


def test_landmarks_and_a_walch_type_come_back_with_uncorrected_masks(session, volume, ct, truth):
    autosaves.start_from(session, volume)
    landmarks.place(landmarks.point_list(volume, "stage", "right"), "trigonum_spinae", "", np.array([3.0, 4, 5]))
    Staging(session).set_walch(volume, "right", "B2")
    finish(autosaves.save(session, volume, "CT"))
    session.forget()
    assert finish(autosaves.find(session, volume, "CT")) is None
    again = add(session, Volume(ct.array, TURN @ ct.affine)[:, ::-1, :])
    finish(autosaves.restore(session, again, "CT", finish(autosaves.find(session, again, "CT"))))
    back = Staging(session).arguments(again)
    assert back["walch"] == {"right": "B2"} and np.array_equal(
        current(again).full(HUMERUS)[:, ::-1], truth.full(HUMERUS)
    )
    assert back["landmarks"]["right"]["trigonum_spinae"] == pytest.approx(apply_affine([3, 4, 5], TURN))


def test_landmarks_on_a_radiograph_without_masks_come_back(session):
    def opened():
        (entry,) = finish(session.contents(DEMO_CT.with_name("radiograph.png"), RADIOGRAPH))
        return finish(session.open_series(entry))

    films, film, points = Radiographs(session), opened(), {"glenoid_superior": [100.5, 90.0]}
    films.place_landmarks(film, points)
    finish(autosaves.save(session, film, RADIOGRAPH))
    again = opened()
    finish(autosaves.restore(session, again, RADIOGRAPH, finish(autosaves.find(session, again, RADIOGRAPH))))
    assert films.manual(again) == points
    landmarks.clear(films.point_list(again))
    films.allow_drawing(again)
    finish(autosaves.save(session, again, RADIOGRAPH))
    assert not any(session.autosaves.iterdir())


def test_corrections_that_were_restored_and_replaced_at_once_are_gone_with_their_twins(session, volume, ct, truth):
    for _ in range(2):  # as when a saved scene is opened and saved again
        session.forget()
        autosaves.start_from(session, volume)
        paint(volume)
        finish(autosaves.save(session, volume, "CT"))
    for marks in session.autosaves.glob("*/landmarks.json"):  # version 0.2.0 wrote none
        marks.unlink()
    assert len(list(session.autosaves.iterdir())) == 2
    again = add(session, ct)
    finish(autosaves.restore(session, again, "CT", finish(autosaves.find(session, again, "CT"))))
    assert not differ(current(again), current(volume))
    masks.write(again, truth)
    finish(autosaves.save(session, again, "CT"))
    assert not any(session.autosaves.iterdir())


def test_a_removed_scans_patient_is_not_given_to_the_next_with_its_id(session, volume):
    session.entries[volume.GetID()] = session.sources[volume.GetID()] = "first", ""
    session.forget_removed()
    assert session.entries
    session.scene.RemoveNode(volume)
    session.forget_removed()
    assert not session.entries and not session.sources


def test_every_overlay_of_a_side_shows_in_its_own_colour(volume, ct):
    boxes = np.s_[2:5, 2:5, 2:5], np.s_[9:12, 0:3, 7:9]
    tints = [
        Overlay("Fat", "", Volume(np.full(ct.grid[box].shape, 80, np.uint8), ct.grid[box].affine), colour)
        for box, colour in zip(boxes, [(255, 0, 0), (0, 0, 255)], strict=True)
    ]
    node = overlays.put(volume, tints)
    labels, grid = volumes.array_of(node), volumes.grid_of(node)
    assert np.count_nonzero(labels) == 27 + 18
    for tint in tints:
        (label,) = set(labels[tuple(np.rint(grid.to_index(tint.shares.grid.corners())).astype(int).T)].tolist())
        node.GetDisplayNode().GetColorNode().GetColor(label, colour := [0.0] * 4)
        assert colour == pytest.approx([*np.divide(tint.colour, 255), 0.8], abs=0.01)


def test_a_confirmation_is_autosaved_however_old_and_ends_with_an_edit(session, volume, ct):
    workflow = Bones(session)
    finish(workflow.confirm(volume, [HUMERUS, SCAPULA]))
    assert origins(volume) == {HUMERUS: "confirmed", SCAPULA: "confirmed", "clavicle_right": "predicted"}
    finish(autosaves.save(session, volume, "CT"))
    for file in session.autosaves.glob("*/*"):
        os.utime(file, (0, 0))
    again = add(session, ct)
    masks.write(again, current(volume).stamped(origin="predicted"))
    finish(autosaves.restore(session, again, "CT", finish(autosaves.find(session, again, "CT"))))
    assert origins(again) == origins(volume)
    paint(volume)
    assert [origins(volume)[name] for name in (HUMERUS, SCAPULA)] == ["edited", "confirmed"]


def test_an_adopted_prediction_of_another_scan_is_refused_until_it_is_confirmed(session, ct, truth, tmp_path):
    write_segmentation(truth, tmp_path / "mask.seg.nrrd")
    node, storage = (session.scene.AddNewNodeByClass(f"vtkMRMLSegmentation{kind}Node") for kind in ("", "Storage"))
    storage.SetFileName(str(tmp_path / "mask.seg.nrrd"))
    assert storage.ReadData(node)
    volume, workflow = add(session, Volume(ct.array + 1, ct.affine)), Bones(session)
    masks.adopt(volume, node)
    assert set(origins(volume).values()) == {"predicted"}
    with pytest.raises(RefusedInput, match="another scan"):
        finish(workflow.refresh(volume))
    finish(workflow.confirm(volume, truth.segments))
    assert finish(workflow.refresh(volume)).segmentation.segments[SCAPULA].origin == "confirmed"


def test_in_a_scene_or_autosave_without_origins_only_the_models_output_is_a_prediction(session, volume, ct):
    paint(volume)
    masks.set_tags(volume, dict.fromkeys(origins(volume), ""))
    nodes.set_data(masks.segmentation_of(volume), "Origin", {"models": MODELS, "uncertain": [[1, 2, 3]]})
    session.autosaved[masks.segmentation_of(volume).GetID()] = None
    finish(autosaves.save(session, volume, "CT"))
    patients.patient_of(volume)
    again = add(session, ct)
    finish(autosaves.restore(session, again, "CT", finish(autosaves.find(session, again, "CT"))))
    for scan in (volume, again):
        assert origins(scan) == {HUMERUS: "imported", SCAPULA: "predicted", "clavicle_right": "predicted"}
        assert current(scan).models == MODELS and len(masks.uncertain(scan)) == 1


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (("7", "19470312", "1.1"), ("7", "19470312", "1.2"), True),
        (("", "", "1.1"), ("", "", "1.1"), True),
        (("7", "19470312", "1.1"), ("8", "19470312", "1.1"), False),
        (("ANON", "19000101", "1.1"), ("ANON", "19000101", "1.2"), False),
        (("ANON", "", "1.1"), ("ANON", "", "1.2"), False),
    ],
)
def test_scans_are_one_patients_only_where_their_headers_show_it(session, ct, first, second, together):
    a, b = (add(session, ct[:4, :4, :4], identity=identity_of(*header, [], [])) for header in (first, second))
    assert (patients.patient_of(a) is patients.patient_of(b)) == together


def test_a_restarted_worker_still_knows_a_patient_and_refuses_to_merge_another(session, ct, tmp_path):
    opened = []
    for number, patient in enumerate(["7", "7", "8"]):
        write_series(ct[::4, ::4, ::4], tmp_path / str(number), PatientID=patient, StudyInstanceUID=f"2.25.{number}")
        (entry,) = finish(session.contents(tmp_path / str(number), "CT"))
        opened.append(patients.patient_of(finish(session.open_series(entry))))
        if number == 0:
            session.worker.stop()
    assert opened[0] is opened[1] is not opened[2]
    with pytest.raises(RefusedInput, match="different patients"):
        patients.merge(opened[2], into=opened[0])


@pytest.mark.parametrize("state", ["as loaded", "without its transform", "without its files", "through Add Data"])
def test_a_gap_that_the_dicom_module_hides_is_refused(session, ct, truth, tmp_path, state):
    joint = round(ct.grid.to_index(joint_centre(truth, "right"))[0])
    kept = [k for k in range(len(ct.array)) if abs(k - joint) * ct.grid.spacing[0] > 8]
    files = write_series(ct, tmp_path, slices=kept)
    expected, workflow = read_scan(tmp_path), Bones(session)
    volume = load_like_dicom_module(session.scene, files)
    if state in ("without its transform", "through Add Data"):
        volume.SetAndObserveTransformNodeID(None)
    if state == "through Add Data":
        volume.RemoveAttribute("DICOM.instanceUIDs")
        volume.AddDefaultStorageNode(str(files[0]))
        for file in files:
            volume.GetStorageNode().AddFileName(str(file))
    if state == "without its files":
        files[0].unlink()
    copy = finish(workflow.working(volume))
    (gap,) = volumes.describe(copy, Path()).facts["gaps"]
    assert (gap.low, gap.high) == pytest.approx((expected.gaps[0].low, expected.gaps[0].high), abs=0.01)
    assert workflow.is_ready(copy) and workflow.working_copy(volume) is copy is finish(workflow.working(volume))
    assert patients.patient_of(copy) is patients.patient_of(volume)
    if state != "without its files":
        assert np.array_equal(volumes.array_of(copy), expected.volume.array)
    masks.write(copy, truth.stamped(scan=None))
    with pytest.raises(RefusedInput, match="missing"):
        finish(workflow.refresh(copy))


def test_thick_overlapping_slices_keep_their_thickness_unless_the_cd_was_changed(session, ct, tmp_path):
    small = ct[:8, ::4, ::4]
    files = write_series(small, tmp_path / "cd", SliceThickness=8)
    volume, later = (load_like_dicom_module(session.scene, files) for _ in range(2))
    assert "Plantedname" in session.patient_name(patients.patient_of(volume))
    assert finish(Bones(session).working(volume)) is volume
    assert volumes.describe(volume, Path()).scan(small.array).thickness_at([0, 0, 0]) == 8
    for file, other in zip(files, write_series(small, tmp_path / "next", SliceThickness=9), strict=True):
        other.replace(file)
    assert not volumes.describe(finish(Bones(session).working(later)), Path()).facts["slabs"]


def test_a_radiograph_from_the_dicom_module_has_its_side_and_pixel_size(session, tmp_path):
    file = write_dicom(tmp_path / "film", demo_pixels(), ImageLaterality="L", ImagerPixelSpacing=[0.35, 0.35])
    films = Radiographs(session)
    film = finish(films.working(load_like_dicom_module(session.scene, [file])))
    expected = shoulderkit.xray(file, tmp_path / "out", report=False).to_json()["shoulders"]
    assert finish(films.apply(film, Options())).to_json()["shoulders"] == expected
    assert "acromiohumeral_distance" in expected["left"]["measurements"]


def test_analysis_adds_a_cds_other_scans_but_none_from_the_next_cd_in_the_drive(session, ct, tmp_path):
    drive, anonymous = tmp_path / "drive", {"PatientName": "Anonymous", "PatientID": "0", "PatientBirthDate": ""}

    def insert(study):
        shutil.rmtree(drive, ignore_errors=True)
        write_series(ct[::4, ::4, ::4], drive, StudyInstanceUID=study, **anonymous)
        write_dicom(drive / "film", demo_pixels(), StudyInstanceUID=f"{study}1", **anonymous)

    insert("2.25.1")
    (entry,) = [entry for entry in finish(session.contents(drive, "CT")) if entry.handle]
    volume = finish(session.open_series(entry))
    session.sources[volume.GetID()], patient = (drive, entry.number), patients.patient_of(volume)
    for study, count in (("2.25.2", 1), ("2.25.1", 2), ("2.25.1", 2)):
        insert(study)
        finish(analysis.open_disc(session, drive, patient, silent))
        assert len(patients.scans_in(session.scene)) == len(patients.scans_of(patient)) == count


def test_a_persons_metal_is_replaced_only_when_they_agree(session, volume, truth):
    screw = Segment(np.ones((2, 2, 2), bool), (slice(4, 6),) * 3)
    masks.update(masks.segmentation_of(volume), Segmentation(truth.grid, {"metal_right": screw}))
    finish(Bones(session).apply(volume, Options(), may_replace=saying(False)))
    assert "metal_right" in current(volume).segments
    finish(Bones(session).apply(volume, Options(), may_replace=saying(True)))
    assert "metal_right" not in current(volume).segments
