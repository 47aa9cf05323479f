"""Segment and measure the shoulder. Research software, not a medical device.

Each command is a function of the same name, whose arguments are its options, and each step of `study`, `review` and
`annotate` is a function of that module. A task writes files only if it is given `out`. In Jupyter, a result shows its
table, flags and pictures.

Example:
    import nibabel
    import pandas
    import shoulderkit

    result = shoulderkit.segment(nibabel.load("ct.nii.gz"))
    values = pandas.DataFrame(result.long_rows())
    nibabel.save(result.to_nibabel(), "bones.nii.gz")

A scan is a path, a nibabel image or a SimpleITK image. An image is copied, and checked as a file is, so one without an
orientation is refused. It lacks the slices' true thickness, their gaps and a radiograph's side, so give DICOM by its
path. A mask may also be a label map in memory, which counts as imported, or an earlier result's `segmentation`, which
keeps its origin and saves running the networks again. Neither pandas nor SimpleITK is installed with shoulderkit.

Input that cannot give a result raises `shoulderkit.errors.RefusedInput`, which for a wrong type is also a `TypeError`.
`progress(share, step)` follows a call, and stops it by raising `shoulderkit.errors.Cancelled`.
"""

from typing import TYPE_CHECKING

from shoulderkit.lazy import lazy_exports

if TYPE_CHECKING:
    from shoulderkit.commands.analyze import analyze as analyze
    from shoulderkit.commands.cuff import cuff as cuff
    from shoulderkit.commands.deltoid import deltoid as deltoid
    from shoulderkit.commands.demo import demo as demo
    from shoulderkit.commands.evaluate import evaluate as evaluate
    from shoulderkit.commands.export import export as export
    from shoulderkit.commands.mri import mri as mri
    from shoulderkit.commands.plan import plan as plan
    from shoulderkit.commands.segment import segment as segment
    from shoulderkit.commands.stage import stage as stage
    from shoulderkit.commands.train import train as train
    from shoulderkit.commands.xray import xray as xray
    from shoulderkit.studies import annotate as annotate
    from shoulderkit.studies import review as review
    from shoulderkit.studies import study as study
    from shoulderkit.studies.batch import batch as batch

__version__ = "0.8.0"

_COMMANDS = (
    "analyze",
    "demo",
    "segment",
    "stage",
    "deltoid",
    "cuff",
    "plan",
    "mri",
    "xray",
    "export",
    "evaluate",
    "train",
)
_GROUPS = ("annotate", "review", "study")  # commands with steps: `study analyze` is `shoulderkit.study.analyze`

__getattr__ = lazy_exports(
    __name__,
    {name: f"commands.{name}:{name}" for name in _COMMANDS}
    | {name: f"studies.{name}:" for name in _GROUPS}
    | {"batch": "studies.batch.run:batch"},
)

__all__ = [*_COMMANDS, *_GROUPS, "batch"]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
