"""The cuff in the labelling loop."""

from shoulderkit.pipelines.muscles.labelling import MuscleLabelling


class Labelling(MuscleLabelling):
    """A project of this task labels the cuff's three muscles, and fine-tunes the model of all four."""
