"""Segment and measure the shoulder. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shoulderkit.commands.deltoid import deltoid as deltoid
    from shoulderkit.commands.demo import demo as demo
    from shoulderkit.commands.export import export as export
    from shoulderkit.commands.mri import mri as mri
    from shoulderkit.commands.segment import segment as segment
    from shoulderkit.commands.stage import stage as stage
    from shoulderkit.commands.xray import xray as xray
    from shoulderkit.studies import annotate as annotate
    from shoulderkit.studies import review as review
    from shoulderkit.studies import study as study
    from shoulderkit.studies.batch import batch as batch
    from shoulderkit.training.evaluate import evaluate as evaluate
    from shoulderkit.training.train import train as train

__version__ = "0.3.0"

# Imported on first use, so that Slicer and `--help` start at once.
_CALLS = {
    **dict.fromkeys(["demo", "segment", "stage", "deltoid", "mri", "xray", "export"], "commands"),
    **dict.fromkeys(["evaluate", "train"], "training"),
    "batch": "studies",
}
_GROUPS = ("annotate", "review", "study")  # commands with steps: `study analyze` is `shoulderkit.study.analyze`


def __getattr__(name: str) -> Any:
    if name in _GROUPS:
        return import_module(f"shoulderkit.studies.{name}")
    if name not in _CALLS:
        raise AttributeError(f"module 'shoulderkit' has no attribute {name!r}")
    return getattr(import_module(f"shoulderkit.{_CALLS[name]}.{name}"), name)
