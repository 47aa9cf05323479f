"""The joint's measurements and its stage of osteoarthritis."""

import sys
from html import escape
from pathlib import Path

from slicer.i18n import tr as _

# In a checkout the library lies one level up; once built, it lies beside this file.
if (_root := Path(__file__).resolve().parents[1]).joinpath("shoulderkit").is_dir() and str(_root) not in sys.path:
    sys.path.insert(0, str(_root))

from shoulderkit.anatomy.grades import CLASSES
from shoulderkit.result import SIMULATION
from shoulderkit.viewer.logic import ShoulderLogic
from shoulderkit.viewer.module import DemoTest, ShoulderModule
from shoulderkit.viewer.panel import ShoulderPanel
from shoulderkit.viewer.studies.review import ReviewSection
from shoulderkit.viewer.studies.study import StudySection
from shoulderkit.viewer.tasks import sample
from shoulderkit.viewer.tasks.stage import Staging
from shoulderkit.viewer.widgets import parts

_WALCH = (None, *CLASSES["walch_type"])
_EVIDENCE = {
    "track": "hill_sachs_interval",
    "osteophytes": "osteophyte_size",
    "alignment": "subluxation_index",
    "walch_type": "glenoid_version",
}


class ArthroStage(ShoulderModule):
    def __init__(self, parent):
        help_text = _(
            "Measures the glenoid and the humeral head in a CT, and grades osteophytes, joint space and alignment. "
            "It uses the masks of ShoulderSegment, with your corrections, or makes them. Click a number to see how it "
            "was measured; drag a landmark to change it."
        )
        super().__init__(parent, help_text)


class ArthroStageLogic(ShoulderLogic):
    workflow_class = Staging


class ArthroStageWidget(ShoulderPanel):
    logic_class = ArthroStageLogic
    planes = ("version", "inclination")

    def setup(self):
        super().setup()
        self.ui.walch.addItems([_("Automatic"), *_WALCH[1:]])
        self.ui.walch.connect("activated(int)", self._walch_chosen)
        self.ui.resetLandmarks.connect("clicked()", lambda: self.controller.reset_landmarks(self.pictures.side))
        self.study = StudySection()
        parts.fill(self.ui.study, self.study.widget)
        self.review = ReviewSection(["humerus", "scapula"])
        parts.fill(self.ui.review, self.review.widget)

    def explained_by(self, row):
        return _EVIDENCE.get(row.name, row.name)

    def show_content(self, content):
        side, shoulders = self.pictures.side, content["shoulders"] if content else {}
        manual = self.workflow.arguments(self.volume) if content else {"walch": {}, "landmarks": {}}
        self.ui.walchLabel.text = _("Walch type, {side}:").format(side=side)
        self.ui.walch.currentIndex = _WALCH.index(manual["walch"].get(side))
        self.ui.resetLandmarks.enabled = side in manual["landmarks"]
        lines = [
            f"<b>{escape(name.replace('_', ' ').capitalize())}, {escape(side)}:</b> "
            + escape(", ".join(f"{grade} {share:.0%}" for grade, share in shares.items()))
            for side, shoulder in shoulders.items()
            for name, shares in shoulder.get("probabilities", {}).items()
        ]
        self.ui.probabilities.text = "<br>".join(lines)
        sources = [shoulder.get("learnt_from", {}).values() for shoulder in shoulders.values()]
        self.ui.networkCaveat.visible = any(SIMULATION in learnt_from for learnt_from in sources)
        self.ui.networkSection.visible = bool(lines)

    def _walch_chosen(self, index):
        self.workflow.set_walch(self.volume, self.pictures.side, _WALCH[index])
        self.changed()


class ArthroStageTest(DemoTest):
    def test_demo(self):
        result = ArthroStageLogic().process(sample.load_demo())
        self.assertTrue(17 < result.shoulders["right"].measurements["humeral_head_radius"].value < 32)
