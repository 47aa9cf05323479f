"""nnU-Net's dataset folders.

An export has the wholly confirmed cases as NRRD, with `dataset.json` and a `splits_final.json` whose one fold is the
project's. Where one shoulder is labelled and the scan goes on for over 100 mm towards the other, that part gets
nnU-Net's label `ignore`. `shoulderkit_cases.csv` keeps names and origins for the way back, and names each patient by
their first case.

An import reads version 1 or 2 with one channel, and drops labels whose names are not ours. `imagesTs` becomes the split
`test`, and a `splits_final.json` gives the rest theirs. Radiographs are not exchanged, as their structures overlap, nor
is MRI, whose masks have finer voxels than its scans.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.arguments import type_checked
from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output
from shoulderkit.imaging.limits import refusing_damage
from shoulderkit.imaging.masks import on_grid
from shoulderkit.imaging.read import read_volume, write_volume
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.terminology import standard_name
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.labelling import Labelling
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.progress import Progress, silent
from shoulderkit.records import write_json
from shoulderkit.structures import split_name
from shoulderkit.studies.annotate.intake import Tally, add_cases
from shoulderkit.studies.annotate.project import Project
from shoulderkit.studies.names import by_first_case
from shoulderkit.studies.storage import publish, staging
from shoulderkit.tables import read_table, write_table

_DATASET, _SPLITS, _TABLE = "dataset.json", "splits_final.json", "shoulderkit_cases.csv"
_ENDING = ".nrrd"  # NIfTI cannot give nnU-Net the skewed grid of a tilted gantry
_IGNORE = "ignore"  # nnU-Net learns nothing from voxels of this label, which must be the last
_ROOM_FOR_SHOULDER_MM, _CLEAR_MM = 100, 15  # medial to a labelled shoulder


@type_checked
def export_nnunet(project: Path | str, out: Path | str, *, progress: Progress = silent) -> Tally:
    """Write the wholly confirmed cases as a new dataset folder, with the project's validation patients as its fold.

    nnU-Net ignores orientation, so all arrays get one axis order.
    """
    opened, out, done = Project(project), Path(out), Tally()
    labelling = _label_map_labelling(opened)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise RefusedInput("The dataset's folder is not empty; choose a new one.")
    labels, entries = {name: n for n, name in enumerate(labelling.names(), start=1)}, opened.entries()
    patients = by_first_case({entry.name: entry.details.patient for entry in entries})
    rows: list[list[str]] = []
    ignored: dict[str, int] = {}
    with making_output(out.parent), staging(out.parent) as pending:
        for number, entry in enumerate(entries):
            progress(number / len(entries), f"Case {number + 1} of {len(entries)}")
            version, details = entry.newest(), entry.details
            if not version or set(version.states.values()) != {"confirmed"}:
                done.left_out[entry.name] = "Not all of its structures are confirmed."
                continue
            name, part = f"shoulder_{len(rows) + 1:04}", "Ts" if details.split == "test" else "Tr"
            mask = read_segmentation(entry.version_file(version.number))
            label_map = _label_map(mask, labels)
            ignored |= {_IGNORE: len(labels) + 1} if label_map.array.max() > len(labels) else {}
            files = {
                f"images{part}/{name}_0000": read_volume(entry.scan).upright(),
                f"labels{part}/{name}": label_map,
            }
            for file, volume in files.items():
                (pending / file).parent.mkdir(exist_ok=True)
                write_volume(volume, pending / f"{file}{_ENDING}")
            facts = patients[details.name], details.split, details.cells.get("side", ""), version.origin, version.author
            rows.append([name, details.name, *facts])
            done.names.append(entry.name)
        if not rows:
            raise RefusedInput("No case has all its structures confirmed.")
        fold = {key: [row[0] for row in rows if row[3].startswith(key)] for key in ("train", "val")}
        dataset = {
            "channel_names": {"0": "CT"},
            "labels": {"background": 0, **labels, **ignored},
            "numTraining": len(fold["train"]) + len(fold["val"]),
            "file_ending": _ENDING,
        }
        write_json(pending / _DATASET, dataset)
        write_json(pending / _SPLITS, [fold])
        write_table(pending / _TABLE, ["identifier", "case", "patient", "split", "side", "origin", "author"], rows)
        if out.exists():
            out.rmdir()
        if not publish(pending, out):
            raise RefusedInput("The dataset's folder is not empty; choose a new one.")
    return done


@type_checked
def import_nnunet(
    project: Path | str,
    dataset: Path | str,
    *,
    confirmed: bool = False,
    author: str | None = None,
    progress: Progress = silent,
) -> Tally:
    """Add a dataset's scans, with the labels whose names are those of the project's structures."""
    opened, folder = Project(project), Path(dataset)
    labelling = _label_map_labelling(opened)
    if not (folder / _DATASET).is_file():
        raise RefusedInput(f"The folder has no {_DATASET}, so it is not an nnU-Net dataset.")
    with refusing_damage(f"The {_DATASET} or {_SPLITS}"):
        content = json.loads((folder / _DATASET).read_bytes())
        if len(content.get("channel_names") or content["modality"]) != 1:
            raise RefusedInput("The dataset has several channels, and only one with the CT alone can be used.")
        labels, ending = _labels(content["labels"]), str(content.get("file_ending", ".nii.gz"))
        fold = json.loads((folder / _SPLITS).read_bytes())[0] if (folder / _SPLITS).is_file() else {}
        splits = {name: split for split in ("train", "val") for name in fold.get(split, ())}
    if not any(split_name(name)[0] in labelling.structures for name in labels):
        raise RefusedInput(f"The {_DATASET} has no label named {' or '.join(labelling.structures)}.")
    rows = read_table(folder / _TABLE, ["identifier"]) if (folder / _TABLE).is_file() else []
    known, cases = {row.pop("identifier", ""): row for _, row in rows}, []
    for image in sorted(folder.glob(f"imagesT[rs]/[!.]*{ending}")):
        name, part = image.name.removesuffix(ending).removesuffix("_0000"), image.parent.name[-2:]
        cells = {"case": name, "split": "test" if part == "Ts" else splits.get(name, ""), **known.get(name, {})}
        cells["scan"] = image.relative_to(folder).as_posix()
        if (folder / (mask := f"labels{part}/{name}{ending}")).is_file():
            cells["mask"] = mask
        cases.append(Case(cells["case"], cells, folder))
    if not cases:
        raise RefusedInput(f"The dataset has no {ending} file in imagesTr or imagesTs.")

    def mask_of(case: Case, files: CaseFiles) -> Segmentation:
        volume, grid = read_volume(case.required_path("mask")), files.scan(labelling.task).volume.grid
        segments = {name: Segment.cropped(np.isin(volume.array, values)) for name, values in labels.items()}
        mask = Segmentation(volume.grid, {name: segment for name, segment in segments.items() if segment.mask.size})
        return Segmentation(grid, {name: on_grid(mask, name, grid) for name in mask.segments})

    return add_cases(opened, cases, mask_of, confirmed, author, progress)


def _label_map(mask: Segmentation, labels: dict[str, int]) -> Volume:
    """Upright. Where the scan has room for a shoulder that nobody labelled, that part is ignored, not background."""
    numbers = np.zeros(mask.grid.shape, np.uint8)
    for name, segment in mask.segments.items():
        numbers[segment.box][segment.mask] = labels[name]
    upright = Volume(numbers, mask.grid.affine).upright()
    if len(sides := {split_name(name)[1] for name in mask.segments}) == 1:
        medially = upright.array if sides == {"right"} else upright.array[:, :, ::-1]
        last, step = np.flatnonzero(medially.any(axis=(0, 1)))[-1], upright.grid.spacing[2]
        if (medially.shape[2] - last) * step > _ROOM_FOR_SHOULDER_MM:
            medially[:, :, last + round(_CLEAR_MM / step) + 1 :] = len(labels) + 1
    return upright


def _label_map_labelling(project: Project) -> Labelling:
    if project.labelling.no_label_map:
        raise RefusedInput(project.labelling.no_label_map)
    return project.labelling


def _labels(described: dict[str, Any]) -> dict[str, list[int]]:
    """Version 2 maps a name to its value, or to a region's values; version 1 maps a value to its name."""
    labels: dict[str, list[int]] = {}
    for key, value in described.items():
        label, values = (value, key) if key.isdecimal() else (key, value)
        if name := standard_name(label):
            labels.setdefault(name, []).extend(np.array(values, int).ravel().tolist())
    return labels
