"""The example notebook, and a result as a notebook uses it."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from radiographs import DEMO

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.pipelines import TASKS

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """Its variables, once every cell has run."""
    variables = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("notebook")))
        for cell in json.loads((ROOT / "examples" / "shoulderkit.ipynb").read_bytes())["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), variables)
    return variables


def test_a_result_and_a_batch_give_the_same_row(notebook):
    (row,), cohort = notebook["result"].rows(), notebook["cohort"]
    assert row["scapula_volume_ml"] == pytest.approx(notebook["scapula_ml"], abs=0.01) and notebook["mean_hu"] > 200
    for column in ("scapula_volume_ml", "humerus_volume_ml_partial", "flag_humerus_cut_off", "arm_position"):
        assert list(cohort[column]) == [row[column]] * 2
    assert cohort.patient_key.nunique() == 1 and notebook["outcome"].left_out == ["patient", "scan", "mask"]
    assert list(cohort) == notebook["outcome"].columns
    assert notebook["values"].value.dtype == float


def test_a_result_shows_itself_briefly_and_with_pictures(notebook):
    result = notebook["result"]
    assert repr(result).startswith("<Result stage of 'demo': right (measured ") and len(repr(result)) < 100
    result.case = "<i>demo"
    page = result._repr_html_()
    assert "Glenoid version" in page and page.count("data:image/jpeg") == 6 and "<i>" not in page


def test_masks_come_back_on_the_scans_voxels_and_can_be_given_again(notebook):
    result, ct = notebook["result"], notebook["ct"]
    assert result.to_nibabel().shape == ct.shape and np.allclose(result.to_nibabel().affine, ct.affine)
    for image in (result.to_nibabel(), result.to_simpleitk()):
        again = read_mask(image, result.scan.volume.grid)
        assert np.array_equal(again.full("scapula"), result.segmentation.full("scapula_right"))
    with pytest.raises(RefusedInput, match="it has humerus_right"):
        result.to_nibabel("humerus")


def test_a_radiograph_in_memory_is_measured_as_its_file_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = shoulderkit.xray(sitk.ReadImage(str(DEMO)))
    assert result.to_json() == shoulderkit.xray(DEMO).to_json() and not list(tmp_path.iterdir())
    assert set(np.unique(result.to_nibabel().dataobj)) == {0, 1, 2, 3} and "data:image" in result._repr_html_()
    assert pd.DataFrame(result.rows()).critical_shoulder_angle_deg.dtype == float


def test_the_methods_name_the_versions_the_masks_and_the_papers(notebook, capsys):
    out, text = notebook["folder"] / "out", notebook["result"].methods()
    assert f"shoulderkit {shoulderkit.__version__} [1]" in text and "3 imported" in text and "[2] Marsilio" in text
    assert notebook["result"].models["stage"]["sha256"][:12] in text
    for folder, count in ((out, "2 shoulders"), (out / "before" / "segment", "1 shoulder,")):
        assert main(["methods", str(folder)]) == 0 and count in capsys.readouterr().out
    assert main(["methods", str(out.parent)]) == 2
    assert f"version: {shoulderkit.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


def test_every_call_is_listed_and_checks_its_types():
    assert {*TASKS, "batch", "export", "study"} <= set(dir(shoulderkit))
    groups = [shoulderkit, shoulderkit.study, shoulderkit.review, shoulderkit.annotate]
    calls = [call for group in groups for name in group.__all__ if callable(call := getattr(group, name))]
    assert len(calls) > 30
    for call in calls:
        with pytest.raises(TypeError, match=r"The argument \w+ must be"):
            call(object())
