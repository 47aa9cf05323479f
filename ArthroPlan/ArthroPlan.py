"""An anatomic or a reverse prosthesis, placed on the bones of a CT."""

import sys
from pathlib import Path

from slicer.i18n import tr as _

# In a checkout the library lies one level up; once built, it lies beside this file.
if (_root := Path(__file__).resolve().parents[1]).joinpath("shoulderkit").is_dir() and str(_root) not in sys.path:
    sys.path.insert(0, str(_root))

from shoulderkit.viewer.logic import ShoulderLogic
from shoulderkit.viewer.module import DemoTest, ShoulderModule
from shoulderkit.viewer.panel import ShoulderPanel
from shoulderkit.viewer.tasks import sample
from shoulderkit.viewer.tasks.plan import Planning


class ArthroPlan(ShoulderModule):
    def __init__(self, parent):
        help_text = _(
            "Places an anatomic and a reverse prosthesis on the bones of a CT, with your corrections, and shows "
            "seating, perforation and impingement-free motion as you move them. The implants are generic shapes, not "
            "any maker's."
        )
        super().__init__(parent, help_text)


class ArthroPlanLogic(ShoulderLogic):
    workflow_class = Planning

    def setPlan(self, volumeNode, plan):
        """Put a plan in the place of the one of its side and kind, and return the new result."""
        volume = self.prepare(volumeNode)
        plan = self._finish(self.workflow.evaluate(volume, plan.side, plan, with_motion=False)).plan
        self.workflow.set_plan(volume, (plan.side, plan.implant), plan)
        self._finish(self.workflow.catch_up(volume))
        return self.workflow.current_result(volume)


class ArthroPlanWidget(ShoulderPanel):
    logic_class = ArthroPlanLogic

    def build_module(self):
        from shoulderkit.viewer.tasks.plan_section import PlanSection  # too slow to import when Slicer starts

        self.plans = PlanSection(self)

    @property
    def idle(self):
        return super().idle and self.plans.idle

    def show_numbers(self, content, is_current):
        """The section has a column for each plan, and not for each side."""

    def show_content(self, content):
        self.plans.update()

    def show_scan(self):
        self.plans.take_scan()
        super().show_scan()

    def forget_scan(self):
        super().forget_scan()
        self.plans.forget()

    def drawing_steps(self, look):
        return self.plans.drawing_steps(look) if self.plans.editor.outcome else super().drawing_steps(look)

    def restyle(self):
        self.plans.style_bones()

    def correction_toggled(self, collapsed):
        super().correction_toggled(collapsed)
        self.draw(look=collapsed)

    def exit(self):
        super().exit()
        self.plans.leave()

    def cleanup(self):
        self.plans.editor.forget()
        super().cleanup()


class ArthroPlanTest(DemoTest):
    def test_demo(self):
        result = ArthroPlanLogic().process(sample.load_demo())
        self.assertGreaterEqual(result.shoulders["right"].measurements["reverse_seating"].value, 50)
