"""The arrangements of views that a module takes while it is open."""

from collections.abc import Callable

import slicer

ONE_SLICE = slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView
BESIDE_SYNTHETIC, TWO_PLANS = 4871, 4872  # any numbers that no other extension is likely to take
SYNTHETIC = "Synthetic"  # how the names of those views begin
_USUAL = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
_PLANES = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


def _slice_view(name: str, plane: str, **defaults: str) -> str:
    properties = "".join(
        f'<property name="{key}" action="default">{value}</property>'
        for key, value in {"orientation": plane, **defaults}.items()
    )
    return f'<item><view class="vtkMRMLSliceNode" singletontag="{name}">{properties}</view></item>'


def _solid_view(name: str) -> str:
    label = f'<property name="viewlabel" action="default">{name}</property>'
    return f'<item><view class="vtkMRMLViewNode" singletontag="{name}">{label}</view></item>'


def _columns(*columns: str) -> str:
    items = "".join(f'<item><layout type="vertical">{views}</layout></item>' for views in columns)
    return f'<layout type="horizontal">{items}</layout>'


def _descriptions() -> dict[int, str]:
    """Slices lie one above the other, since three in a row are too wide for a laptop."""
    original = "".join(_slice_view(name, plane) for name, plane in _PLANES.items())
    marks = {"viewlabel": "SYN", "viewcolor": "#b896e6"}
    synthetic = "".join(_slice_view(SYNTHETIC + plane, plane, **marks) for plane in _PLANES.values())
    return {
        BESIDE_SYNTHETIC: _columns(original, synthetic, _solid_view("1")),
        TWO_PLANS: _columns(original, _solid_view("1") + _solid_view("2")),
    }


def register() -> None:
    """At Slicer's start, since a saved scene or the last run may name one of the layouts."""
    if manager := slicer.app.layoutManager():
        node = manager.layoutLogic().GetLayoutNode()
        for arrangement, description in _descriptions().items():
            if not node.IsLayoutDescription(arrangement):
                node.AddLayoutDescription(arrangement, description)
                if manager.layout == arrangement:
                    manager.setLayout(_USUAL)


def take(arrangement: int | None) -> Callable[[], None]:
    """Returns the way back to the user's own, which does nothing once they have chosen another."""
    manager = slicer.app.layoutManager()
    register()
    if arrangement is None or manager is None:
        return lambda: None
    before = manager.layout
    manager.setLayout(arrangement)
    linked = _link(dict.fromkeys(manager.sliceViewNames(), True) if arrangement == BESIDE_SYNTHETIC else {})

    def give_back() -> None:
        _link(linked)
        if manager.layout == arrangement:
            manager.setLayout(_USUAL if before == arrangement else before)

    return give_back


def _link(wanted: dict[str, bool]) -> dict[str, bool]:
    """Linked views of one plane scroll and zoom together. Returns how they were."""
    before = {}
    for name, linked in wanted.items():
        if layers := slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode"):
            before[name] = bool(layers.GetLinkedControl())
            layers.SetLinkedControl(linked)
            layers.SetHotLinkedControl(linked)
    return before
