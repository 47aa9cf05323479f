"""The scapula in 1 mm voxels, and the glenoid's measurements, from a routine MRI."""

import sys
from pathlib import Path

from slicer.i18n import tr as _

# In a checkout the library lies one level up; once built, it lies beside this file.
if (_root := Path(__file__).resolve().parents[1]).joinpath("shoulderkit").is_dir() and str(_root) not in sys.path:
    sys.path.insert(0, str(_root))

from shoulderkit.viewer import application
from shoulderkit.viewer.logic import ShoulderLogic
from shoulderkit.viewer.module import DemoTest, ShoulderModule
from shoulderkit.viewer.tasks import sample
from shoulderkit.viewer.tasks.mri import Scapulae
from shoulderkit.viewer.tasks.mri_panel import MriPanel


class ScapulaMRI(ShoulderModule):
    def __init__(self, parent):
        help_text = _(
            "Outlines the scapula and the humeral head in a routine thick-slice MRI, in 1 mm voxels, and measures the "
            "glenoid. The sharper volume beside the scan is synthetic, and the numbers are experimental."
        )
        super().__init__(parent, help_text, sample.MRI)


class ScapulaMRILogic(ShoulderLogic):
    workflow_class = Scapulae

    def process(self, volumeNode, *others, ctNode=None, **options):
        """`ctNode` is a CT of the same shoulder to compare with. One given earlier, here or in the panel, stays."""
        volume = self.prepare(volumeNode)
        if ctNode is not None:
            self._finish(self.workflow.compare_with(volume, ctNode, options.get("device") or application.device()))
        return super().process(volume, *others, **options)


class ScapulaMRIWidget(MriPanel):
    logic_class = ScapulaMRILogic


class ScapulaMRITest(DemoTest):
    def test_demo(self):
        result = ScapulaMRILogic().process(sample.load_demo(sample.MRI))
        self.assertTrue(20 < result.shoulders["right"].measurements["glenoid_width"].value < 36)
