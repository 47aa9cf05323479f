"""The deltoid and the rotator cuff: their volumes and fat, and the Y view's signs."""

import sys
from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

# In a checkout the library lies one level up; once built, it lies beside this file.
if (_root := Path(__file__).resolve().parents[1]).joinpath("shoulderkit").is_dir() and str(_root) not in sys.path:
    sys.path.insert(0, str(_root))

from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.cuff.definitions import GOUTALLIER
from shoulderkit.pipelines.cuff.goutallier import AUTOMATIC, parse_grades
from shoulderkit.structures import colour_of
from shoulderkit.viewer import views
from shoulderkit.viewer.logic import ShoulderLogic
from shoulderkit.viewer.module import DemoTest, ShoulderModule
from shoulderkit.viewer.panel import ShoulderPanel
from shoulderkit.viewer.studies.review import ReviewSection
from shoulderkit.viewer.tasks import sample
from shoulderkit.viewer.tasks.deltoid import CUFF, DELTOID, MUSCLE_TASKS, Muscles
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.plots import Plots

_SEXES = (None, "f", "m")
_GRADES = (AUTOMATIC, *GOUTALLIER)


class DeltoidQuant(ShoulderModule):
    def __init__(self, parent):
        help_text = _(
            "Outlines the deltoid and the rotator cuff in a CT, and measures their volumes and fat, and the Y view's "
            "signs. It starts from the bones of ShoulderSegment, with your corrections, or finds them. Check the "
            "outlines in the slices; the numbers follow your corrections."
        )
        super().__init__(parent, help_text, sample.DELTOID)


class DeltoidQuantLogic(ShoulderLogic):
    workflow_class = Muscles

    def process(
        self, volumeNode, *others, task=DELTOID, age=None, sex=None, reference=None, goutallier=None, **options
    ):
        """Outline all four muscles, and return the result of `task`, "deltoid" or "cuff". `export` then writes that.

        `age`, `sex`, `reference` and `goutallier` are as on the command line. Without any, those of the panel stay.
        """
        self.workflow.turn_to(task)
        volume = self.prepare(volumeNode)
        if (age, sex, reference) != (None, None, None):
            self.workflow.compare_with(volume, age, sex, reference)
        self.workflow.set_grades(volume, parse_grades(goutallier))
        return super().process(volumeNode, *others, **options)


class DeltoidQuantWidget(ShoulderPanel):
    logic_class = DeltoidQuantLogic
    plots = None  # made once there is something to plot
    _filling = False

    @property
    def focus(self):
        return views.Focus("joint_center" if self.workflow.task == CUFF else "deltoid_center", 200.0)

    def build_module(self):
        self.tabs = qt.QTabBar()
        for title in (_("Deltoid"), _("Rotator cuff")):
            self.tabs.addTab(title)
        self.tabs.connect("currentChanged(int)", self._task_chosen)
        parts.fill(self.ui.tabs, self.tabs)
        self.grades = {muscle: qt.QComboBox() for muscle in TASKS[CUFF].structures}
        for muscle, box in self.grades.items():
            box.addItems([_("Estimated"), *GOUTALLIER])
            box.connect("activated(int)", partial(self._grade_chosen, muscle))
        fields = [(f"{muscle.capitalize()}:", box) for muscle, box in self.grades.items()]
        parts.fill(self.ui.grades, parts.form(*fields))

    def setup(self):
        super().setup()
        self.review = ReviewSection(list(self.workflow.structures))
        parts.fill(self.ui.review, self.review.widget)
        self.pictures.overview = _("All masks")
        self.ui.reference.filters = self.ui.reference.Files
        self.ui.fat.connect("toggled(bool)", lambda: self.draw(look=False))
        self.ui.age.connect("valueChanged(int)", self._comparison_chosen)
        self.ui.sex.connect("currentIndexChanged(int)", self._comparison_chosen)
        self.ui.reference.connect("currentPathChanged(QString)", self._comparison_chosen)

    def wants_overlays(self):
        return self.ui.fat.checked

    def show_content(self, content):
        with parts.silenced(self.tabs):
            self.tabs.currentIndex = MUSCLE_TASKS.index(self.workflow.task)
        self.tabs.enabled = not (self.controller.work.running or self.worklist.labelling)
        self._show_grades(content)
        self._show_comparison()
        self._show_curves(content)

    def _show_grades(self, content):
        side = self.pictures.side
        self.ui.gradesSection.visible = self.workflow.task == CUFF
        self.ui.gradesSection.title = _("Your Goutallier grades, {side}").format(side=side)
        grades = self.workflow.grades(self.volume) if content else {}
        for muscle, box in self.grades.items():
            box.currentIndex = _GRADES.index(grades.get(f"{muscle}_{side}", AUTOMATIC))

    def _show_comparison(self):
        comparison = self.workflow.arguments(self.volume) if self.volume else {}
        self._filling = True
        try:
            self.ui.age.value = int(float(comparison.get("age", 0)))
            self.ui.sex.currentIndex = _SEXES.index(comparison.get("sex")) if comparison.get("sex") in _SEXES else 0
            if (
                "reference" in comparison
                and Path(comparison["reference"]) != Path(self.ui.reference.currentPath).resolve()
            ):
                self.ui.reference.currentPath = comparison["reference"]  # else the last table stays on offer
        finally:
            self._filling = False
        self.ui.comparisonSection.enabled = self.volume is not None

    def _show_curves(self, content):
        result = self.controller.result
        curves = result.curves.get(self.pictures.side, ()) if result and content else ()
        if curves and self.plots is None:
            self.plots = Plots(colour_of("deltoid"))
            parts.fill(self.ui.plots, self.plots.widget)
        self.ui.plots.visible = bool(curves)
        if self.plots:
            self.plots.show(curves)

    def _task_chosen(self, index):
        self.controller.refreshing.cancel()
        self.workflow.turn_to(MUSCLE_TASKS[index])
        self.controller.result = None
        self.activity.message.clear()
        self.forget_scan()
        self.controller.look_when_measured = True
        self.update_widgets()
        self.changed()

    def _grade_chosen(self, muscle, index):
        self.workflow.set_grades(self.volume, {f"{muscle}_{self.pictures.side}": _GRADES[index]})
        self.changed()

    def _comparison_chosen(self):
        if self.volume and not self._filling:
            age, sex = self.ui.age.value or None, _SEXES[self.ui.sex.currentIndex]
            self.workflow.compare_with(self.volume, age, sex, self.ui.reference.currentPath.strip())
            self.changed()


class DeltoidQuantTest(DemoTest):
    def test_demo(self):
        result = DeltoidQuantLogic().process(sample.load_demo(sample.DELTOID))
        self.assertAlmostEqual(result.shoulders["right"].measurements["fatty_infiltration"].value, 11, delta=4)
