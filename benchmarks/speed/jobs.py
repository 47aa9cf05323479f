"""What is timed through the command line and the library alike."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.timing import Bench

_INPUTS = {
    "shoulder": "CT 512×512×330",
    "deltoid": "CT 512×512×330",
    "nsclc_c": "real chest, both shoulders",
    "body": "CT 512×512×3000, both shoulders",
    "mri": "MRI 512×512×30",
    "thin_mri": "MRI 512×512×300",
    "film.dcm": "3000×3000 DICOM",
    "film.jpg": "3000×3000 JPEG",
    "film.png": "3000×3000 PNG",
    "huge_film.dcm": "8900×8900 DICOM",
}
_LARGE = ("body", "thin_mri", "huge_film.dcm")


@dataclass(frozen=True)
class Job:
    task: str
    input: str
    target: float | None = None  # seconds
    avx2: bool = True  # whether it is timed as on a laptop without AVX-512 too

    @property
    def avx2_environment(self) -> dict[str, str]:
        """OpenVINO still offers bf16 under this cap, so a network that is not in eight bits is told not to take it."""
        return {"ONEDNN_MAX_CPU_ISA": "AVX2", "SHOULDERKIT_PRECISION": "fp32" if self.task in ("mri", "xray") else ""}

    @property
    def cells(self) -> tuple[str, str]:
        return f"`{self.task}`", _INPUTS[self.input]

    def path(self, bench: Bench) -> Path:
        return bench.scan(self.input) if self.input == "nsclc_c" else bench.input(self.input)


def chosen(jobs: list[Job], bench: Bench) -> list[Job]:
    return [job for job in jobs if not (bench.usual and job.input in _LARGE)]
