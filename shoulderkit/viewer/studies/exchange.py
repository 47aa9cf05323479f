"""What readers and reviewers share: opening a pack, where their answers are kept, and sending those back."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.errors import RefusedInput
from shoulderkit.studies.answers import Answers
from shoulderkit.viewer import application
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.worker.server import plain_message


def store() -> Path:
    """The user's own folder: the pack's may be a mail program's temporary one."""
    return application.session().autosaves.with_name("answers")


def choose_pack() -> str:
    return qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), _("Any part of the pack"), "", "*.html *.htm")


def choose_target(parent: parts.Widget, name: str) -> str:
    return qt.QFileDialog.getSaveFileName(parent, _("Save answers"), str(Path.home() / name))


def save_answers(answers: Answers, notice: Notice, parent: parts.Widget) -> None:
    if target := choose_target(parent, answers.path.name):
        answers.export(Path(target))
        text = _("Send {file} to the coordinator.").format(file=Path(target).name)
        notice.show(text, "news", parts.openers({_("Show the folder"): Path(target).parent}))


def attempt(action: Callable[[], object], notice: Notice) -> bool:
    """Whether it succeeded; if not, the notice says why."""
    notice.clear()
    try:
        action()
    except RefusedInput as refusal:
        notice.show(str(refusal))
    except (OSError, MemoryError) as error:
        notice.show(plain_message(error))
    else:
        return True
    return False
