"""A task's numbers as a table node, which also carries the content of result.json."""

from pathlib import Path
from typing import Any

import slicer
from vtkmodules.vtkCommonCore import vtkStringArray

from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.report.rows import rows
from shoulderkit.result import Result
from shoulderkit.viewer.scene import nodes
from shoulderkit.viewer.scene.nodes import Node

RESULT = "result."


def store(volume: Node, result: Result, options: Options) -> None:
    content = result.to_json()
    node = nodes.obtain(volume, RESULT + result.task, "vtkMRMLTableNode", f"{volume.GetName()} {result.task} results")
    table = rows(content, TASKS[result.task].vocabulary)
    columns = {"Name": [row.label for row in table]}
    for side in result.shoulders:
        columns[side.capitalize()] = [row.cells[side].text for row in table]
        columns[f"{side.capitalize()}: check"] = ["; ".join(row.cells[side].flags) for row in table]
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for name, texts in columns.items():
            column = vtkStringArray()
            column.SetName(name)
            for text in texts:
                column.InsertNextValue(text)
            node.GetTable().AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
        nodes.set_data(node, "Result", content)
        nodes.set_data(node, "Options", [options.side, options.device != "cpu", str(options.model or "")])


def content(volume: Node, task: str) -> dict[str, Any] | None:
    return nodes.get_data(nodes.find(volume, RESULT + task), "Result")


def options(volume: Node, task: str) -> Options:
    """Those of the last result."""
    side, any_device, model = nodes.get_data(nodes.find(volume, RESULT + task), "Options", [None, False, ""])
    return Options(side, "auto" if any_device else "cpu", Path(model) if model else None)


def forget(volume: Node, but: str | None = None) -> None:
    """Numbers of a mask that has changed since must not look current."""
    for role, node in nodes.by_role(volume, RESULT).items():
        if role != f"{RESULT}{but}":
            nodes.remove(node)
