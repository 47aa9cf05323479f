import pytest

import shoulderkit
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.mri.grids import resolved_grid
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.studies import annotate
from shoulderkit.studies.annotate.project import project_cases
from shoulderkit.tables import write_table

MRI, TRUTH = DEMO_CT.with_name("mri.nii.gz"), DEMO_CT.with_name("mri_truth.seg.nrrd")


def test_an_mris_masks_stay_in_fine_voxels_through_the_loop(tmp_path):
    project, cases = tmp_path / "project", tmp_path / "cases.csv"
    write_table(cases, ("case", "scan"), [("a", str(MRI)), ("ct", str(DEMO_CT))])
    annotate.create(project, task="mri")
    assert "CT" in annotate.add(project, cases).left_out["ct"]
    proposed = read_segmentation(annotate.take(project, tmp_path / "a.seg.nrrd").mask)
    assert proposed.segments.keys() == {"scapula_right", "humerus_right"}
    alone = shoulderkit.mri(MRI, tmp_path / "alone", report=False).segmentation
    findings = alone.segments["scapula_right"].provenance.findings
    assert proposed.segments["scapula_right"].provenance.findings == findings and "threshold_sensitivity" in findings
    (stored,) = project.glob("cases/*/proposals/*/mask.seg.nrrd")
    write_segmentation(proposed.stamped(**vars(Provenance())), stored)  # as 0.3.0 stored it
    restored = read_segmentation(annotate.take(project, tmp_path / "old.seg.nrrd").mask).segments["scapula_right"]
    assert restored.provenance == proposed.segments["scapula_right"].provenance
    annotate.save(project, "a", TRUTH)
    (case,) = project_cases(project)
    saved = read_segmentation(case.path("mask"))
    assert saved.grid.matches(proposed.grid) and saved.grid.matches(resolved_grid(read_scan(MRI, "MR")))
    assert saved.millilitres("scapula_right") == pytest.approx(
        read_segmentation(TRUTH).millilitres("scapula_right"), rel=0.15
    )
    with pytest.raises(RefusedInput, match="finer voxels"):
        annotate.export_nnunet(project, tmp_path / "dataset")


def test_the_shipped_case_tells_a_good_model_from_none():
    labelling = TASKS["mri"].labelling
    assert labelling.shipped_score(lambda scan: labelling.predict(scan, Options())) > 0.8
    assert labelling.shipped_score(lambda scan: Prediction(Segmentation(labelling.grid(scan), {}))) == 0
