"""Radiographs in the labelling loop: three overlapping masks, and landmarks."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.cases import Case
from shoulderkit.demo_case import DEMO
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import Radiograph, pixel_size
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import labelling
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Landmarks, Prediction
from shoulderkit.pipelines.xray.columns import landmarks_of
from shoulderkit.pipelines.xray.loading import read_landmarks
from shoulderkit.pipelines.xray.measure import checked_landmarks, xray_scan

_GAMMA, _NOISE = 1.6, 0.03
_SLIDING = "humeral_shaft"  # any point of the shaft's axis will do


class Labelling(labelling.Labelling):
    shipped_case = "radiograph.png", "radiograph.json"
    sides = ()
    columns = "pixel_size", "view", "condition"
    no_label_map = "A radiograph's structures overlap, which nnU-Net's label maps cannot hold."

    def predict(self, scan: Scan, options: Options) -> Prediction:
        result = xray_scan(scan, None, options, both=False)
        (shoulder,) = result.shoulders.values()
        if result.segmentation is None:
            raise RefusedInput(f"The model draws no masks here: {'; '.join(shoulder.flags)}.")
        landmarks = {name: list(point) for name, point in shoulder.landmarks.items()}
        return Prediction(result.segmentation, landmarks=landmarks)

    def header_cells(self, scan: Scan) -> dict[str, str]:
        assert isinstance(scan, Radiograph)
        size = {"pixel_size": f"{pixel_size(scan)[0]:.6g}"} if scan.calibration == "patient" else {}
        return size | ({"side": scan.side} if scan.side else {})

    def checked_landmarks(self, landmarks: Landmarks | Path | str, scan: Scan) -> Landmarks:
        points = read_landmarks(Path(landmarks)) if isinstance(landmarks, Path | str) else landmarks
        return {name: point.round(2).tolist() for name, point in checked_landmarks(points, scan).items()}

    def landmarks_in(self, case: Case, scan: Scan) -> Landmarks:
        return self.checked_landmarks({name: point.tolist() for name, point in landmarks_of(case).items()}, scan)

    def disturbed(self, scan: Scan) -> Scan:
        """As from a lower dose and another contrast curve."""
        grey = scan.volume.array.astype(np.float32)
        grey = ((grey - grey.min()) / max(np.ptp(grey), 1e-9)) ** _GAMMA
        grey += _NOISE * np.random.default_rng(0).standard_normal(grey.shape, np.float32)
        return replace(scan, volume=Volume(grey, scan.volume.affine))

    def shipped_score(self, predict: Callable[[Scan], Prediction]) -> float:
        """It has true landmarks and no masks: 1 less their mean error, in heights of the glenoid."""
        predicted = predict(self.read_scan(CaseFiles(DEMO / self.shipped_case[0]))).landmarks
        truth = json.loads((DEMO / self.shipped_case[1]).read_bytes())
        height = np.linalg.norm(np.subtract(truth["glenoid_superior"], truth["glenoid_inferior"]))
        errors = [
            np.linalg.norm(np.subtract(predicted[name], point)) / height if name in predicted else 1
            for name, point in truth.items()
            if name != _SLIDING
        ]
        return float(1 - np.minimum(np.array(errors, float), 1).mean())
