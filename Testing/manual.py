"""The manual's blocks of code, and the files that they name."""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ORDER = ["segment", "stage", "muscles"]  # whose snippets the others build on
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"), key=lambda page: [*ORDER, page.stem].index(page.stem))]


def blocks(language, with_reference=False):
    pages = [*PAGES, *(sorted(ROOT.glob("docs/reference/*.md")) if with_reference else ())]
    found = (re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S) for page in pages)
    return [text for page in found for kind, text in page if kind == language]


def is_for_slicer(snippet):
    return "Logic" in snippet


def block_with(language, word):
    return next(block for block in blocks(language) if word in block)


def write_files(folder):
    """Its imports wait, since Slicer, which lacks some of them, reads the blocks too."""
    from dicom_series import write_series

    import shoulderkit
    from shoulderkit.demo_case import DEMO
    from shoulderkit.imaging.read import read_scan

    folder.mkdir(exist_ok=True)
    copies = {
        "ct.nii.gz": "deltoid_ct.nii.gz",
        "corrected.seg.nrrd": "deltoid_truth.seg.nrrd",
        "mri.nii.gz": "mri.nii.gz",
        "shoulder.png": "radiograph.png",
    }
    for name, source in copies.items():
        shutil.copy(DEMO / source, folder / name)
    write_series(read_scan(folder / "ct.nii.gz").volume, folder / "CD")
    write_series(read_scan(folder / "mri.nii.gz", "MR").volume, folder / "mri folder", Modality="MR")
    (folder / "deltoid_reference.csv").write_text(block_with("csv", "sex,band"))
    (folder / "READINGS.csv").write_text(block_with("csv", "csa_1"))
    (folder / "P.json").write_text(block_with("json", "glenoid_superior"))
    (folder / "radiographs.csv").write_text("case,scan,bmi\na,shoulder.png,27.5\n")
    planned = shoulderkit.plan(folder / "ct.nii.gz", mask=folder / "corrected.seg.nrrd", implant="anatomic")
    planned.further_files()["plan.json"](folder / "plan.json")
    return folder
