"""The measured surfaces and one construction at a time, as model nodes.

The 3D view shows these and not Slicer's own surface of a segment, which is smoothed, and is rebuilt on the main thread
after every stroke.
"""

import zlib
from collections.abc import Mapping

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

from shoulderkit.imaging.polydata import to_polydata
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.result import Construction, Line, Patch
from shoulderkit.structures import Colour, colour_of
from shoulderkit.viewer.scene import masks, nodes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.worker.steps import Steps

SURFACE, CONSTRUCTION = "surface.", "construction."
WORDS = f"{CONSTRUCTION}words"
_IVORY = (232, 224, 205)
_CLEAR = 0.6  # the opacity of what would otherwise hide a line
_DASH_MM = 2.0
_VALUES = "values"


def show_surfaces(volume: Node, surfaces: Mapping[str, Surface]) -> Steps[None]:
    for role, node in nodes.by_role(volume, SURFACE).items():
        if role.removeprefix(SURFACE) not in surfaces:
            nodes.remove(node)
    for name, surface in surfaces.items():
        earlier = nodes.find(volume, SURFACE + name)
        key = zlib.crc32(nodes.to_lps(volume).tobytes(), zlib.crc32(np.ascontiguousarray(surface.vertices).data))
        if nodes.get_data(earlier, "Mesh") == key:  # a stroke changes one bone
            continue
        node = _model(volume, SURFACE + name, f"{name} surface", _shaded(volume, surface))
        nodes.set_data(node, "Mesh", key)
        if earlier is None:
            node.GetDisplayNode().SetColor(*np.divide(colour_of(name), 255))
        yield None


def middle(volume: Node, side: str) -> np.ndarray | None:
    """Of one side's bones, for when its joint is not in view."""
    bones = [node for role, node in nodes.by_role(volume, SURFACE).items() if role.endswith(side)]
    centres = [node.GetPolyData().GetCenter() for node in bones if node.GetPolyData()]
    return apply_affine(np.mean(centres, axis=0), nodes.to_lps(volume)) if centres else None


def nearer_side(volume: Node, point: np.ndarray) -> str | None:
    sides = {role.rpartition("_")[2] for role in nodes.by_role(volume, SURFACE)}
    return min(sides, key=lambda side: float(np.linalg.norm(point - middle(volume, side))), default=None)


def style_surfaces(volume: Node, construction: Construction | None = None, opacity: float | None = None) -> None:
    """Like their segments; or, under a construction, only its bones, pale and clear enough to show its lines."""
    if (segmentation := masks.segmentation_of(volume)) is None:
        return
    display, ids = segmentation.GetDisplayNode(), segmentation.GetSegmentation().GetSegmentIDs()
    for role, node in nodes.by_role(volume, SURFACE).items():
        name, look = role.removeprefix(SURFACE), node.GetDisplayNode()
        hidden = name in ids and not display.GetSegmentVisibility(name)
        with slicer.util.NodeModify(look):
            look.SetVisibility(name in construction.bones if construction else not hidden)
            look.SetColor(*np.divide(_IVORY if construction else colour_of(name), 255))
            is_clear = construction and not any(patch.scale for patch in construction.patches)
            look.SetOpacity(opacity or (_CLEAR if is_clear else 1))
            look.SetBackfaceCulling(True)


def show_construction(
    volume: Node, construction: Construction | None, on_slices: Mapping[str, Construction] | None = None
) -> Steps[None]:
    """In 3D. `on_slices` are those, that one or others, whose lines are projected onto the slice view with each ID."""
    seen_in: dict[Construction, list[str]] = {}
    if construction:
        seen_in[construction] = [view.GetID() for view in volume.GetScene().GetNodesByClass("vtkMRMLViewNode")]
    for view, section in (on_slices or {}).items():
        seen_in.setdefault(section, []).append(view)
    strokes = [
        ([line for line in shown.lines if line.colour == colour], views)
        for shown, views in seen_in.items()
        for colour in dict.fromkeys(line.colour for line in shown.lines)
    ]
    patches = {f"{CONSTRUCTION}patch{n}": patch for n, patch in enumerate(construction.patches if construction else ())}
    lines = {f"{CONSTRUCTION}lines{n}": stroke for n, stroke in enumerate(strokes)}
    for role, node in nodes.by_role(volume, CONSTRUCTION).items():
        if role not in patches and role not in lines and node.IsA("vtkMRMLModelNode"):
            node.SetDisplayVisibility(False)
    for role, patch in patches.items():
        _show_patch(volume, role, patch)
        yield None
    for role, (alike, views) in lines.items():
        _show_lines(volume, role, alike, views)
        yield None
    style_surfaces(volume, construction)


def _show_lines(volume: Node, role: str, lines: list[Line], views: list[str]) -> None:
    display = _model(volume, role, "Construction lines", _polylines(volume, lines)).GetDisplayNode()
    with slicer.util.NodeModify(display):
        _dress(display, lines[0].colour, 1)
        display.SetLighting(False)
        display.SetLineWidth(3)
        display.SetPointSize(7)
        display.SetSliceDisplayModeToProjection()
        display.SetSliceIntersectionThickness(2)
        display.SetVisibility2D(True)
        display.RemoveAllViewNodeIDs()
        for view in views:
            display.AddViewNodeID(view)


def show_words(volume: Node, words: Mapping[str, np.ndarray]) -> None:
    """Each at its LPS point, as a part of the construction."""
    node = nodes.obtain(volume, WORDS, "vtkMRMLMarkupsFiducialNode", "Construction values")
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node), slicer.util.NodeModify(display := node.GetDisplayNode()):
        node.RemoveAllControlPoints()
        for text, point in words.items():
            node.AddControlPoint(*apply_affine(point, np.linalg.inv(nodes.to_lps(node))), text)
        node.SetLocked(True)
        display.SetGlyphType(display.Vertex2D)
        display.SetGlyphScale(0.1)
        display.SetTextScale(2.8)
        display.SetSelectedColor(1, 1, 1)
        display.GetTextProperty().SetBackgroundOpacity(0.55)
        display.SetVisibility(True)


def _show_patch(volume: Node, role: str, patch: Patch) -> None:
    mesh = _shaded(volume, patch.surface)
    if patch.values is not None:
        values = numpy_to_vtk(np.asarray(patch.values, np.float32), deep=True)
        values.SetName(_VALUES)
        mesh.GetPointData().SetScalars(values)
    node = _model(volume, role, "Construction surface", mesh)
    display, legend = node.GetDisplayNode(), slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node)
    with slicer.util.NodeModify(display):
        _dress(display, patch.colour, patch.opacity if patch.scale else min(patch.opacity, _CLEAR / 2))
        display.SetAmbient(0.35)
        display.SetDiffuse(0.65)
        display.SetBackfaceColorHSVOffset(0, 0, 0)
        display.SetScalarVisibility(patch.scale is not None)
        if scale := patch.scale:
            table = nodes.obtain(volume, f"{role}.colours", "vtkMRMLColorTableNode", "Construction colours")
            with slicer.util.NodeModify(table):
                table.SetTypeToUser()
                table.SetNumberOfColors(64)
                for n, colour in enumerate(scale.paint(np.linspace(scale.low, scale.high, 64))):
                    table.SetColor(n, str(n), *colour / 255)
            display.SetActiveScalar(_VALUES, 0)
            display.SetAndObserveColorNodeID(table.GetID())
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(scale.low, scale.high)
    if patch.scale:
        legend = legend or slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(node)
        legend.SetTitleText(patch.scale.unit)
        legend.SetUseColorNamesForLabels(False)
        legend.SetLabelFormat("%.1f")
        legend.SetNumberOfLabels(5)
        legend.SetSize(0.1, 0.45)
        legend.SetPosition(0.97, 0.05)
        legend.GetLabelTextProperty().SetFontFamilyToArial()
    if legend:
        legend.SetVisibility(patch.scale is not None)


def _dress(display: Node, colour: Colour, opacity: float) -> None:
    display.SetColor(*np.divide(colour, 255))
    display.SetOpacity(opacity)
    display.SetVisibility(True)


def _model(volume: Node, role: str, name: str, mesh: vtkPolyData) -> Node:
    node = nodes.obtain(volume, role, "vtkMRMLModelNode", name)
    nodes.follow(node, volume)
    node.SetAndObservePolyData(mesh)
    node.CreateDefaultDisplayNodes()
    return node


def _shaded(volume: Node, surface: Surface) -> vtkPolyData:
    return shaded(surface.transformed(np.linalg.inv(nodes.to_lps(volume))))


def shaded(surface: Surface) -> vtkPolyData:
    normals = vtkTriangleMeshPointNormals()
    normals.SetInputData(to_polydata(surface))
    normals.Update()
    return normals.GetOutput()


def _polylines(volume: Node, lines: list[Line]) -> vtkPolyData:
    points, strokes, dots = vtkPoints(), vtkCellArray(), vtkCellArray()
    from_lps = np.linalg.inv(nodes.to_lps(volume))
    for line in lines:
        for run in _dashes(line.points) if line.dashed else [line.points]:
            ids = [points.InsertNextPoint(point) for point in apply_affine(run, from_lps)]
            (strokes if len(ids) > 1 else dots).InsertNextCell(len(ids), ids)
    mesh = vtkPolyData()
    mesh.SetPoints(points)
    mesh.SetLines(strokes)
    mesh.SetVerts(dots)
    return mesh


def _dashes(points: np.ndarray) -> list[np.ndarray]:
    along = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    stops = np.arange(0, along[-1], _DASH_MM)
    even = np.column_stack([np.interp(stops, along, axis) for axis in points.T])
    return [even[n : n + 2] for n in range(0, len(even) - 1, 2)]
