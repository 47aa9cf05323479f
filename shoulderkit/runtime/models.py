"""Model folders: model.json, one ONNX file for each network, and a card.

- `<network>.onnx` is the only copy of the weights, with kernels in fp16. Batch norm is unfolded and tensors keep
  torch's names, so OpenVINO runs it and training goes on from it.
- `model.json` has `format`, `task`, `version`, `trained_on` (a hash of each training scan's histogram), and under
  `networks` each file's `sha256`, `architecture` and `limits`. A U-Net's `ranges` give the least and greatest input of
  each convolution; without them it does not run in eight bits. A stage model's architecture lists the heads that learnt
  from `labelled` and from `simulated` examples.
- `card.md` says what it was trained on, and how. It names no case.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from shoulderkit.errors import RefusedInput
from shoulderkit.files import checksum, write_file
from shoulderkit.imaging.limits import SPACING_MM
from shoulderkit.networks.architecture import parse_architecture
from shoulderkit.records import require_known_format, write_record
from shoulderkit.runtime.limits import Limits, default_limits, read_limits

SHIPPED = Path(__file__).resolve().parents[1] / "models"
MANIFEST = "model.json"
CARD = "card.md"
Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Network:
    name: str
    weights: Path
    sha256: str
    configuration: str  # the architecture as model.json states it, in canonical JSON
    limits: Limits = field(compare=False)
    ranges: Ranges = field(hash=False)

    @property
    def architecture(self) -> Any:
        return parse_architecture(json.loads(self.configuration))

    @property
    def checksum_text(self) -> str:
        """A limit counts only where it differs from its default, so stating the defaults does not make a new model."""
        changed = sorted(self.limits.items() - default_limits(self.name).items())
        stated = (json.dumps(part) for part in (changed, sorted(self.ranges.items())) if part)
        return self.name + self.sha256 + self.configuration + "".join(stated)


@dataclass(frozen=True)
class Model:
    folder: Path
    task: str
    version: str
    networks: Mapping[str, Network]
    trained_on: frozenset[str] = frozenset()  # fingerprints of the scans
    left_out: tuple[str, ...] = ()  # as `train` returns it: the cases that it could not use. Never stored.

    @property
    def card(self) -> Path:
        return self.folder / CARD

    @property
    def identity(self) -> dict[str, str]:
        """As result.json records it: the checksum covers every network's weights, configuration and limits."""
        parts = "".join(self.networks[name].checksum_text for name in sorted(self.networks))
        return {"version": self.version, "sha256": hashlib.sha256(parts.encode()).hexdigest()}


def read_model(folder: Path | str) -> Model:
    """Check a model folder and describe it."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise RefusedInput(f"The model folder has no {MANIFEST}; `shoulderkit train` writes such folders.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        require_known_format(manifest["format"], "The model")
        networks = {name: _read_network(folder, name, entry) for name, entry in manifest["networks"].items()}
        trained_on = frozenset(manifest.get("trained_on", ()))
        model = Model(folder, str(manifest["task"]), str(manifest["version"]), networks, trained_on)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise RefusedInput(f"The model's {MANIFEST} is damaged.") from error
    for network in networks.values():
        if not network.weights.is_file():
            raise RefusedInput(f"The model folder has no {network.weights.name}.")
        if checksum(network.weights) != network.sha256:
            raise RefusedInput(f"The model's {network.weights.name} does not match its checksum.")
    return model


def _read_network(folder: Path, name: str, entry: Mapping[str, Any]) -> Network:
    configuration, limits = (
        json.dumps(entry["architecture"], sort_keys=True),
        read_limits(name, entry.get("limits", {})),
    )
    ranges = {kernel: (float(low), float(high)) for kernel, (low, high) in entry.get("ranges", {}).items()}
    if not all(-math.inf < low <= high < math.inf for low, high in ranges.values()):
        raise ValueError("no layer has such inputs")
    network = Network(name, folder / f"{name}.onnx", entry["sha256"], configuration, limits, ranges)
    design = network.architecture
    if not (SPACING_MM[0] <= getattr(design, "spacing", 1) <= SPACING_MM[1] and design.fold in range(1, 9)):
        raise ValueError("no network has such voxels")
    return network


def load_model(task: str, folder: Path | str | None = None) -> Model:
    """The model in `folder`, or the shipped one."""
    model = read_model(SHIPPED / task if folder is None else folder)
    if model.task != task:
        raise RefusedInput(f"The model is for {model.task}, and this needs one for {task}.")
    return model


def shipped_models() -> list[Model]:
    return [read_model(manifest.parent) for manifest in sorted(SHIPPED.glob(f"*/{MANIFEST}"))]


def write_model(
    folder: Path,
    task: str,
    version: str,
    networks: Mapping[str, tuple[Any, bytes]],
    card: str,
    trained_on: Iterable[str] = (),
    limits: Mapping[str, Limits] | None = None,
    ranges: Mapping[str, Ranges] | None = None,
) -> Model:
    """`networks` gives each one's architecture (a dataclass) and ONNX bytes."""
    entries = {
        name: {
            "sha256": hashlib.sha256(weights).hexdigest(),
            "architecture": asdict(architecture),
            "limits": read_limits(name, (limits or {}).get(name, {})),
            "ranges": (ranges or {}).get(name, {}),
        }
        for name, (architecture, weights) in networks.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (_, weights) in networks.items():
        write_file(folder / f"{name}.onnx", weights)
    write_file(folder / CARD, card)
    # The manifest goes last, so that an interrupted write leaves no folder that passes for a model.
    manifest = {"task": task, "version": version, "networks": entries, "trained_on": sorted(trained_on)}
    write_record(folder / MANIFEST, manifest)
    return read_model(folder)
