"""The labelling loop: predict, correct, retrain. `shoulderkit annotate STEP` is `shoulderkit.annotate.STEP`."""

from typing import TYPE_CHECKING

from shoulderkit.lazy import lazy_exports

if TYPE_CHECKING:
    from shoulderkit.studies.annotate.intake import add as add
    from shoulderkit.studies.annotate.intake import create as create
    from shoulderkit.studies.annotate.nnunet import export_nnunet as export_nnunet
    from shoulderkit.studies.annotate.nnunet import import_nnunet as import_nnunet
    from shoulderkit.studies.annotate.page import report as report
    from shoulderkit.studies.annotate.proposals import predict as predict
    from shoulderkit.studies.annotate.rounds import retrain as retrain
    from shoulderkit.studies.annotate.standing import status as status
    from shoulderkit.studies.annotate.versions import history as history
    from shoulderkit.studies.annotate.versions import mark as mark
    from shoulderkit.studies.annotate.versions import save as save
    from shoulderkit.studies.annotate.worklist import take as take

# Imported on first use: a batch that only lists a project's cases needs none of them.
_STEPS = {
    **dict.fromkeys(["add", "create"], "intake"),
    **dict.fromkeys(["export_nnunet", "import_nnunet"], "nnunet"),
    **dict.fromkeys(["history", "mark", "save"], "versions"),
    "predict": "proposals",
    "report": "page",
    "retrain": "rounds",
    "status": "standing",
    "take": "worklist",
}
__all__ = [*_STEPS]
__getattr__ = lazy_exports(__name__, {step: f"{module}:{step}" for step, module in _STEPS.items()})


def __dir__() -> list[str]:
    return __all__
