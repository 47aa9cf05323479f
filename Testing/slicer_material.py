"""The files that the scripts of in_slicer/ open, and what the commands make of them."""

import shutil

import numpy as np
from dicom_series import write_series
from PIL import Image
from pydicom import uid
from radiographs import DEMO, DEMO_MM, demo_pixels, write_dicom

import shoulderkit
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import MIRROR, Volume
from shoulderkit.pipelines.bones.checks import joint_centre
from shoulderkit.studies import annotate


def radiographs(work):
    films, cd, pixels = work / "films", work / "film cd", demo_pixels()[20:]
    for folder in (films, cd):
        folder.mkdir(parents=True)
    deep = pixels.astype(np.uint16) * 16
    shutil.copy(DEMO, films / "plain.png")
    Image.fromarray(deep).save(films / "deep.tif", dpi=(300, 300))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).convert("RGB").save(films / "turned.jpg", quality=95, exif=exif)
    spacing = {"PixelSpacing": [DEMO_MM] * 2, "ImagerPixelSpacing": [0.39] * 2}
    write_dicom(films / "inverted.dcm", 4095 - deep, "MONOCHROME1", ImageLaterality="L", **spacing)
    write_dicom(films / "other.dcm", np.roll(demo_pixels(), 200, axis=0), ImageLaterality="R")
    Image.fromarray(np.random.default_rng(0).integers(80, 120, (300, 300), np.uint8)).save(films / "refused.png")
    for name in ("inverted.dcm", "turned.jpg", "deep.tif", "plain.png"):
        shoulderkit.xray(films / name, work / "measured" / name, report=False)
    shoulderkit.xray(DEMO, work / "measured" / "sized", side="left", pixel_size=DEMO_MM, report=False)
    for name in "ab":
        write_dicom(cd / name, pixels, SeriesInstanceUID="2.25.1", StudyInstanceUID="2.25.2")
    (films / "cases.csv").write_text("case,scan,split\nplain,plain.png,train\ndeep,deep.tif,train")
    annotate.create(work / "film project", task="xray")
    annotate.add(work / "film project", films / "cases.csv")


def patients(work):
    first = {"PatientName": "Firstname^Ann", "PatientID": "17", "PatientBirthDate": "19500607"}
    write_series(
        read_scan(DEMO.with_name("deltoid_ct.nii.gz")).volume, work / "first", StudyInstanceUID="2.25.7", **first
    )
    (work / "first film").mkdir()
    write_dicom(
        work / "first film" / "a",
        demo_pixels(),
        ImageLaterality="L",
        PixelSpacing=[DEMO_MM] * 2,
        StudyInstanceUID="2.25.8",
        **first,
    )
    shutil.copy(DEMO, work / "picture.png")
    ct = read_scan(DEMO_CT).volume
    joint = ct.grid.to_index(joint_centre(read_segmentation(DEMO_TRUTH), "right"))[0]
    write_series(ct, work / "gap", slices=[k for k in range(len(ct.array)) if abs(k - joint) * ct.grid.spacing[0] > 8])


def mri(work):
    write_series(read_scan(DEMO.with_name("mri.nii.gz"), "MR").volume, work / "mr", Modality="MR")
    result = shoulderkit.mri(work / "mr", work / "resolved", report=False)
    np.save(work / "scapula.npy", result.segmentation.full("scapula_right"))
    (work / "mri.csv").write_text("case,scan\na,mr")
    annotate.create(work / "mri project", task="mri")
    annotate.add(work / "mri project", work / "mri.csv")


def clinic(work):
    """One patient's CD with a CT, an MRI and a radiograph; and another patient's radiograph."""
    write_series(read_scan(DEMO.with_name("deltoid_ct.nii.gz")).volume, work / "clinic" / "ct")
    of_mri = {"Modality": "MR", "SOPClassUID": uid.MRImageStorage, "StudyInstanceUID": "2.25.7"}
    write_series(
        read_scan(DEMO.with_name("mri.nii.gz"), "MR").volume, work / "clinic" / "mr", number=4, signed=True, **of_mri
    )
    film = {"StudyInstanceUID": "2.25.8", "Laterality": "R", "PixelSpacing": [DEMO_MM, DEMO_MM]}
    write_dicom(work / "clinic" / "ap", demo_pixels()[:, ::-1].copy(), **film)
    (work / "clinic film").mkdir()
    write_dicom(work / "clinic film" / "ap", demo_pixels(), PatientName="Second^Sam", PatientID="2")


def plan(work):
    """The demo case with its bones; and another patient, who is its mirror image with other densities."""
    ct, bones = read_scan(DEMO_CT).volume, read_segmentation(DEMO_TRUTH)
    mirrored = {name.replace("right", "left"): segment for name, segment in bones.segments.items()}
    cases = {
        "right": (ct, bones),
        "left": (
            Volume(np.maximum(ct.array - 24, -1000), MIRROR @ ct.affine),
            Segmentation(ct.grid.transformed(MIRROR), mirrored),
        ),
    }
    for side, (volume, mask) in cases.items():
        (folder := work / f"plan {side}").mkdir()
        write_volume(volume, folder / "ct.nrrd")
        write_segmentation(mask, folder / "bones.seg.nrrd")
