"""A case's muscles, and the bones that they lie on."""

from contextlib import suppress

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.bones.given import require_on_bone
from shoulderkit.pipelines.bones.predict import find_bones
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.references import NO_SHOULDER, naming, read_bones, read_masks
from shoulderkit.pipelines.sides import name_sides
from shoulderkit.structures import SIDES, is_kind


def bones_of(case: Case, scan: Scan, device: str) -> Segmentation:
    """Those of the column `bones`, or else the shipped model's; none if it finds no shoulder."""
    if "bones" in case.cells:
        return read_bones(case, "bones", scan, on_scan=True)
    with suppress(RefusedInput):
        return find_bones(scan, Options(device=device)).segmentation
    return Segmentation(scan.volume.grid, {})


def read_muscles(case: Case, column: str, scan: Scan, bones: Segmentation, on_scan: bool = True) -> Segmentation:
    """On the scan's grid, or as they were drawn. `bones` give a side to a muscle that names none."""
    if case.cells.get(column, "").lower() == NO_SHOULDER:
        return Segmentation(bones.grid, {})
    placed, as_drawn = read_masks(case, column, scan)
    muscles = _muscles_in(placed)
    with naming(case):
        if not muscles.segments:
            raise RefusedInput("The mask holds no deltoid, and no muscle of the cuff.")
        if column == "mask":  # another tool's poor mask is there to be scored
            require_on_bone(scan, muscles)
        if not all(name.endswith(SIDES) for name in muscles.segments):
            return _muscles_in(name_sides(Segmentation(bones.grid, {**bones.segments, **muscles.segments}), case.side))
    return muscles if on_scan else _muscles_in(as_drawn)


def _muscles_in(masks: Segmentation) -> Segmentation:
    return masks.only([name for name in masks.segments if is_kind(name, "muscle")])
