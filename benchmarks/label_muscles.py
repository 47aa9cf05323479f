"""One round of labelling the training scans' muscles, in place: python benchmarks/label_muscles.py DATA [--model DIR]

The cuff is outlined anew by the model, and the deltoid stays. Self-training would keep a model's systematic errors, so
the edits drawn on single slices are worked in, and the fat outside, bone, vessels and the chest wall are taken out.
"""

import argparse
import json
from itertools import groupby
from pathlib import Path

import numpy as np
from correct_bone_labels import LABELS, closed, enclosed, opened
from muscles_drawn import filled, plane_of
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.spatial import ConvexHull, KDTree

from shoulderkit.cases import read_cases, training_cases
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume, to_right
from shoulderkit.pipelines.deltoid.training.references import bones_of
from shoulderkit.pipelines.muscles.outline import muscle_probabilities
from shoulderkit.pipelines.muscles.predict import as_right
from shoulderkit.pipelines.muscles.prior import Prior
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.models import load_model
from shoulderkit.runtime.windows import predictor_for
from shoulderkit.structures import BONES, CUFF, SIDES

VOXEL_MM, COARSE_MM = 1.5, 2.0
EDGE_HU, DENSE_HU = -30, 130  # halfway from fat to muscle; where bone and filled veins begin
RIB_HU, LUNG_HU = 200, -500
STREAK_MM = 3.1  # fat in a cleft of less than this radius is the muscle's own
VESSEL_MM, ON_BONE_MM = 4.6, 11.0  # away from the bones, nothing of less than this radius is the subscapularis
SERRATUS_MM, EDGE_MM, JOINT_MM = 6.0, 15.0, 75.0
TAPER_MM, BEYOND_MM = 4.0, 12.0  # how an edit ends: towards a slice without one, and past the last slice
ISLAND_ML = 3.0


def distance_to(mask: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(~mask, VOXEL_MM) if mask.any() else np.full(mask.shape, np.inf)


def painted(drawings: list[dict], action: str, muscle: str, grid: Grid) -> np.ndarray:
    """What the axial slices' polygons add to a muscle, or erase from it, with their shapes interpolated between."""
    depths = {}
    for drawing in drawings:
        plane, k = plane_of(drawing), round(grid.to_index(drawing["origin"])[0])
        plane.affine[2, 3] = grid.to_lps([0, 0, 0])[2]
        picture = Volume(filled([polygon for name, polygon in drawing[action] if name == muscle])[None], plane.affine)
        inside = resample(picture, grid[:1, :, :], average=False)[0] > 0.5
        depths[k] = np.maximum(distance_to(~inside) - distance_to(inside), -TAPER_MM)
    if not depths:
        return np.zeros(grid.shape, bool)
    for k in (min(depths) - BEYOND_MM / VOXEL_MM, max(depths) + BEYOND_MM / VOXEL_MM):
        depths[k] = np.full(grid.shape[1:], -TAPER_MM)
    levels = sorted(depths)
    between = make_interp_spline(levels, [depths[k] for k in levels], k=1)
    return between(np.arange(grid.shape[0]).clip(levels[0], levels[-1])) > 0


def without_chest_and_vessels(mask: np.ndarray, hounsfield: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """Of the subscapularis, which the serratus parts from the ribs."""
    to_bone = distance_to(bones)
    chest = closed(np.pad(((hounsfield > RIB_HU) & (to_bone > 6)) | (hounsfield < LUNG_HU), 10), 9)
    chest = chest[10:-10, 10:-10, 10:-10] & (to_bone > 3)
    mask = mask & (distance_to(chest) > np.minimum(SERRATUS_MM, 0.8 * to_bone))
    belly = opened(ndimage.binary_closing(mask & (hounsfield > EDGE_HU)) | bones, VESSEL_MM / VOXEL_MM)
    return mask & (ndimage.binary_dilation(largest(belly)) | (to_bone < ON_BONE_MM))


def over_blade(mask: np.ndarray, grid: Grid, bones: list[Volume], scan: Grid) -> np.ndarray:
    """Without what lies past the scapula's medial border and inferior angle, where the scan shows those."""
    humerus, scapula = (bone.grid.to_lps(np.argwhere(bone.array)[::20]) for bone in bones[:2])
    plane = np.linalg.eigh(np.cov(scapula.T))[1][:, 1:]
    sides, places = ConvexHull(np.vstack([humerus, scapula]) @ plane).equations, grid.to_lps(np.argwhere(mask))
    beyond = (places @ plane @ sides[:, :2].T + sides[:, 2]).max(axis=1) > 0
    indices = scan.to_index(places)
    to_edge = (np.minimum(indices, scan.shape - indices) * scan.spacing).min(axis=1)
    kept = mask.copy()
    to_joint = np.linalg.norm(places - humerus[KDTree(scapula).query(humerus[::10])[0].argmin() * 10], axis=1)
    kept[mask] = ~beyond | (to_edge < EDGE_MM) | (to_joint < JOINT_MM)
    return kept


def largest(mask: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return mask & (labels == np.bincount(labels[mask], minlength=1).argmax())


def to_fascia(mask: np.ndarray, hounsfield: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """A rind of muscle that was left out is added, and one of the fat outside is dropped."""
    is_fat = (hounsfield < EDGE_HU) & ~bones
    beside_fat = ndimage.binary_dilation(is_fat & ~mask)
    mask = mask | (ndimage.binary_dilation(mask) & beside_fat & ~is_fat & (hounsfield < DENSE_HU))
    fibres = np.pad(mask & ~is_fat & ~bones, 4, mode="edge")
    return mask & (bones | enclosed(closed(fibres, STREAK_MM / VOXEL_MM), 1)[4:-4, 4:-4, 4:-4])


def tidied(mask: np.ndarray, taken: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label((ndimage.gaussian_filter(mask.astype(np.float32), 0.8, mode="nearest") > 0.5) & ~taken)
    return np.r_[False, np.bincount(labels.ravel())[1:] * VOXEL_MM**3 / 1000 > ISLAND_ML][labels]


def labelled(
    scan: Volume, grid: Grid, bones: list[Volume], shares: dict[str, Volume], drawings: list[dict]
) -> dict[str, Segment]:
    """One shoulder's muscles, from each one's share of a voxel. Where two overlap, the earlier stays."""
    is_fine, segments, taken = np.median(scan.grid.spacing) < COARSE_MM, {}, np.zeros(grid.shape, bool)
    for muscle, share in shares.items():
        box = grid.box_around(share.grid.corners(), margin=21)
        hounsfield = resample(scan, grid[box], outside=0)
        hounsfield = ndimage.gaussian_filter(hounsfield, 0.6 * is_fine)
        solid = sum(resample(bone, grid[box]) for bone in bones) > 0.5
        mask = resample(share, grid[box])
        mask = (mask if muscle == "deltoid" else ndimage.gaussian_filter(mask, 1)) > 0.5
        if muscle == "subscapularis":
            mask = without_chest_and_vessels(over_blade(mask, grid[box], bones, scan.grid), hounsfield, solid)
        elif muscle == "supraspinatus":  # wisps in the fat under the acromion would hold that fat in
            mask &= (
                ndimage.binary_dilation(opened(mask & (hounsfield > EDGE_HU) & ~solid, STREAK_MM / VOXEL_MM)) | solid
            )
        for edits in (list(group) for _, group in groupby(drawings, lambda drawing: drawing["round"])):
            mask = (mask | painted(edits, "add", muscle, grid[box])) & ~painted(edits, "erase", muscle, grid[box])
        if is_fine or muscle != "deltoid":
            mask = to_fascia(mask, hounsfield, solid)
        in_scan = resample(Volume(np.ones(scan.grid.shape, bool), scan.affine), grid[box], average=False) > 0.5
        # Coarse scans' bones are drawn too large.
        mask = tidied(mask, taken[box] | ~in_scan | (solid & (is_fine | (hounsfield > DENSE_HU))))
        taken[box] |= mask
        if mask.any():
            segments[muscle] = Segment.cropped(mask, box)
    return segments


def main(data: Path, model: Path | None, cases: list[str] | None) -> None:
    network = load_model("deltoid", model).networks["muscle"]
    predict = predictor_for(network, choose_device("auto"))
    edits = json.loads((LABELS / "muscle_edits.json").read_bytes())
    for case in training_cases(read_cases(LABELS / "muscles.csv", ("scan",))):
        if cases and case.name not in cases:
            continue
        scan, path = read_scan(data / "ct" / "train" / case.name / "ct.nii.gz"), LABELS / case.cells["mask"]
        bones, before, segments = bones_of(case, scan, "auto"), read_segmentation(path), {}
        grid = Grid.covering(scan.volume.grid.corners(), VOXEL_MM)
        for side in (side for side in SIDES if f"deltoid_{side}" in before.segments):
            flip, prior = to_right(side), Prior.of(as_right(bones, side))
            cuff = muscle_probabilities(Volume(scan.volume.array, flip @ scan.volume.affine), prior, network, predict)
            shares = {"deltoid": before.padded(f"deltoid_{side}")}
            shares |= {m: Volume(cuff[m].array / np.float32(CERTAIN), flip @ cuff[m].affine) for m in CUFF if m in cuff}
            solids = [bones.padded(name) for bone in BONES if (name := f"{bone}_{side}") in bones.segments]
            drawings = [edit for edit in edits if (edit["scan"], edit["side"]) == (f"train/{case.name}", side)]
            muscles = labelled(scan.volume, grid, solids, shares, drawings)
            segments |= {f"{muscle}_{side}": segment for muscle, segment in muscles.items()}
        write_segmentation(after := Segmentation(grid, segments), path)
        print(case.name, *(f"{name} {after.millilitres(name):.0f}" for name in segments), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="a muscle model's folder; default: the shipped one")
    parser.add_argument("--cases", nargs="+", help="default: the whole training split")
    main(**vars(parser.parse_args()))
