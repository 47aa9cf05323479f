"""A scan's one segmentation, and the model's own masks beside it."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import slicer
from vtkmodules.vtkCommonCore import VTK_UNSIGNED_CHAR, reference
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.provenance import TAG
from shoulderkit.imaging.radiograph.masks import structure_in
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.terminology import coded_name, segment_names, standard_name, terminology_entry
from shoulderkit.imaging.volume import Volume, apply_affine
from shoulderkit.structures import STRUCTURES, colour_of
from shoulderkit.viewer.scene import nodes, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.scene.volumes import KJI, voxels
from shoulderkit.worker.messages import Drawn, is_among

CURRENT, ORIGINAL = "segmentation", "original"
RUN = "Origin"  # the key of what a segmentation keeps of the model's run: its `uncertain` places
_LABELMAP, _TERMINOLOGY = "Binary labelmap", "TerminologyEntry"
_LIGHT_FILL = 0.1  # in MRI, where little tells bone from its surroundings


def segmentation_of(volume: Node) -> Node | None:
    return nodes.find(volume, CURRENT)


def segment_ids(node: Node) -> dict[str, str]:
    """By our name, which comes from a segment's name or terminology. Other segments are the user's own affair."""
    ids = list(node.GetSegmentation().GetSegmentIDs())
    segments = [node.GetSegmentation().GetSegment(segment_id) for segment_id in ids]
    labels = [segment.GetName() for segment in segments]
    if volumes.is_flat(nodes.owner_of(node)):
        named = [
            (name, segment_id) for segment_id, label in zip(ids, labels, strict=True) if (name := structure_in(label))
        ]
        if len(dict(named)) < len(named):
            raise RefusedInput("The segmentation has two segments for one bone; delete, merge or rename one.")
        return dict(named)
    ours = segment_names(labels, [_coded(segment) for segment in segments])
    return {name: segment_id for name, segment_id in zip(ours, ids, strict=True) if standard_name(name) == name}


def _coded(segment: Any) -> str | None:
    return coded_name(f"{_TERMINOLOGY}:{_tag(segment, _TERMINOLOGY)}")


def _tag(segment: Any, name: str) -> str:
    value = reference("")
    segment.GetTag(name, value)
    return str(value)


def names(volume: Node, structures: Collection[str], side: str | None = None, role: str = CURRENT) -> list[str]:
    """Of the scan's segments of those structures, empty ones included."""
    ids = segment_ids(node) if (node := nodes.find(volume, role)) else {}
    return [name for name in ids if is_among(name, structures, side)]


def read(volume: Node, role: str = CURRENT) -> list[Drawn]:
    """Views of Slicer's own voxels."""
    if (node := nodes.find(volume, role)) is None or not segment_ids(node):
        return []
    if not node.GetSegmentation().ContainsRepresentation(_LABELMAP):
        node.CreateBinaryLabelmapRepresentation()
    layers: dict[int, tuple[Any, Volume]] = {}
    drawn = []
    for name, segment_id in segment_ids(node).items():
        segment = node.GetSegmentation().GetSegment(segment_id)
        image = segment.GetRepresentation(_LABELMAP)
        if image and not image.IsEmpty() and image.GetPointData().GetScalars():
            _, layer = layers.setdefault(id(image), (image, _layer(image, nodes.to_lps(node))))
            drawn.append(Drawn(name, layer, segment.GetLabelValue(), _tag(segment, TAG)))
    return drawn


def _layer(image: Any, to_lps: np.ndarray) -> Volume:
    matrix = vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    affine = to_lps @ nodes.from_vtk(matrix)
    affine[:3, 3] = apply_affine(image.GetExtent()[::2], affine)
    return Volume(voxels(image), affine[:, KJI])


def revision(volume: Node, role: str = CURRENT) -> Hashable:
    """Changes whenever a voxel, a name, an origin or the place of the segmentation does."""
    if (node := nodes.find(volume, role)) is None:
        return None
    segmentation = node.GetSegmentation()
    segments = [segmentation.GetSegment(segment_id) for segment_id in segmentation.GetSegmentIDs()]
    sources = [segment.GetRepresentation(segmentation.GetSourceRepresentationName()) for segment in segments]
    times = tuple(source.GetMTime() if source else 0 for source in sources)
    place = None if nodes.is_warped(node) else nodes.to_lps(node).tobytes()
    labels = tuple((segment.GetName(), _coded(segment), _tag(segment, TAG)) for segment in segments)
    return node.GetID(), labels, times, place


def require_unchanged(volume: Node, before: Hashable) -> None:
    if revision(volume) != before:
        raise RefusedInput("The masks were edited in the meantime, so they were left as they are; try again.")


def write(
    volume: Node,
    mask: Segmentation,
    role: str = CURRENT,
    side: str | None = None,
    structures: Collection[str] = STRUCTURES,
) -> Node:
    """Replace our segments of those structures, of one side or of both."""
    suffix = "segmentation" if role == CURRENT else "model output"
    node = nodes.obtain(volume, role, "vtkMRMLSegmentationNode", f"{volume.GetName()} {suffix}")
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility(role == CURRENT)
    node.GetDisplayNode().SetOpacity2DFill(0.35 if volumes.canvas(volume) is volume else _LIGHT_FILL)
    nodes.set_data(node, "Grid", volumes.ijk_to_ras(volume))
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumes.canvas(volume))
    with slicer.util.NodeModify(node):
        for name, segment_id in segment_ids(node).items():
            if name not in mask.segments and is_among(name, structures, side):
                node.GetSegmentation().RemoveSegment(segment_id)
        update(node, mask)
    return node


def lay_on(volume: Node, resolved: Volume) -> None:
    """Give an MRI its synthetic volume, whose voxels the brush then paints."""
    local = Volume(resolved.array, RAS_TO_LPS @ np.linalg.inv(nodes.to_lps(volume)) @ resolved.affine)
    canvas = volumes.put(volume, volumes.RESOLVED, f"SYNTHETIC 1 mm from {volume.GetName()}", local)
    for node in filter(None, [segmentation_of(volume), nodes.find(volume, ORIGINAL)]):  # saving resamples to it
        node.SetReferenceImageGeometryParameterFromVolumeNode(canvas)
        node.GetDisplayNode().SetOpacity2DFill(_LIGHT_FILL)


def update(node: Node, mask: Segmentation) -> None:
    """Give the segments named in `mask` its voxels, and add those that are new."""
    segmentation, ids = node.GetSegmentation(), segment_ids(node)
    matrix = np.linalg.inv(nodes.to_lps(node)) @ mask.grid.affine[:, KJI]
    for name, part in mask.segments.items():
        image, provenance = _labelmap(part, matrix), part.provenance.to_tag(name, part.mask)
        if name in ids:
            segmentation.SeparateSegmentLabelmap(ids[name])
            segment = segmentation.GetSegment(ids[name])
            segment.SetLabelValue(1)
            segment.SetTag(TAG, provenance)
            segment.GetRepresentation(_LABELMAP).DeepCopy(image)
            segment.GetRepresentation(_LABELMAP).Modified()
            # Slicer does not watch the voxels of the segment that was added last.
            segmentation.InvokeEvent(segmentation.SourceRepresentationModified)
            continue
        segment = slicer.vtkSegment()
        segment.SetName(name)
        segment.SetColor(*np.divide(colour_of(name), 255))
        segment.SetTag(_TERMINOLOGY, terminology_entry(name) or "")
        segment.SetTag(TAG, provenance)
        segment.SetNameAutoGenerated(False)
        segment.SetColorAutoGenerated(False)
        segment.AddRepresentation(_LABELMAP, image)
        segmentation.AddSegment(segment, "" if segmentation.GetSegment(name) else name)


def set_tags(volume: Node, tags: Mapping[str, str]) -> None:
    """The provenance of segments, by name."""
    node: Node = segmentation_of(volume)
    for name, segment_id in segment_ids(node).items():
        if name in tags:
            node.GetSegmentation().GetSegment(segment_id).SetTag(TAG, tags[name])


def _labelmap(part: Segment, matrix: np.ndarray) -> Any:
    image = slicer.vtkOrientedImageData()
    image.SetImageToWorldMatrix(nodes.to_vtk(matrix))
    if part.mask.size:
        image.SetExtent([end for axis in part.box[::-1] for end in (axis.start, axis.stop - 1)])
        image.AllocateScalars(VTK_UNSIGNED_CHAR, 1)
        voxels(image)[:] = part.mask
    return image


def adopt(volume: Node, node: Node) -> None:
    """Make a segmentation of the user's the scan's own. The earlier one stays in the scene, hidden."""
    if node is segmentation_of(volume):
        return
    for earlier in filter(None, [segmentation_of(volume), nodes.find(volume, ORIGINAL)]):
        nodes.assign(earlier, None, None)
        earlier.SetDisplayVisibility(False)
    nodes.assign(node, volume, CURRENT)
    nodes.set_data(node, RUN, {})
    node.CreateDefaultDisplayNodes()
    node.SetDisplayVisibility(True)


def follow_scan(volume: Node) -> None:
    """Take our nodes along to a transform that the scan was put under. One that was hardened into it moved nothing."""
    made_on = nodes.get_data(segmentation_of(volume), "Grid")
    if made_on and np.allclose(made_on, volumes.ijk_to_ras(volume), atol=1e-3) and not nodes.is_warped(volume):
        for node in nodes.by_role(volume).values():
            if volumes.is_companion(node) or not node.IsA("vtkMRMLVolumeNode"):
                nodes.follow(node, volume)


def uncertain(volume: Node) -> list[np.ndarray]:
    """The places that the model is least sure of, in LPS."""
    points = nodes.get_data(node := segmentation_of(volume), RUN, {}).get("uncertain")
    return list(apply_affine(points, nodes.to_lps(node))) if points else []


def set_uncertain(volume: Node, points: Any) -> None:
    node = segmentation_of(volume)
    local = apply_affine(np.reshape(points, (-1, 3)), np.linalg.inv(nodes.to_lps(node))).round(2)
    nodes.set_data(node, RUN, {"uncertain": list(dict.fromkeys(map(tuple, local.tolist())))})
