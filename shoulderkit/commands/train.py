"""`shoulderkit train`."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.cases import read_cases, training_cases
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output
from shoulderkit.networks.architecture import Architecture, SuperResolutionConfig, can_continue
from shoulderkit.pipelines import TRAINED_TASKS
from shoulderkit.pipelines.references import noting_scans
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.runtime.devices import brief_cause
from shoulderkit.runtime.models import Model, Network, load_model, write_model
from shoulderkit.training.plan import TrainingPlan, TrainingRequest, require_choice
from shoulderkit.training.recipes import Recipe

_CALIBRATION_EXAMPLES = 32


@type_checked
def train(
    task: str,
    cases: Path | str | None,
    out: Path | str,
    *,
    recipe: str = "compact",
    network: str | None = None,
    model: Path | str | None = None,
    from_scratch: bool = False,
    pretrained: Path | str | None = None,
    atlas: Path | str | None = None,
    spare_bones: Sequence[Path | str] = (),
    simulate: bool = False,
    steps: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Model | None:
    """Train on a table of cases, on patients simulated from an atlas, or both; `out` becomes a model folder.

    A network starts from `model` (by default the shipped one) if the recipe's architecture is or extends its own.
    The same call resumes an interrupted run. Under torchrun, only the first process returns the model.
    `pretrained` is a PyTorch checkpoint for a SwinUNETR to start from instead, or for `xray` a ResNet-18's weights.
    `simulate` has `stage` give simulated disease to the table's unlabelled shoulders, as an atlas does too.
    """
    task_row = require_choice(TRAINED_TASKS, task, "task")
    named = require_choice(task_row.part("training.recipes:RECIPES"), recipe, f"recipe for {task}")
    if network is not None:
        require_choice(named, network, f"network of {task}")
    if not all(find_spec(package) for package in ("torch", "monai", "onnx", "onnxscript", "SimpleITK")):
        raise RefusedInput('Training needs the `train` extra: run `pip install ".[train]"` in the checkout.')
    if cases is None and atlas is None:
        raise RefusedInput("Training needs a table of cases, an atlas to simulate from, or both.")
    if (steps is not None and steps < 1) or (rate is not None and not rate > 0) or seed < 0:
        raise RefusedInput("The steps and the rate must be positive, and the seed not negative.")
    out, start = Path(out), load_model(task_row.model, model)
    if out.resolve() == start.folder.resolve():
        raise RefusedInput("The output folder holds the model that training starts from; choose another.")
    rows = training_cases(read_cases(cases, task_row.training_columns)) if cases else []
    if cases and not rows:
        raise RefusedInput("No row of the table is in the training split.")
    recipes = {
        name: replace(settings, steps=steps or settings.steps, rate=rate or settings.rate)
        for name, settings in named.items()
        if network in (None, name)
    }
    continued = [
        name
        for name, settings in recipes.items()
        if not (from_scratch or pretrained) and can_continue(settings.architecture, start.networks[name].architecture)
    ]
    try:
        from shoulderkit.networks.weights import export_weights
        from shoulderkit.runtime.eight_bit import measure_ranges, widened
        from shoulderkit.training.trainer import Schedule, device_for_rank, fit, process_group, rank
    except Exception as error:  # a missing DLL, for one, is an OSError
        raise RefusedInput(
            f"Training needs torch, which cannot be loaded ({brief_cause(error)}); reinstall it."
        ) from error

    modules = {
        name: _initial_network(settings, start.networks[name] if name in continued else None, pretrained, seed)
        for name, settings in recipes.items()
    }
    chosen = device_for_rank(device)
    if chosen.note:
        logging.getLogger(__name__).warning(chosen.note)
    with making_output(out):
        progress(0, "Preparing the examples")
    spares = [Path(spare) for spare in spare_bones]
    request = TrainingRequest(rows, recipes, start, Path(atlas) if atlas else None, spares, simulate, seed, chosen.name)
    with noting_scans() as seen:
        prepared: TrainingPlan = task_row.part("training.prepare:prepare")(request, portion(progress, 0, 0))
    networks = {name: (kept.architecture, kept.weights.read_bytes()) for name, kept in start.networks.items()}
    ranges = {name: kept.ranges for name, kept in start.networks.items() if name not in recipes}
    with process_group(chosen.name) as target:
        for number, (name, settings) in enumerate(recipes.items()):
            data, module = prepared.data[name], modules.pop(name)
            origin = start.identity if name in continued else bool(pretrained)
            digest = hashlib.sha256(repr((settings, seed, origin, *prepared.sources)).encode()).hexdigest()
            schedule = Schedule(settings.steps, settings.batch, settings.rate, settings.decay, settings.adam, seed)
            step = portion(progress, number / len(recipes), (number + 1) / len(recipes))
            fit(module, data.example, data.objective, schedule, out / f"{name}.checkpoint", digest, target, step)
            if not rank():
                networks[name] = data.architecture, export_weights(module, settings.architecture)
                if isinstance(data.architecture, Architecture | SuperResolutionConfig):
                    last = range(settings.steps * settings.batch)[-_CALIBRATION_EXAMPLES:]
                    measured = measure_ranges(networks[name][1], (data.example(n)["input"] for n in last))
                    ranges[name] = widened(measured, start.networks[name].ranges if name in continued else {})
    if rank():
        return None
    card = _card(start, recipe, recipes, continued, prepared, seed, bool(pretrained))
    if continued or len(recipes) < len(networks):
        seen |= start.trained_on
    limits = {name: network.limits for name, network in start.networks.items()}
    trained = write_model(out, start.task, f"{start.version}+local", networks, card, seen, limits, ranges)
    return replace(trained, left_out=tuple(prepared.left_out))


def _initial_network(settings: Recipe, earlier: Network | None, pretrained: Path | str | None, seed: int) -> Any:
    """A network that can take a `pretrained` file has the method `start_from`."""
    import torch

    from shoulderkit.networks.catalogue import build
    from shoulderkit.networks.weights import load_network

    torch.manual_seed(seed)
    network: Any = load_network(earlier.weights, earlier.architecture) if earlier else build(settings.architecture)
    if earlier and earlier.architecture != settings.architecture:
        network, smaller = build(settings.architecture), network
        network.grow_from(smaller)
    if pretrained:
        if not hasattr(network, "start_from"):
            raise RefusedInput("A pretrained file is for xray, or for the SwinUNETR of the deltoid's paper recipe.")
        network.start_from(Path(pretrained))
    return network


def _card(
    start: Model,
    recipe: str,
    recipes: dict[str, Recipe],
    continued: list[str],
    prepared: TrainingPlan,
    seed: int,
    pretrained: bool,
) -> str:
    blank = "a pretrained checkpoint" if pretrained else "random weights"
    origin = f"model {start.version} (sha256 {start.identity['sha256'][:12]})"
    lines = [f"# Model for {start.task}", "", f"Trained on {prepared.description}.", ""]
    for name in start.networks:
        if settings := recipes.get(name):
            options = f"--recipe {recipe} --steps {settings.steps} --rate {settings.rate} --seed {seed}"
            command = f"train {start.task} --network {name} {options}"
            lines.append(f"- {name}: `shoulderkit {command}`, from {origin if name in continued else blank}.")
        else:
            lines.append(f"- {name}: unchanged from {origin}.")
    lines += [f"- {note}" for note in prepared.notes]
    if prepared.left_out:
        lines.append(f"- Cases that could not be learnt from: {len(prepared.left_out)}.")
    lines += ["", "Its accuracy is unmeasured: run `shoulderkit evaluate` on cases that it did not train on."]
    return "\n".join(
        [*lines, "Add the result here, with the data's origin and the licence that you give the model.", ""]
    )
