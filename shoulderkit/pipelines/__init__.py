"""The table of tasks, which every interface reads. All else that is particular to a task lies in its folder."""

from shoulderkit.pipelines.task import Option, Task
from shoulderkit.structures import BONES, CUFF, RADIOGRAPH_REGIONS

_VOLUME = "DICOM folder, file or zip; NIfTI, NRRD or MHA"
_MASK = ".seg.nrrd, DICOM SEG, label map, or a folder"
_CT = Option("ct", "CT", _VOLUME)
_COHORT = (
    Option("age", "N", "in years, for the normalised volume", str),
    Option("sex", "f|m", "for the normalised volume", str),
    Option("reference", "CSV", "your cohort's volumes, as a batch writes them"),
)

_ROWS = (
    Task(
        "segment",
        folder="bones",
        model="bones",
        title="Shoulder segmentation",
        summary="Segment the humerus, scapula and clavicle in a CT.",
        modality="CT",
        structures=BONES,
        incidental=("metal",),
        scan=_CT,
        options=(Option("mask", "M", f"{_MASK}, to measure instead"),),
        predicts_with=("bones",),
    ),
    Task(
        "stage",
        folder="stage",
        model="stage",
        title="Shoulder arthritis staging",
        summary="Measure the joint and grade its osteoarthritis.",
        modality="CT",
        structures=BONES,
        incidental=("metal",),
        scan=Option("ct", "CT", f"{_VOLUME}; optional with a mask"),
        options=(Option("mask", "M", _MASK),),
        predicts_with=("bones",),
        measures_with=("stage",),
        needs_scan=False,
        training_columns=("scan", "mask"),
    ),
    Task(
        "deltoid",
        folder="deltoid",
        model="deltoid",
        title="Deltoid muscle",
        summary="Measure the deltoid's volume, fat and shape in a CT.",
        modality="CT",
        structures=("deltoid",),
        scan=_CT,
        options=(
            Option("mask", "M", f"{_MASK}; it must hold a deltoid"),
            *_COHORT,
        ),
        measures_with=("bones", "deltoid"),  # a mask may lack either
    ),
    Task(
        "cuff",
        folder="cuff",
        model="deltoid",
        title="Rotator cuff",
        summary="Measure the rotator cuff's volume, fat and Y-view signs in a CT.",
        modality="CT",
        structures=CUFF,
        scan=_CT,
        options=(
            Option("mask", "M", f"{_MASK}; with bones alone, the muscles are predicted"),
            *_COHORT,
            Option("goutallier", "M=G[,M=G]", "your own grades, such as supraspinatus_right=3-4", str),
        ),
        measures_with=("bones", "deltoid"),
    ),
    Task(
        "plan",
        folder="plan",
        title="Shoulder arthroplasty plan",
        summary="Place a generic anatomic or reverse prosthesis, and measure its seating, fixation and motion.",
        modality="CT",
        structures=BONES,
        incidental=("metal",),
        scan=Option("ct", "CT", f"{_VOLUME}; optional with a mask"),
        options=(
            Option("mask", "M", _MASK),
            Option("implant", "anatomic|reverse", "default: both, or those of the plan", str.lower),
            Option("plan", "JSON", "a plan.json to repeat, as it is or edited"),
            Option("catalogue", "JSON", "your site's own parts, in addition to ours"),
        ),
        predicts_with=("bones", "deltoid"),
        needs_scan=False,
        only_with="implant",
    ),
    Task(
        "xray",
        folder="xray",
        model="xray",
        title="Shoulder radiograph angles",
        summary="Measure the critical shoulder angle, lateral acromial angle and acromion index on an AP radiograph.",
        modality="XR",
        structures=tuple(RADIOGRAPH_REGIONS),
        scan=Option("image", "IMG", "DICOM, PNG, JPEG or TIFF"),
        options=(
            Option("mask", "M", ".seg.nrrd, label map, or folder of masks"),
            Option("landmarks", "JSON", "your own points, by name, as [column, row]"),
            Option("pixel_size", "MM", "a pixel's width in the patient", float),
        ),
        measures_with=("xray",),
    ),
    Task(
        "mri",
        folder="mri",
        model="mri",
        title="Scapula from MRI",
        summary="Outline the scapula in a routine MRI, and measure its glenoid.",
        modality="MR",
        structures=("scapula", "humerus"),
        scan=Option("mri", "MRI", _VOLUME),
        options=(
            Option("mask", "M", f"{_MASK}; it must hold a scapula"),
            Option("ct", "CT", "a CT of the same shoulder, to compare with"),
            Option("ct_mask", "M", "that CT's bones; the CT is optional with it"),
        ),
        predicts_with=("mri",),
    ),
)
TASKS = {task.name: task for task in _ROWS}
TASKS_BY_MODEL = {task.model: task for task in _ROWS if task.model == task.folder}  # the task that trains each
TRAINED_TASKS = {task.folder: TASKS_BY_MODEL[task.model] for task in _ROWS if task.model}  # some share a model
LABELLED_TASKS = {task.folder: task for task in _ROWS if task.can_be_labelled}  # by the name that a project gives
