"""What one DICOM file says about itself and its frames."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from io import BufferedReader, BytesIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.identity import Identity, identity_of
from shoulderkit.imaging.limits import DAMAGED, fault_of
from shoulderkit.structures import Side

ITEM = b"\xfe\xff\x00\xe0"  # starts pixel data that is encapsulated
_PIXEL_DATA = b"\xe0\x7f\x10\x00"
_MAX_FRAMES = 10_000  # of a classic multi-frame file
_SLICE_CLASSES = (uid.CTImageStorage, uid.MRImageStorage, uid.EnhancedCTImageStorage, uid.EnhancedMRImageStorage)
_PLAIN_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
_SIDES: dict[str, Side] = {"L": "left", "R": "right", "LEFT": "left", "RIGHT": "right"}
_tag = cache(Tag)
# By the functional group that holds them in an enhanced file.
_FRAME_TYPE = {
    "CTImageFrameTypeSequence": ("FrameType",),
    "MRImageFrameTypeSequence": ("FrameType", "ComplexImageComponent"),
}
_ACQUISITION = {
    "FrameContentSequence": ("FrameAcquisitionNumber", "TemporalPositionIndex"),
    "MREchoSequence": ("EffectiveEchoTime",),
}


@dataclass(frozen=True)
class Encoding:
    """How the pixels of a file are stored."""

    syntax: str
    shape: tuple[int, int]
    bits_allocated: int
    bits_stored: int
    signed: bool
    grey: bool
    padding: tuple[int, ...]  # the stored value, or the ends of a range
    count: int  # of frames
    lossy: bool  # now or earlier, so that values may overshoot the bits stored
    has_lut: bool  # a modality LUT, in place of slope and intercept

    @property
    def length(self) -> int:
        """In bytes, of grey pixels that are not compressed."""
        return self.count * self.shape[0] * self.shape[1] * self.bits_allocated // 8

    def fits(self, length: int) -> bool:
        """Some writers pad the pixels, but a row or more too many means that the header's size is wrong."""
        return 0 <= length - self.length < max(self.shape[1], 2)


@dataclass(frozen=True, eq=False)
class Frame:
    """One 2D image. Its geometry is empty where the file gives none, as on a radiograph."""

    path: File
    index: int
    offset: int | None  # where the file's pixels start, if they can be read straight from disk
    encoding: Encoding
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    thickness: float  # 0 if it is not stated
    slope: float
    intercept: float
    image_type: str
    instance: int
    acquisition: tuple[str, ...]  # alike in the frames of one pass over the patient, at one echo and time


@dataclass(frozen=True, eq=False)
class Header:
    path: File
    dataset: Dataset
    frames: list[Frame]
    fault: str = DAMAGED  # why it has no frames, if it has none


@contextmanager
def quietly() -> Iterator[None]:
    """pydicom's warnings quote header values and paths, which may name the patient."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read_header(path: File) -> Header | None:
    """None for anything but a DICOM image: reports, structure sets, a DICOMDIR, the viewer on a CD."""
    dataset = Dataset()
    if path.name.startswith("._"):  # macOS keeps a file's attributes in one of these
        return None
    try:
        with path.open("rb") as file:
            start = file.peek(132)
            marked = start[128:132] == b"DICM"
            if not may_be_dicom(start):
                is_stub = path.name.lower().endswith(".dcm") and len(start) < 132
                return Header(path, dataset, []) if is_stub else None
            try:
                dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
                if "Rows" in dataset:
                    return _image_header(path, dataset, file)
            except Exception:
                return Header(path, dataset, []) if marked else None
    except OSError as error:
        return Header(path, dataset, [], fault_of(error))
    kind = text(dataset.file_meta, "MediaStorageSOPClassUID")
    return Header(path, dataset, []) if marked and (not len(dataset) or kind in _SLICE_CLASSES) else None


def may_be_dicom(start: bytes) -> bool:
    """From a file's first 132 bytes. Old files have no preamble."""
    return start[128:132] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")


def read_whole(path: File) -> Dataset:
    """From memory, where a damaged length cannot ask for gigabytes."""
    return pydicom.dcmread(BytesIO(path.read_bytes()), force=True)


def modality_of(dataset: Dataset) -> str:
    """Safe to show in a message."""
    modality = text(dataset, "Modality").upper()
    return modality if re.fullmatch("[A-Z]{2,8}", modality) else "OT"


def laterality(dataset: Dataset) -> Side | None:
    """The image's own comes before its series'."""
    of_frame = text(functional_group(dataset, 0, "FrameAnatomySequence"), "FrameLaterality")
    return _SIDES.get((of_frame or text(dataset, "ImageLaterality") or text(dataset, "Laterality")).upper())


def tube_voltage(dataset: Dataset) -> float | None:
    return optional_number(functional_group(dataset, 0, "CTXRayDetailsSequence"), "KVP") or None


def identity_in(dataset: Dataset) -> Identity:
    """Of an image, or of a mask with the frames of reference and the series that it refers to."""
    patient = str(dataset.get("PatientID") or ""), text(dataset, "PatientBirthDate")
    frames = [text(item, "ReferencedFrameOfReferenceUID") for item in dataset.get("StructureSetROISequence") or []]
    series = [dataset, *(dataset.get("ReferencedSeriesSequence") or [])] + [
        item
        for frame in dataset.get("ReferencedFrameOfReferenceSequence") or []
        for study in frame.get("RTReferencedStudySequence") or []
        for item in study.get("RTReferencedSeriesSequence") or []
    ]
    return identity_of(
        *patient,
        text(dataset, "StudyInstanceUID"),
        frames or [text(dataset, "FrameOfReferenceUID")],
        [text(item, "SeriesInstanceUID") for item in series],
    )


def series_number(dataset: Dataset) -> int | None:
    return _whole_number(dataset, "SeriesNumber")


def _whole_number(dataset: Dataset, keyword: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(r"([+-]?[0-9]{1,12})(\.0*)?", text(dataset, keyword))) else None


def text(dataset: Dataset, keyword: str) -> str:
    """A text element as stored, to compare or to parse: ten times quicker than pydicom's typed values."""
    element = dataset.get_item(_tag(keyword))
    value = None if element is None else element.value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip(" \0")
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else "" if value is None else str(value)


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    # Some exporters write their locale's decimal comma.
    values = tuple(float(part) for part in text(dataset, keyword).replace(",", ".").split("\\") if part.strip())
    if not all(abs(value) < 1e12 for value in values):  # nor NaN
        raise ValueError(keyword)
    return values


def optional_number(dataset: Dataset, keyword: str) -> float:
    """0 if it is absent or no number, for attributes that a file can be read without."""
    try:
        return next(iter(numbers(dataset, keyword)), 0.0)
    except ValueError:
        return 0.0


def functional_group(dataset: Dataset, frame: int, name: str) -> Dataset:
    """Where a frame keeps the attributes of one group: in an enhanced file, a sequence; else the file itself."""
    if _tag("PerFrameFunctionalGroupsSequence") in dataset:
        shared = dataset.get("SharedFunctionalGroupsSequence") or []
        for groups in (dataset.PerFrameFunctionalGroupsSequence[frame], *shared):
            if items := groups.get(name):
                return items[0]
    return dataset


def encoding_of(dataset: Dataset) -> Encoding:
    syntax = text(dataset.file_meta, "TransferSyntaxUID")
    if not syntax:
        syntax = uid.ImplicitVRLittleEndian if dataset.original_encoding[0] else uid.ExplicitVRLittleEndian
    limits = (dataset.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    return Encoding(
        syntax,
        (int(dataset.Rows), int(dataset.Columns)),
        int(dataset.BitsAllocated),
        int(dataset.BitsStored),
        dataset.PixelRepresentation == 1,
        text(dataset, "PhotometricInterpretation").startswith("MONOCHROME"),
        tuple(limit for limit in limits if isinstance(limit, int)),
        _whole_number(dataset, "NumberOfFrames") or 1,
        syntax in _LOSSY_SYNTAXES or text(dataset, "LossyImageCompression") == "01",
        # In angiography and fluoroscopy, the table leads away from the picture, back to the beam's intensity.
        _tag("ModalityLUTSequence") in dataset
        and bool(dataset.ModalityLUTSequence)
        and modality_of(dataset) not in ("XA", "RF"),
    )


def _image_header(path: File, dataset: Dataset, file: BufferedReader) -> Header:
    """`file` stands at the element that holds the pixels."""
    encoding, offset = encoding_of(dataset), None
    if encoding.syntax in _PLAIN_SYNTAXES:
        start, element = file.tell(), file.read(16)
        if len(element) < len(_PIXEL_DATA):
            return Header(path, dataset, [], "holds no pixels: it is truncated, or was exported without them")
        if not element.startswith(_PIXEL_DATA):
            return Header(path, dataset, [], "holds floating-point pixels, as a computed map does")
        size = 12 if element[4:6] in (b"OW", b"OB", b"UN") else 8
        if encoding.fits(int.from_bytes(element[size - 4 : size], "little")) and not element[size:].startswith(ITEM):
            offset = start + size
    frames, instance = [], _whole_number(dataset, "InstanceNumber") or 0
    acquisition = [text(dataset, key) for key in ("AcquisitionNumber", "EchoTime", "TemporalPositionIdentifier")]
    for index, position in enumerate(_positions(dataset, encoding.count)):
        rescale = (
            Dataset() if encoding.has_lut else functional_group(dataset, index, "PixelValueTransformationSequence")
        )
        measures = functional_group(dataset, index, "PixelMeasuresSequence")
        frame_type = "\\".join(_of_frame(dataset, index, _FRAME_TYPE)) or text(dataset, "ImageType")
        frames.append(
            Frame(
                path,
                index,
                offset,
                encoding,
                position,
                numbers(functional_group(dataset, index, "PlaneOrientationSequence"), "ImageOrientationPatient"),
                numbers(measures, "PixelSpacing"),
                abs(optional_number(measures, "SliceThickness")),
                next(iter(numbers(rescale, "RescaleSlope")), 1.0) or 1.0,
                next(iter(numbers(rescale, "RescaleIntercept")), 0.0),
                frame_type,
                instance,
                (frame_type, *acquisition, *_of_frame(dataset, index, _ACQUISITION)),
            )
        )
    return Header(path, dataset, frames)


def _positions(dataset: Dataset, count: int) -> list[tuple[float, ...]]:
    """Of each frame; of the first alone in a classic multi-frame file that does not place the others."""
    groups = range(len(dataset.get("PerFrameFunctionalGroupsSequence", [])) or 1)
    stated = [numbers(functional_group(dataset, n, "PlanePositionSequence"), "ImagePositionPatient") for n in groups]
    if len(stated) > 1 or not 1 < count <= _MAX_FRAMES:
        return stated
    orientation = numbers(dataset, "ImageOrientationPatient")
    if (len(stated[0]), len(orientation)) != (3, 6):
        return stated
    normal = np.cross(orientation[:3], orientation[3:])
    offsets = np.array(numbers(dataset, "GridFrameOffsetVector"))
    # A spacing does not say for certain which way the frames run. Only across the body would the wrong way show,
    # as a patient upside down; in other planes it would exchange left and right.
    if not offsets.size and abs(normal[2]) > 0.8 and (step := optional_number(dataset, "SpacingBetweenSlices")):
        offsets = np.arange(count) * step
    if len(offsets) != count:
        return stated
    return [tuple(position) for position in (np.outer(offsets - offsets[0], normal) + stated[0]).tolist()]


def _of_frame(dataset: Dataset, frame: int, keywords: dict[str, tuple[str, ...]]) -> Iterator[str]:
    for name, members in keywords.items():
        if (group := functional_group(dataset, frame, name)) is not dataset:
            yield from (text(group, keyword) for keyword in members if group.get(keyword) is not None)
