"""The cuff in a batch."""

from shoulderkit.pipelines.muscles.batch import MuscleBatch
from shoulderkit.pipelines.muscles.reference import CUFF_VOLUMES


class Batch(MuscleBatch):
    reference_file = "cuff_reference.csv"
    volumes = CUFF_VOLUMES
