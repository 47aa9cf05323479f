"""Keeping a scan's corrected masks, landmarks and choices on disk, and bringing them back."""

import shutil
from collections.abc import Hashable
from typing import Any

from shoulderkit.viewer.scene import choices, earlier_versions, landmarks, masks, nodes, results
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.session import Session
from shoulderkit.worker.messages import Autosave, ManualInputs
from shoulderkit.worker.steps import Steps


def start_from(session: Session, volume: Node) -> None:
    """The first call for a segmentation tells what needs no saving: the model's masks, or those of a file."""
    if (node := masks.segmentation_of(volume)) and node.GetID() not in session.autosaved:
        session.autosaved[node.GetID()] = _revision(volume)


def is_due(session: Session, volume: Node) -> bool:
    node = masks.segmentation_of(volume)
    if node is None or volume.GetID() in session.labelled or nodes.is_warped(volume) or nodes.is_warped(node):
        return False
    start_from(session, volume)
    return session.autosaved[node.GetID()] != _revision(volume)


def save(session: Session, volume: Node, modality: str) -> Steps[None]:
    while is_due(session, volume) and (node := masks.segmentation_of(volume)):
        revision, work = _revision(volume), _arguments(session, volume, modality)
        if masks.segment_ids(node) or work["manual"]:
            work |= {
                "model_output": masks.read(volume, masks.ORIGINAL),
                "model_run": nodes.get_data(node, masks.RUN, {}),
            }
            job = session.job("autosave:save", volume, worker=session.autosave_worker, **work)
            yield from nodes.while_in_scene(volume, job)
        session.autosaved[node.GetID()] = revision


def find(session: Session, volume: Node, modality: str) -> Steps[Autosave | None]:
    if volume.GetID() in session.labelled or not any(session.autosaves.glob("*")):
        return None
    job = session.job("autosave:find", volume, **_arguments(session, volume, modality))
    return (yield from nodes.while_in_scene(volume, job))


def restore(session: Session, volume: Node, modality: str, autosave: Autosave) -> Steps[None]:
    """Corrections that the scene holds now keep their own autosave."""
    yield from save(session, volume, modality)
    revision = masks.revision(volume)
    job = session.job("autosave:restore", volume, folder=autosave.folder, modality=modality)
    current, manual, original, run = yield from nodes.while_in_scene(volume, job)
    masks.require_unchanged(volume, revision)
    if original:
        masks.write(volume, original, masks.ORIGINAL)
    else:
        nodes.remove(nodes.find(volume, masks.ORIGINAL))
    node = masks.write(volume, current)
    nodes.set_data(node, masks.RUN, run)
    earlier_versions.add_origins(volume)
    landmarks.add_manual_inputs(volume, {key: entry for key, entry in manual.items() if "choices" not in entry})
    choices.add_manual_inputs(volume, {key: entry for key, entry in manual.items() if "choices" in entry})
    session.tokens[node.GetID()] = autosave.folder.name.rpartition("-")[2]
    start_from(session, volume)
    results.forget(volume)


def discard(autosave: Autosave) -> None:
    shutil.rmtree(autosave.folder, ignore_errors=True)


def _revision(volume: Node) -> Hashable:
    return masks.revision(volume), masks.revision(volume, masks.ORIGINAL), repr(_manual_inputs(volume))


def _manual_inputs(volume: Node) -> ManualInputs:
    return landmarks.manual_inputs(volume) | choices.manual_inputs(volume)


def _arguments(session: Session, volume: Node, modality: str) -> dict[str, Any]:
    node = masks.segmentation_of(volume)
    return {
        "home": session.autosaves,
        "token": session.tokens[node.GetID() if node else ""],
        "modality": modality,
        "drawn": masks.read(volume),
        "manual": _manual_inputs(volume),
    }
