"""A PDF for the hospital's archive, as DICOM's Encapsulated PDF."""

from collections.abc import Sequence
from pathlib import Path

import highdicom
from pydicom import uid

from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.dicom.derived import new_series, reference_to, save_in_study, source_header
from shoulderkit.imaging.dicom.headers import quietly

_SERIES_OFFSET = 3000


def write_pdf(pdf: bytes, title: str, names_patient: bool, sources: Sequence[File], path: Path) -> None:
    """`sources` are the images that it was made from. The file takes its patient and study from the first."""
    with quietly():
        headers = list(map(source_header, sources))
        document = highdicom.SOPClass(
            study_instance_uid="2.25.1",
            sop_class_uid=uid.EncapsulatedPDFStorage,
            modality="DOC",
            transfer_syntax_uid=uid.ExplicitVRLittleEndian,
            **new_series(headers[0], _SERIES_OFFSET, "Shoulder summary (research)"),
        )
        document.ConversionType, document.VerificationFlag = "WSD", "UNVERIFIED"
        document.AcquisitionDateTime, document.ConceptNameCodeSequence = "", []
        document.DocumentTitle, document.BurnedInAnnotation = title, "YES" if names_patient else "NO"
        document.SourceInstanceSequence = list(map(reference_to, headers))
        document.MIMETypeOfEncapsulatedDocument = "application/pdf"
        document.EncapsulatedDocument, document.EncapsulatedDocumentLength = pdf + b"\0" * (len(pdf) % 2), len(pdf)
        save_in_study(document, headers[0], path)
