"""Muscles in a batch: each case's age and sex, and the cohort's table of volumes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from shoulderkit.cases import Case
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.batch import Batch, PatientResults, ReferenceTable
from shoulderkit.pipelines.loading import CaseFiles, Inputs
from shoulderkit.pipelines.muscles.reference import LEAST_CASES, Person, read_reference, write_reference
from shoulderkit.pipelines.options import Options
from shoulderkit.result import Result
from shoulderkit.structures import split_name

# The network outlines every muscle at once, so a case's second task starts from what its first made of the same mask.
_outlined: WeakKeyDictionary[CaseFiles, dict[Segmentation | None, Segmentation | None]] = WeakKeyDictionary()


class MuscleBatch(Batch):
    volumes: ClassVar[tuple[str, ...]]  # the measurements that its reference table holds

    def arguments(self, case: Case, reference: Path | None) -> dict[str, Any]:
        return {"age": case.age, "sex": case.sex, "reference": reference}

    def measure(
        self, files: CaseFiles, inputs: Inputs, options: Options, models: Mapping[str, Path], **arguments: Any
    ) -> Result:
        """One mask serves all of a case's tasks, so this task's muscles are predicted where that holds none."""
        if inputs.mask and any(split_name(name)[0] in self.task.structures for name in inputs.mask.segments):
            return super().measure(files, inputs, options, models, complete=False, **arguments)
        outlined = _outlined.setdefault(files, {})
        start = replace(inputs, mask=outlined.get(inputs.mask, inputs.mask))
        result = super().measure(files, start, options, models, complete=True, **arguments)
        outlined[inputs.mask] = result.segmentation
        return result

    def check_reference(self, path: Path) -> None:
        read_reference(path)

    def write_reference(self, path: Path, patients: Sequence[PatientResults]) -> ReferenceTable:
        by_patient = list(filter(None, map(self._people, patients)))
        people = [person for of_patient in by_patient for person in of_patient]
        norms = write_reference(path, people, f"this site's cohort of {len(by_patient)} patients")
        label = self.task.vocabulary.label
        return ReferenceTable(
            f"{self.task.name.capitalize()} volume by sex and age",
            ("Measurement", "Sex", "Age", "Mean (ml)", "SD (ml)", "Patients"),
            [(label(norm.measurement), norm.sex, norm.band, norm.mean, norm.sd, norm.n) for norm in norms],
            f"No table: it takes {LEAST_CASES} patients of one sex, each with an age and a whole muscle.",
        )

    def whole_volumes(self, content: Mapping[str, Any], name: str) -> list[float]:
        """From the content of a result.json: that volume of each side on which it is not partial."""
        volumes = [shoulder["measurements"].get(name) for shoulder in content["shoulders"].values()]
        return [volume["value"] for volume in volumes if volume and not self.task.vocabulary.is_partial(volume)]

    def _people(self, results: PatientResults) -> list[Person]:
        """A patient counts once for each volume, with the mean of their shoulders and scans."""
        people = []
        for name in self.volumes:
            shoulders = [
                (case.sex, case.age, volume)
                for case, content in results
                if case.sex and case.age
                for volume in self.whole_volumes(content, name)
            ]
            if shoulders:
                sexes, ages, volumes = zip(*shoulders, strict=True)
                people.append(Person(sexes[0], fmean(ages), fmean(volumes), name))
        return people
