"""Landmarks as a point list for each side. A point that is no longer where we put it is the user's, from then on."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import slicer

from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.pipelines import TASKS
from shoulderkit.result import Construction
from shoulderkit.viewer.scene import nodes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.worker.messages import ManualInputs

LANDMARKS, WALCH = "landmarks.", "Walch"
Points = dict[str, list[float]]
_SNAPPED = "Snapped"  # the key of the user's points as the last snap left them
_MOVED_MM = 0.01
_AUTOMATIC, _MANUAL = (1.0, 0.42, 0.42), (1.0, 0.85, 0.1)


def lists(volume: Node, task: str) -> dict[str, Node]:
    """By side."""
    return {role.rpartition(".")[2]: node for role, node in nodes.by_role(volume, f"{LANDMARKS}{task}.").items()}


def point_list(volume: Node, task: str, side: str) -> Node:
    role, name = f"{LANDMARKS}{task}.{side}", " ".join(filter(None, [volume.GetName(), side, "landmarks"]))
    if (node := nodes.find(volume, role)) is None:
        node = nodes.obtain(volume, role, "vtkMRMLMarkupsFiducialNode", name)
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        with slicer.util.NodeModify(display):
            display.SetSelectedColor(*_AUTOMATIC)
            display.SetColor(*_MANUAL)
            display.SetGlyphScale(1.8)
            display.SetTextScale(2.8)
            display.SetOccludedVisibility(True)
            display.SetOccludedOpacity(0.8)
    return node


def indices(node: Node) -> dict[str, int]:
    """A point's description holds its name."""
    return {node.GetNthControlPointDescription(n): n for n in range(node.GetNumberOfControlPoints())}


def manual(node: Node) -> Points:
    """The user's points, in LPS."""
    return {name: apply_affine(point, nodes.to_lps(node)).tolist() for name, point in manual_places(node).items()}


def manual_places(node: Node) -> Points:
    """The user's points in the node's own coordinates, which a transform of the scan does not change."""
    placed = nodes.get_data(node, "Placed", {})  # where we put each, or None for the user's
    points = {name: [*node.GetNthControlPointPosition(n)] for name, n in indices(node).items() if name in placed}
    return {
        name: point
        for name, point in points.items()
        if placed[name] is None or math.dist(point, placed[name]) > _MOVED_MM
    }


def manual_inputs(volume: Node) -> ManualInputs:
    """All that the user has set in any module."""
    entries = {
        role.removeprefix(LANDMARKS): {"points": manual(node), "walch": nodes.get_data(node, WALCH)}
        for role, node in nodes.by_role(volume, LANDMARKS).items()
    }
    return {key: entry for key, entry in entries.items() if any(entry.values())}


def add_manual_inputs(volume: Node, entries: ManualInputs) -> None:
    for key, entry in entries.items():
        task, _, side = key.partition(".")
        node = point_list(volume, task, side)
        for name, point in entry["points"].items():
            place(node, name, TASKS[task].vocabulary.label(name), point)
        if entry["walch"]:
            nodes.set_data(node, WALCH, entry["walch"])


def show(node: Node, points: Mapping[str, list[float]], labels: Mapping[str, str]) -> None:
    """Move the automatic points named in `labels`. The user's stay, even if one is being dragged."""
    by_hand, from_lps = manual(node), np.linalg.inv(nodes.to_lps(node))
    placed = {
        name: None if name in by_hand else apply_affine(points[name], from_lps)
        for name in labels
        if name in by_hand or name in points
    }
    with slicer.util.NodeModify(node):
        node.SetFixedNumberOfControlPoints(False)
        for name, n in reversed(indices(node).items()):
            if name not in placed:
                node.RemoveNthControlPoint(n)
        for name, point in placed.items():
            _put(node, name, labels[name], point, is_manual=point is None)
        node.SetFixedNumberOfControlPoints(True)
        nodes.set_data(node, "Placed", placed)


def follow_snaps(node: Node, points: Mapping[str, list[float]]) -> None:
    """Move the user's points to where the measurement took them."""
    for name, point in manual(node).items():
        if name in points and math.dist(point, points[name]) > 2 * _MOVED_MM:
            local = apply_affine(points[name], np.linalg.inv(nodes.to_lps(node)))
            node.SetNthControlPointPosition(indices(node)[name], *local)
            nodes.set_data(node, _SNAPPED, manual_places(node))
            if node.GetDisplayVisibility():  # or it would vanish from the slice that it was dragged in
                views = slicer.vtkMRMLSliceNode
                views.JumpAllSlices(node.GetScene(), *apply_affine(points[name], RAS_TO_LPS), views.OffsetJumpSlice)


def has_just_snapped(node: Node) -> bool:
    return nodes.get_data(node, _SNAPPED) == manual_places(node)


def restore(node: Node, places: Points, label: Callable[[str], str]) -> None:
    """Make `places`, as `manual_places` gave them, the user's only points. A measurement puts back the others."""
    dropped = manual_places(node).keys() - places.keys()
    with slicer.util.NodeModify(node):
        node.SetFixedNumberOfControlPoints(False)
        for name in dropped:
            node.RemoveNthControlPoint(indices(node)[name])
        for name, point in places.items():
            _put(node, name, label(name), np.array(point), is_manual=True)
        node.SetFixedNumberOfControlPoints(True)
        nodes.set_data(node, "Placed", nodes.get_data(node, "Placed", {}) | dict.fromkeys(places))


def place(node: Node, name: str, label: str, point: np.ndarray) -> None:
    """Add a point of the user's, or move one, in LPS."""
    with slicer.util.NodeModify(node):
        node.SetFixedNumberOfControlPoints(False)
        _put(node, name, label, apply_affine(point, np.linalg.inv(nodes.to_lps(node))), is_manual=True)
        node.SetFixedNumberOfControlPoints(True)
        nodes.set_data(node, "Placed", nodes.get_data(node, "Placed", {}) | {name: None})
    node.SetDisplayVisibility(True)


def _put(node: Node, name: str, label: str, point: np.ndarray | None, is_manual: bool) -> None:
    if (index := indices(node).get(name)) is None:
        index = node.AddControlPoint(0, 0, 0)
        node.SetNthControlPointDescription(index, name)
    if point is not None:
        node.SetNthControlPointPosition(index, *point)
    node.SetNthControlPointLabel(index, f"{label} (manual)" if is_manual else label)
    node.SetNthControlPointSelected(index, not is_manual)


def clear(node: Node) -> None:
    """The next measurement puts back those that it finds."""
    show(node, {}, {})


def visible(node: Node) -> np.ndarray:
    """The points that are shown, in LPS."""
    points = [
        node.GetNthControlPointPosition(n) for n in indices(node).values() if node.GetNthControlPointVisibility(n)
    ]
    return apply_affine(np.reshape(points, (-1, 3)), nodes.to_lps(node))


def show_only(node: Node, construction: Construction | None, labelled: bool = True) -> None:
    """The points that a construction uses; or all, which lie too close together for labels."""
    node.GetDisplayNode().SetPointLabelsVisibility(labelled and construction is not None)
    dots = [line.points[0] for line in construction.lines if len(line.points) == 1] if construction else []
    with slicer.util.NodeModify(node):
        for n in range(node.GetNumberOfControlPoints()):
            point = apply_affine(node.GetNthControlPointPosition(n), nodes.to_lps(node))
            used = any(np.linalg.norm(point - dot) < 0.05 for dot in dots)
            node.SetNthControlPointVisibility(n, used or construction is None)
