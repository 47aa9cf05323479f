"""The pictures of a plan: its seating, three planes along its axis, the humerus, the reduced joint and the contacts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPlane
from vtkmodules.vtkFiltersCore import vtkCutter, vtkStripper

from shoulderkit.anatomy.vectors import Frame, across, unit
from shoulderkit.imaging.polydata import to_polydata
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.pipelines.plan import definitions as words
from shoulderkit.pipelines.plan.frames import UNTURNED
from shoulderkit.pipelines.plan.outcome import ArmOutcome, Outcome
from shoulderkit.pipelines.plan.parts import COLOURS
from shoulderkit.result import Construction, Line, Patch

_RED, _GREY, _DARK = (226, 61, 61), (130, 130, 130), (70, 70, 70)
_SECTION_MM, _PEG_DEPTH_MM, _NECK_MM, WIRE_MM = 90.0, 6.0, 8.0, 35.0
_UPRIGHT = ("coronal", "sagittal")
_ABBREVIATIONS = dict(zip(words.MOTION_NUMBERS, ("Abd", "Add", "Flex", "Ext", "IR", "ER"), strict=True))
_HAIR_MM = 0.013  # a plane through a mesh's own vertices would cut it raggedly


def construct(outcome: Outcome, prefixed: bool, bones: Mapping[str, Surface]) -> dict[str, Construction]:
    """`prefixed` starts each name, and each number's, with the kind of the plan.

    The sections get the outlines of `bones`, which stand in for a scan.
    """
    pictures = {"seating": _seating(outcome), **_sections(outcome)}
    if arm := outcome.arm:
        pictures |= {"humerus": _humerus(outcome, arm), "joint": _joint(outcome, arm)}
        if arm.sweeps:
            pictures["motion"] = _contacts(outcome, arm)
    implant = outcome.plan.implant
    prefix = f"{implant}_" if prefixed else ""
    return {
        prefix + name: replace(
            picture,
            lines=(*_bone_outlines(picture, bones), *picture.lines),
            title=f"{implant.capitalize()}: {picture.title}",
            explains=tuple(prefix + number for number in picture.explains),
        )
        for name, picture in pictures.items()
    }


def _scapula(outcome: Outcome) -> tuple[str, ...]:
    return (f"scapula_{outcome.plan.side}",)


def _patches(surfaces: Mapping[str, Surface]) -> tuple[Patch, ...]:
    return tuple(Patch(name.capitalize(), surface, COLOURS[name]) for name, surface in surfaces.items())


def _seating(outcome: Outcome) -> Construction:
    frame, wire = outcome.frame, outcome.guide_wire
    return Construction(
        "seating, with gaps in blue",
        ("seating", "reamed_volume", "reaming_depth", "guide_wire_anterior", "guide_wire_superior"),
        _scapula(outcome),
        frame.origin,
        -frame.axes[2],
        outcome.scapular_frame.axes[1],
        64.0,
        (Line("Guide wire", wire.start[None], _RED),) if wire else (),
        (outcome.seating_map,),
    )


def section_planes(outcome: Outcome) -> dict[str, Frame]:
    """Each at the middle of its view, with z the way that it looks and y up. They face as a radiologist's do."""
    frame = outcome.frame
    centre = frame.world(np.array([0, 0, -_PEG_DEPTH_MM + float(outcome.component.back(np.zeros(2)))]))
    return _planes(centre, *frame.axes)


def _planes(centre: np.ndarray, forwards: np.ndarray, up: np.ndarray, lateral: np.ndarray) -> dict[str, Frame]:
    views = {"axial": (up, forwards), "coronal": (-forwards, up), "sagittal": (-lateral, up)}
    return {name: Frame(centre, np.array([np.cross(top, way), top, way])) for name, (way, top) in views.items()}


def _sections(outcome: Outcome) -> dict[str, Construction]:
    explained = {
        "axial": ("glenoid_parts", "implant_version", "guide_wire_length"),
        "coronal": ("implant_inclination", "implant_rsa_angle", "inferior_rim_offset", "inferior_overhang"),
        "sagittal": ("perforation", "screw_lengths", *words.FIXATION_NUMBERS),
    }
    titles = {"axial": "axial, along its axis", "coronal": "coronal, along its axis", "sagittal": "across its fixation"}
    pictures, wire = {}, outcome.guide_wire
    for name, plane in section_planes(outcome).items():
        lines = _outlines(outcome.surfaces, plane)
        if wire and name != "sagittal":
            lines.append(Line("", wire.at(np.array([-WIRE_MM, wire.length])), _RED, dashed=True))
        view = plane.origin, plane.axes[2], plane.axes[1], _SECTION_MM
        pictures[name] = Construction(titles[name], explained[name], _scapula(outcome), *view, tuple(lines), (), True)
    return pictures


def humeral_planes(outcome: Outcome, arm: ArmOutcome) -> dict[str, Frame]:
    """As `section_planes`, on the bone as it was scanned. The coronal one holds its neck and its shaft."""
    turn = arm.to_scan[:3, :3]
    forwards, up = turn @ arm.seat.axes[0], turn @ outcome.scapular_frame.axes[1]
    outwards = -turn @ unit(across(arm.seat.axes[2], outcome.scapular_frame.axes[1]))
    planes = _planes(apply_affine(arm.seat.origin, arm.to_scan) - _NECK_MM * up, forwards, up, outwards)
    return planes | {name: replace(planes[name], origin=planes[name].origin - 14 * up) for name in _UPRIGHT}


def _humerus(outcome: Outcome, arm: ArmOutcome) -> Construction:
    plane = humeral_planes(outcome, arm)["coronal"]
    centre = plane.origin
    parts = {name: surface.transformed(arm.to_scan) for name, surface in arm.surfaces.items() if name != "humerus"}
    cut = apply_affine(arm.seat.world(np.array([[0, -32.0, 0], [0, 32, 0]])), arm.to_scan)
    lines = (*_outlines(parts, plane), Line("Cut", cut, _RED, dashed=True))
    bones, view = (f"humerus_{outcome.plan.side}",), (centre, plane.axes[2], plane.axes[1], 120.0)
    return Construction("humeral cut", ("humeral_parts", *words.HUMERAL_NUMBERS), bones, *view, lines, section=True)


def _joint(outcome: Outcome, arm: ArmOutcome) -> Construction:
    forwards, up, _ = outcome.scapular_frame.axes
    paths = [path[::-1] for path in arm.deltoid]
    lines = (Line("", paths[0], _GREY, dashed=True), Line("Deltoid", paths[1], _RED)) if paths else ()
    view = arm.centre - 25 * up, -forwards, up, 170.0
    patches = _patches(outcome.surfaces | arm.surfaces)
    return Construction("reduced, in neutral", tuple(words.OFFSET_NUMBERS), _scapula(outcome), *view, lines, patches)


def _contacts(outcome: Outcome, arm: ArmOutcome) -> Construction:
    _, up, lateral = outcome.scapular_frame.axes
    dots = tuple(
        Line(_ABBREVIATIONS[name], sweep.contact[None], _RED)
        for name, sweep in arm.sweeps.items()
        if sweep.contact is not None
    )
    view, patches = (outcome.frame.origin + 5 * up, -lateral, up, 110.0), _patches(outcome.surfaces)[:1]
    return Construction("where each motion ends", tuple(words.MOTION_NUMBERS), _scapula(outcome), *view, dots, patches)


def _bone_outlines(picture: Construction, bones: Mapping[str, Surface]) -> list[Line]:
    plane = UNTURNED.turned(picture.centre, picture.along, picture.up)
    cut = [bones[name] for name in picture.bones if picture.section and name in bones]
    return [Line("", loop, _DARK) for bone in cut for loop in _loops(bone, plane)]


def _outlines(surfaces: Mapping[str, Surface], plane: Frame) -> list[Line]:
    return [Line("", loop, COLOURS[name]) for name, surface in surfaces.items() for loop in _loops(surface, plane)]


def _loops(surface: Surface, plane: Frame) -> Iterable[np.ndarray]:
    knife, cutter, stripper = vtkPlane(), vtkCutter(), vtkStripper()
    knife.SetOrigin(*plane.origin + _HAIR_MM * plane.axes[2])
    knife.SetNormal(*plane.axes[2])
    cutter.SetCutFunction(knife)
    cutter.SetInputData(to_polydata(surface))
    stripper.SetInputConnection(cutter.GetOutputPort())
    stripper.JoinContiguousSegmentsOn()
    stripper.Update()
    if not (cut := stripper.GetOutput()).GetNumberOfLines():
        return []
    points = vtk_to_numpy(cut.GetPoints().GetData())[vtk_to_numpy(cut.GetLines().GetConnectivityArray())]
    return np.split(points.astype(float), vtk_to_numpy(cut.GetLines().GetOffsetsArray())[1:-1])
