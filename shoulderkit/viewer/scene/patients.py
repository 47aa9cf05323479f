"""Whose each scan is, and the one patient and side that all modules show.

A patient is a hidden node that its scans refer to. It holds no name: only a code, a colour and when it was loaded.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.identity import are_different_patients, are_same_patient
from shoulderkit.structures import Side
from shoulderkit.viewer.scene import dicom_source, earlier_versions, nodes, volumes
from shoulderkit.viewer.scene.nodes import Node

COMPARED = "ShoulderCT"  # the reference from a scan to one that the user compares it with
SIDE_IN_VIEW = "SideInView"  # the key of the side that the views show, where both are measured
_PATIENT = "ShoulderPatient"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#7b52ab")


def scans_in(scene: Any) -> list[Node]:
    return [node for node in scene.GetNodesByClass("vtkMRMLScalarVolumeNode") if volumes.is_scan(node)]


def scans_of(patient: Node | None) -> list[Node]:
    scans = scans_in(patient.GetScene()) if patient and patient.GetScene() else []
    return [scan for scan in scans if scan.GetNodeReference(_PATIENT) is patient]


def all_in(scene: Any) -> list[Node]:
    return [node for node in scene.GetNodesByClass("vtkMRMLScriptedModuleNode") if badge(node)]


def badge(patient: Node) -> dict[str, str]:
    """Its `code`, `colour`, and the time when it was `loaded`."""
    return nodes.get_data(patient, "Badge", {})


def patient_of(volume: Node) -> Node:
    """A scan is a patient of its own, unless its header or its making says whose it is."""
    if patient := volume.GetNodeReference(_PATIENT):
        return patient
    earlier_versions.add_origins(volume)
    if facts := dicom_source.facts_of(volume):
        nodes.set_data(volume, "Facts", facts | nodes.get_data(volume, "Facts", {}))
    relatives = (
        scan.GetNodeReference(_PATIENT)
        for scan in scans_in(volume.GetScene())
        if are_same_patient(_identity(scan), _identity(volume))
        or scan is volume.GetNodeReference(COMPARED)
        or volume is scan.GetNodeReference(COMPARED)
    )
    owner = nodes.owner_of(volume)
    patient = patient_of(owner) if owner else next(filter(None, relatives), None) or _new_patient(volume)
    volume.SetNodeReferenceID(_PATIENT, patient.GetID())
    prefer(volume, volumes.likely_modality(volume))
    return patient


def _new_patient(volume: Node) -> Node:
    scene, code = volume.GetScene(), volumes.fingerprint(volume)[:4].upper()
    used = [badge(patient)["colour"] for patient in all_in(scene)]
    start = int(code, 16) % len(_COLOURS)
    colour = min(_COLOURS[start:] + _COLOURS[:start], key=used.count)
    patient = scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode", f"Patient {code}")
    nodes.set_data(patient, "Badge", {"code": code, "colour": colour, "loaded": time.strftime("%Y-%m-%d %H:%M")})
    nodes.set_data(patient, "Side", earlier_versions.stored_side(volume))
    return patient


def _identity(volume: Node) -> Any:
    return nodes.get_data(volume, "Facts", {}).get("identity")


def current(scene: Any) -> Node | None:
    return next((patient for patient in all_in(scene) if nodes.get_data(patient, "Current")), None)


def make_current(scene: Any, patient: Node | None) -> None:
    for other in all_in(scene):
        nodes.set_data(other, "Current", other is patient)


def turn_to(volume: Node, modality: str | None = None) -> None:
    """Make its patient the current one, and it the scan that the modules of a modality show."""
    make_current(volume.GetScene(), patient_of(volume))
    prefer(volume, modality or volumes.likely_modality(volume))


def prefer(volume: Node, modality: str) -> None:
    rank = 1 + max((_rank(scan, modality) for scan in scans_of(patient_of(volume))), default=0)
    nodes.set_data(volume, "Rank", nodes.get_data(volume, "Rank", {}) | {modality: rank})


def _rank(volume: Node, modality: str) -> int:
    return nodes.get_data(volume, "Rank", {}).get(modality, 0)


def current_scan(scene: Any, modality: str, takes: Callable[[Node], bool]) -> Node | None:
    """Of the current patient's scans that a module takes, the one chosen or loaded last."""
    return preferred(list(filter(takes, scans_of(current(scene)))), modality)


def preferred(scans: Sequence[Node], modality: str) -> Node | None:
    return max(scans, key=lambda scan: _rank(scan, modality), default=None)


def follow_scene(scene: Any, new: Sequence[Node], shown: Node | None) -> None:
    """Give each `new` scan its patient, and turn to the one whose scan or scene the user has just loaded."""
    arrived = [patient_of(scan) for scan in new]
    for patient in all_in(scene):
        if not scans_of(patient):
            nodes.remove(patient)
    if shown in new:
        turn_to(shown)
    elif saved := [patient for patient in arrived if nodes.get_data(patient, "Current")]:
        make_current(scene, saved[0])
    elif arrived and len(all_in(scene)) == 1:
        make_current(scene, arrived[0])


def side_of(volume: Node) -> Side | None:
    """None for every shoulder in view."""
    return nodes.get_data(patient_of(volume), "Side")


def set_side(patient: Node, side: str | None) -> None:
    nodes.set_data(patient, "Side", side)
    if side:
        nodes.set_data(patient, SIDE_IN_VIEW, side)


def may_be_same(first: Node, second: Node) -> bool:
    pairs = ((a, b) for a in scans_of(first) for b in scans_of(second))
    return not any(are_different_patients(_identity(a), _identity(b)) for a, b in pairs)


def merge(patient: Node, into: Node) -> None:
    """The user says that they are one person."""
    if patient is into:
        return
    if not may_be_same(patient, into):
        raise RefusedInput("The scans are of different patients: their IDs or birth dates differ.")
    for scan in scans_of(patient):
        scan.SetNodeReferenceID(_PATIENT, into.GetID())
    if nodes.get_data(patient, "Current"):
        make_current(into.GetScene(), into)
    nodes.remove(patient)


def separate(volume: Node) -> None:
    """Make a scan, with its working copies, a patient of its own, and turn to it."""
    root, scans = nodes.root_of(volume), scans_of(patient_of(volume))
    patient = _new_patient(root)
    for scan in scans:
        if nodes.root_of(scan) is root:
            scan.SetNodeReferenceID(_PATIENT, patient.GetID())
    make_current(volume.GetScene(), patient)
