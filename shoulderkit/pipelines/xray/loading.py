"""A radiograph's files."""

import json
from pathlib import Path
from typing import Any

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.limits import refusing_damage
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.imaging.radiograph.files import read_radiograph
from shoulderkit.imaging.radiograph.masks import radiograph_mask_files, read_radiograph_mask, structure_in
from shoulderkit.imaging.read import PICTURE_SUFFIXES
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import loading
from shoulderkit.pipelines.xray.columns import pixel_size_of
from shoulderkit.pipelines.xray.measure import Landmarks
from shoulderkit.pipelines.xray.yolo import yolo_file
from shoulderkit.progress import Progress
from shoulderkit.runtime.models import Model


class Loader(loading.Loader):
    dicom_modalities = "CR", "DX"

    def scan_options(self, case: Case) -> dict[str, Any]:
        return super().scan_options(case) | {"pixel_size": pixel_size_of(case)}

    def scan_in(self, path: Path) -> Path:
        """A case's folder may also hold one picture beside its masks."""
        pictures = loading.files_ending(path, PICTURE_SUFFIXES)
        pictures = [file for file in pictures if not structure_in(file.name)] or pictures
        return loading.only_scan(path, pictures) if pictures else super().scan_in(path)

    def exported_model(self, path: Path) -> Path | None:
        return yolo_file(path)

    def read_scan(self, files: loading.CaseFiles, modality: str, progress: Progress) -> Scan:
        assert files.source
        progress(0, "Reading the radiograph")
        return read_radiograph(files.source, files.series, files.pixel_size)

    def mask_files(self, path: Path) -> list[Path]:
        return radiograph_mask_files(path)

    def read_model(self, name: str, path: Path | str | None) -> Model:
        """A site's own YOLO export stands in for a model folder."""
        export = yolo_file(Path(path)) if path else None
        return Model(export, name, "", {}) if export else super().read_model(name, path)

    def read_mask(self, source: MaskSource, scan: Scan | None) -> Segmentation:
        assert scan
        return read_radiograph_mask(source, scan.volume.grid)


def read_landmarks(path: Path) -> Landmarks:
    with refusing_damage("The file of landmarks"):
        landmarks = json.loads(path.read_bytes())
    if not isinstance(landmarks, dict):
        raise RefusedInput('The file of landmarks must be like {"glenoid_superior": [412, 305], …}.')
    return landmarks
