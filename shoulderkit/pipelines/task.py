"""A row of the table of tasks. Its parts are imported on use, as `--help` and Slicer need few of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shoulderkit.pipelines.batch import Batch
    from shoulderkit.pipelines.labelling import Labelling
    from shoulderkit.pipelines.loading import Loader
    from shoulderkit.report.findings import Findings
    from shoulderkit.report.rows import Content
    from shoulderkit.report.views import Figures
    from shoulderkit.result import Result
    from shoulderkit.vocabulary import Vocabulary

_IMAGES = {"CT": "CT", "MR": "MRI", "XR": "radiograph"}  # by modality


@dataclass(frozen=True)
class Option:
    """An argument of the task's command, named as in its library call."""

    name: str
    metavar: str
    help: str
    type: Callable[[str], Any] = Path


@dataclass(frozen=True)
class Task:
    name: str  # of its command
    folder: str  # in `pipelines`
    title: str  # of its report
    summary: str
    modality: str
    structures: tuple[str, ...]  # that it outlines
    scan: Option
    options: tuple[Option, ...]
    model: str = ""  # that `--model` replaces, if any. It is trained and labelled in the folder of its name.
    predicts_with: tuple[str, ...] = ()  # the models that a given mask makes needless
    measures_with: tuple[str, ...] = ()  # the others
    incidental: tuple[str, ...] = ()  # structures that its model also outlines, where there are any
    needs_scan: bool = True  # else a mask or meshes will do
    only_with: str | None = None  # the option without which `analyze` leaves it out
    training_columns: tuple[str, ...] = ("scan",)  # of which each row of a training table fills at least one

    @property
    def models(self) -> tuple[str, ...]:
        return self.predicts_with + self.measures_with

    @property
    def measure(self) -> Callable[..., Result]:
        """Its pipeline: `(scan, mask, options, progress, **arguments)`, all in memory."""
        return self.part(f"measure:{self.name}_scan")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.part("definitions:VOCABULARY")

    @property
    def loader(self) -> Loader:
        return self.part("loading:Loader", default="shoulderkit.pipelines.loading:Loader")()

    @property
    def batch(self) -> Batch:
        return self.part("batch:Batch", default="shoulderkit.pipelines.batch:Batch")(self)

    @property
    def labelling(self) -> Labelling:
        return self.part("labelling:Labelling")(self)

    @property
    def can_be_labelled(self) -> bool:
        return Path(__file__).with_name(self.folder).joinpath("labelling.py").exists()

    @property
    def image(self) -> str:
        """The kind of image that it takes, as a reader calls it."""
        return _IMAGES[self.modality]

    def figures(self, result: Result) -> Figures:
        return self.part("report:Figures", default="shoulderkit.report.views:Figures")(result)

    def findings(self, result: Result | Content, number: int | None = None, date: str = "") -> Findings:
        """For a report, from a result or from its result.json. `number` tells apart several images of one kind."""
        from shoulderkit.report.findings import Findings

        content, figures = (result, None) if isinstance(result, Mapping) else (result.to_json(), self.figures(result))
        scan = f"{self.image} {number}" if number else self.image
        if "scan" not in content:
            scan = "masks without a scan"
        elif (series := content["scan"]["series"]) is not None:
            scan += f", series {series}" if number else f" series {series}"
        return Findings(self.title, self.vocabulary, content, scan, figures, date)

    def report(self, result: Result) -> str:
        """The content of report.html."""
        from shoulderkit.report.findings import Report
        from shoulderkit.report.page import render_report

        return render_report(Report([self.findings(result)]))

    def takes(self, option: str) -> bool:
        return any(option == row.name for row in self.options)

    def part(self, name: str, default: str | None = None) -> Any:
        """`module:name` in the task's folder, or `default` where the folder has no such module."""
        target = f"shoulderkit.pipelines.{self.folder}.{name}"
        return resolve_name(default if default and not find_spec(target.partition(":")[0]) else target)
