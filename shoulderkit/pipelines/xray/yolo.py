"""A user's own YOLOv8-seg network, exported as ONNX. None of that project's code or weights is here.

`--model` takes the file, or a folder that holds it. Its classes must be named acromion, glenoid and humerus, and it
must be exported without NMS. The shipped network still checks the view.
"""

import ast
import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph.masks import structure_in
from shoulderkit.runtime.models import MANIFEST

_MIN_CONFIDENCE, _PADDING, _USUAL_SIZE = 0.25, 114, 640  # as that network is trained and run
_NOT_YOLO = "The model is not a YOLOv8-seg export in ONNX, with its two outputs and without NMS."


def yolo_file(model: Path | None) -> Path | None:
    """The export, if `model` is one or is a folder with one and no model.json."""
    if model is None or (model / MANIFEST).exists():
        return None
    files = [file for file in (model.iterdir() if model.is_dir() else [model]) if file.suffix.lower() == ".onnx"]
    if len(files) > 1:
        raise RefusedInput(f"The model folder has several ONNX files and no {MANIFEST}; give one of the files.")
    return files[0] if files and files[0].is_file() else None


def load_yolo(file: Path) -> "Yolo":
    return _load_cached(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _load_cached(file: Path, changed: int) -> "Yolo":
    return Yolo(file.read_bytes())


class Yolo:
    def __init__(self, weights: bytes) -> None:
        from shoulderkit.runtime.quiet_openvino import openvino

        self.identity = {"version": "YOLOv8-seg", "sha256": hashlib.sha256(weights).hexdigest()}
        core = openvino.Core()
        try:
            model = core.read_model(weights)
            facts = {
                key: model.get_rt_info(["framework", key]).astype(str)
                for key in ("names", "imgsz")
                if model.has_rt_info(["framework", key])
            }
            names = dict(ast.literal_eval(facts["names"]))
            if model.input().partial_shape.is_dynamic:
                model.reshape([1, 3, *ast.literal_eval(facts.get("imgsz", str([_USUAL_SIZE] * 2)))])
            self._model = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
            boxes, prototypes = sorted((list(output.shape) for output in self._model.outputs), key=len)
        except (RuntimeError, KeyError, ValueError, SyntaxError, TypeError) as error:
            raise RefusedInput(_NOT_YOLO) from error
        if (len(boxes), len(prototypes)) != (3, 4) or boxes[1] != 4 + len(names) + prototypes[1]:
            raise RefusedInput(_NOT_YOLO)
        self._classes = {name: number for number, label in names.items() if (name := structure_in(str(label)))}
        if len(self._classes) < 3:
            raise RefusedInput("The model's classes must be named acromion, glenoid and humerus.")

    def __call__(self, grey: np.ndarray, aspect: np.ndarray) -> dict[str, np.ndarray]:
        """The likeliest mask of each structure that is found, on the picture's own pixels."""
        batch, channels, *shape = self._model.input().shape
        frame, extent = np.array(shape[::-1]), np.array(grey.shape[::-1]) * aspect
        size = np.maximum(np.round(extent * (frame / extent).min()), 1).astype(int)
        corner = (frame - size) // 2
        if grey.dtype != np.uint8:
            low, high = np.percentile(grey[::4, ::4], (0.2, 99.8))
            grey = (np.clip((grey - low) / max(high - low, 1e-9), 0, 1) * 255).astype(np.uint8)
        page = Image.new("L", frame.tolist(), _PADDING)
        page.paste(Image.fromarray(grey).resize(size.tolist(), Image.Resampling.BILINEAR), corner.tolist())
        features = np.tile(np.asarray(page, np.float32) / 255, (batch, channels, 1, 1))
        boxes, prototypes = (
            output[0].astype(np.float32) for output in sorted(self._model(features).values(), key=np.ndim)
        )
        shrink = np.array(prototypes.shape[:0:-1]) / frame
        window = (*corner * shrink, *(corner + size) * shrink)
        columns, rows = (corner[k] + (np.arange(n) + 0.5) * size[k] / n for k, n in enumerate(grey.shape[::-1]))
        masks = {}
        for name, number in self._classes.items():
            best = boxes[:, boxes[4 + number].argmax()]
            if best[4 + number] >= _MIN_CONFIDENCE:
                logits = Image.fromarray(np.tensordot(best[-len(prototypes) :], prototypes, 1))
                mask = np.asarray(logits.resize(grey.shape[::-1], Image.Resampling.BILINEAR, window)) > 0
                masks[name] = mask & np.outer(abs(rows - best[1]) <= best[3] / 2, abs(columns - best[0]) <= best[2] / 2)
        return masks
