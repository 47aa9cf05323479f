"""A 3D view of its own, outside the scene: no markup can be placed in it, and nothing in it can be saved."""

from collections.abc import Mapping

import ctk
import numpy as np
import qt
from vtkmodules.vtkInteractionStyle import vtkInteractorStyleTrackballCamera
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper

from shoulderkit.imaging.surface import Surface
from shoulderkit.studies.study.bones import LOOK
from shoulderkit.viewer.scene.shapes import shaded

_BACKGROUND = "#1c212b"
_CAMERA_MM = 600.0


class BoneView:
    def __init__(self) -> None:
        self.widget = ctk.ctkVTKRenderView()
        self.widget.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Expanding)
        self.widget.backgroundColor, self.widget.orientationWidgetVisible = qt.QColor(_BACKGROUND), False
        self._renderer = self.widget.renderWindow().GetRenderers().GetFirstRenderer()
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._style = vtkInteractorStyleTrackballCamera()
        self._style.AddObserver("CharEvent", lambda *_: None)  # VTK's own keys pick points and quit
        self.widget.interactor().SetInteractorStyle(self._style)
        self.actors = {name: vtkActor() for name in LOOK["colours"]}
        for name, actor in self.actors.items():
            actor.SetMapper(vtkPolyDataMapper())
            actor.GetProperty().SetColor(LOOK["colours"][name])
            actor.GetProperty().SetAmbient(0.15)
            actor.GetProperty().SetDiffuse(0.85)
            self._renderer.AddActor(actor)
        self.lateral, self.number = 1.0, 0

    def show(self, bones: Mapping[str, Surface]) -> None:
        for name, actor in self.actors.items():
            actor.SetVisibility(name in bones)
            if name in bones:
                actor.GetMapper().SetInputData(shaded(bones[name]))
        if bones:
            self.lateral = -np.sign(bones["scapula"].vertices[:, 0].sum())
        self.turn_to(0)

    def set_shown(self, name: str, shown: bool) -> None:
        self.actors[name].SetVisibility(shown)
        self._redraw()

    def turn_to(self, number: int) -> None:
        self.number = number % len(LOOK["views"])
        self._look(LOOK["centre"], LOOK["views"][self.number], LOOK["half"])

    def show_glenoid(self) -> None:
        for name, actor in self.actors.items():
            actor.SetVisibility(name == "scapula")
        self._look([0, 0, 0], LOOK["glenoid"]["view"], LOOK["glenoid"]["half"])

    def _look(self, at: list[float], view: list[list[float]], half: float) -> None:
        centre, to_eye, up = np.multiply([at, *view], [self.lateral, 1, 1])
        camera = self._renderer.GetActiveCamera()
        camera.SetFocalPoint(centre)
        camera.SetPosition(centre + _CAMERA_MM * to_eye)
        camera.SetViewUp(up)
        camera.SetParallelScale(half)
        self._redraw()

    def _redraw(self) -> None:
        self._renderer.ResetCameraClippingRange()
        self.widget.scheduleRender()
