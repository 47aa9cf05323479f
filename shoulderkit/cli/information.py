"""`shoulderkit devices`, `shoulderkit models` and `shoulderkit methods`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.errors import RefusedInput

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    commands.add_parser("devices", help="List the devices that can run the networks.").set_defaults(run=_devices)
    models = commands.add_parser("models", help="List the shipped models, or check a model folder.")
    models.add_argument("--model", type=Path, metavar="DIR", help="check and describe this folder")
    models.set_defaults(run=_models)
    methods = commands.add_parser("methods", help="Print a paragraph for a paper, with versions and citations.")
    methods.add_argument("out", type=Path, metavar="OUT", help="the output folder of a task, an analysis or a batch")
    methods.set_defaults(run=_methods)


def _devices() -> None:
    from shoulderkit.runtime.devices import choose_device, cpu, gpu_obstacle, gpus

    chosen, obstacle = choose_device(), gpu_obstacle()
    for device in [cpu()] if obstacle else [cpu(), *gpus()]:
        memory = f"{device.free_bytes / 1e9:.1f} of {device.total_bytes / 1e9:.1f} GB free"
        print(f"{device.name:<8}{device.description}, {memory}{' (default)' if device.name == chosen.name else ''}")
    if obstacle or chosen.note:
        print(f"No GPU: {obstacle}." if obstacle else chosen.note)


def _methods(out: Path) -> None:
    from shoulderkit.commands.outputs import RESULT
    from shoulderkit.pipelines.analysis import parse_folder_name
    from shoulderkit.records import read_record
    from shoulderkit.studies.batch.publish import METHODS
    from shoulderkit.tabulation.methods import methods

    of_analysis = [path for path in out.glob(f"*/{RESULT}") if parse_folder_name(path.parent.name)]
    if (out / METHODS).is_file():
        print((out / METHODS).read_text(encoding="utf-8"), end="")
    elif paths := list(out.glob(RESULT)) or of_analysis:
        print(methods([read_record(path) for path in paths]), end="")
    else:
        raise RefusedInput(f"The folder holds no {RESULT}, and is not that of a finished batch with a result.")


def _models(model: Path | None) -> None:
    from shoulderkit.runtime.models import CARD, read_model, shipped_models

    for listed in [read_model(model)] if model else shipped_models():
        megabytes = sum(network.weights.stat().st_size for network in listed.networks.values()) / 1e6
        print(f"{listed.task}, version {listed.version}: {' and '.join(listed.networks)}, {megabytes:.1f} MB")
        print(f"  sha256 {listed.identity['sha256']}\n  card   {listed.folder / CARD}")
