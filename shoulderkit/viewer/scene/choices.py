"""What a user has chosen for a shoulder besides landmarks, such as a plan. It is saved and autosaved like them."""

from typing import Any

from shoulderkit.viewer.scene import nodes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.worker.messages import ManualInputs

_ROLE, _KEY = "choices", "Choices"
Choices = dict[str, dict[str, Any]]  # by side, then by name; as JSON


def of_task(volume: Node, task: str) -> Choices:
    return _all(volume).get(task, {})


def put(volume: Node, task: str, chosen: Choices) -> None:
    node = nodes.obtain(volume, _ROLE, "vtkMRMLScriptedModuleNode", f"{volume.GetName()} choices")
    nodes.set_data(node, _KEY, _all(volume) | {task: {side: named for side, named in chosen.items() if named}})


def manual_inputs(volume: Node) -> ManualInputs:
    return {
        f"{task}.{side}": {"points": {}, "walch": None, "choices": named}
        for task, chosen in _all(volume).items()
        for side, named in chosen.items()
    }


def add_manual_inputs(volume: Node, entries: ManualInputs) -> None:
    for key, entry in entries.items():
        task, _, side = key.partition(".")
        chosen = of_task(volume, task)
        put(volume, task, chosen | {side: chosen.get(side, {}) | entry["choices"]})


def _all(volume: Node) -> dict[str, Choices]:
    return nodes.get_data(nodes.find(volume, _ROLE), _KEY, {})
