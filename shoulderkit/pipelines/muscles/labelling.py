"""Muscles in the labelling loop."""

from dataclasses import replace

from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines.bones.predict import find_bones
from shoulderkit.pipelines.labelling import CtLabelling
from shoulderkit.pipelines.muscles.predict import with_muscles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction


class MuscleLabelling(CtLabelling):
    shipped_case = "deltoid_ct.nii.gz", "deltoid_truth.seg.nrrd"
    rate = 2e-3

    def predict(self, scan: Scan, options: Options) -> Prediction:
        # Only the bones' masks are passed on, so that the uncertain places are the muscles' alone.
        bones = find_bones(scan, replace(options, model=None)).segmentation
        return with_muscles(scan, bones, self.structures, options)
