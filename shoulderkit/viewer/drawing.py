"""One shoulder of a result in the slice and 3D views."""

from collections.abc import Sequence
from typing import Any

from shoulderkit.result import Construction, Overlay
from shoulderkit.viewer import views
from shoulderkit.viewer.scene import landmarks, overlays, shapes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.worker.steps import Steps


def point_views(
    volume: Node,
    side: str,
    construction: Construction | None,
    joint: Any,
    width: float,
    planes: Sequence[Construction] = (),
) -> None:
    """At the construction, else at the `joint`'s LPS point, else at that side's bones.

    The slices turn to the three planes of the first of `planes`, and show them all unless there is a construction.
    """
    if construction:
        views.look_at(volume, construction, joint, width)
    elif (centre := joint or shapes.middle(volume, side)) is not None:
        views.centre_on_joint(volume, centre, side, width)
    if planes:
        views.turn_slices(planes[0])
    for section in [construction] if construction else planes:
        views.show_section(section)


def draw(
    volume: Node,
    task: str,
    side: str,
    construction: Construction | None,
    tints: Sequence[Overlay],
    planes: Sequence[Construction] = (),
) -> Steps[None]:
    views.show_overlay(overlays.put(volume, tints) if tints else None)
    sections = [construction] if construction else planes
    on_slices = {view.GetID(): section for section in sections if (view := views.section_view(section))}
    yield from shapes.show_construction(volume, construction, on_slices)
    for listed, node in landmarks.lists(volume, task).items():
        landmarks.show_only(node, construction)
        node.SetDisplayVisibility(listed == side)
