"""MRI in the labelling loop: the scapula and the humerus, drawn in 1 mm voxels."""

from contextlib import suppress

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import labelling
from shoulderkit.pipelines.mri.grids import interpolated
from shoulderkit.pipelines.mri.measure import mri_scan
from shoulderkit.pipelines.mri.predict import resolve_beside
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.runtime.models import load_model


class Labelling(labelling.Labelling):
    shipped_case = "mri.nii.gz", "mri_truth.seg.nrrd"
    no_label_map = "An MRI's masks have finer voxels than its scan, and nnU-Net needs both on one grid."

    def predict(self, scan: Scan, options: Options) -> Prediction:
        result = mri_scan(scan, None, options)
        assert result.segmentation
        return Prediction(result.segmentation, result.uncertain)

    def with_findings(self, scan: Scan, mask: Segmentation, options: Options) -> Segmentation:
        """They come from the network's probabilities, so it must run again."""
        with suppress(RefusedInput):
            for name, segment in self.predict(scan, options).segmentation.only(mask.segments).segments.items():
                mask = mask.stamped([name], findings=segment.provenance.findings)
        return mask

    def canvas(self, scan: Scan, proposal: Segmentation | None, options: Options) -> Volume:
        """Super-resolved around the proposal. For a case drawn from blank, it is only interpolated."""
        if proposal is None:
            return interpolated(scan)
        return resolve_beside(scan, proposal, load_model(self.task.model, options.model), options)
