"""The deltoid in a batch."""

from shoulderkit.pipelines.muscles.batch import MuscleBatch


class Batch(MuscleBatch):
    reference_file = "deltoid_reference.csv"
    volumes = ("deltoid_volume",)
