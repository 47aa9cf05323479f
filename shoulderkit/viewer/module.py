"""The bases of each module's entry in Slicer, and of its self-test, which CTest and "Reload and Test" run."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from shoulderkit.viewer import layouts
from shoulderkit.viewer.tasks import sample


class ShoulderModule(ScriptedLoadableModule):
    """`demo` is the case that it adds to Sample Data."""

    def __init__(self, parent: Any, help_text: str, demo: str | None = None) -> None:
        super().__init__(parent)
        parent.title = self.moduleName
        parent.categories = [translate("qSlicerAbstractCoreModule", "Shoulder")]
        parent.dependencies = ["Markups", "SampleData", "SegmentEditor"]
        parent.contributors = ["The SlicerShoulder contributors"]
        parent.helpText = f"{help_text} <p>{_('This is research software, not a medical device.')}</p>"
        parent.acknowledgementText = _("Each model's card credits the public data that it learnt from.")
        slicer.app.connect("startupCompleted()", layouts.register)
        if demo:
            sample.register(self.resourcePath(f"Icons/{self.moduleName}.png"), demo)


class DemoTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self, **_options: Any) -> None:
        self.setUp()
        self.test_demo()
