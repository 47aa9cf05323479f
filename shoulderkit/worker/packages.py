"""The packages that Slicer lacks. They go into a folder of the user's that only the worker imports from."""

import io
import re
import runpy
import shutil
import sys
import time
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import distributions
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.nvidia import TORCH_INDEX, GpuUnusable, choose_torch_build

BASE_SIZE = "about 180 MB to download and 530 MB on disk"
GPU_SIZE = "about 3 GB to download and up to 7 GB on disk"
_BUNDLED = {"numpy", "pillow", "pydicom", "scipy", "simpleitk", "vtk"}  # some of Slicer's builds have no metadata
_PROJECT = Path(__file__).resolve().parents[2] / "pyproject.toml"
_PARTIAL = "partial"


def folders(home: Path) -> list[Path]:
    """Those of the installations that ran to their end, the latest first."""
    patterns = "[0-9]*/[Ll]ib/site-packages", "[0-9]*/lib*/python*/site-packages"
    return sorted((folder for pattern in patterns for folder in home.glob(pattern)), reverse=True)


def missing(home: Path, gpu: bool = False, train: bool = False) -> list[str]:
    """The requirements that neither this Python nor `home` meets.

    With `gpu`, a driver or card that no build of torch supports is refused here, before any question or download.
    """
    from packaging.requirements import Requirement

    project = tomllib.loads(_PROJECT.read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    listed = project["dependencies"] + (extras["gpu"] if gpu or train else []) + (extras["train"] if train else [])
    wanted = [package for package in map(Requirement, listed) if package.name != project["name"]]
    path = [*sys.path, *map(str, folders(home))]

    def is_met(requirement: Requirement) -> bool:
        installed = next(iter(distributions(name=requirement.name, path=path)), None)
        return installed is not None and requirement.specifier.contains(installed.version, prereleases=True)

    unmet = [str(package) for package in wanted if package.name.lower() not in _BUNDLED and not is_met(package)]
    if gpu and "torch" in map(name_of, unmet):
        try:
            choose_torch_build()
        except GpuUnusable as reason:
            raise RefusedInput(f"The GPU cannot be used, so nothing was downloaded: {reason}.") from reason
    return unmet


def _torch_index() -> str:
    """Training needs torch even where no GPU can be used, and then takes the small build."""
    try:
        return TORCH_INDEX.format(choose_torch_build().tag)
    except GpuUnusable:
        return TORCH_INDEX.format("cpu")


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def rounds(requirements: list[str]) -> list[tuple[list[str], bool]]:
    """Each run of pip, and whether it leaves out dependencies.

    Torch goes first, or pip would choose its build. OpenVINO goes alone: its last wheel for Intel macOS declares a
    NumPy older than Slicer's, though it works with that one, and all else that it asks for is its telemetry.
    """
    torch, engine = ([line for line in requirements if name_of(line) == name] for name in ("torch", "openvino"))
    others = [line for line in requirements if line not in torch + engine]
    return [(group, group is engine) for group in (torch, others, engine) if group]


def install(
    home: Path, requirements: list[str], wheels: Path | None = None, alone: bool = False, progress: Progress = silent
) -> None:
    """A job. Pip runs in this process, so that a cancel or Slicer's exit ends it; restart the worker afterwards."""
    partial = home / _PARTIAL
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    constraints = partial / "constraints.txt"
    constraints.write_text("\n".join(_pins(home)), encoding="utf-8")
    arguments = ["install", "--prefix", str(partial), "--only-binary", ":all:", "--no-warn-script-location"]
    arguments += ["--constraint", constraints.as_uri(), "--disable-pip-version-check", "--no-input"]
    if alone:
        arguments.append("--no-deps")
    if wheels:
        arguments += ["--no-index", "--find-links", wheels.resolve().as_uri(), "--progress-bar", "off"]
    else:
        arguments += ["--progress-bar", "raw"]
        if all(name_of(line) == "torch" for line in requirements):
            arguments += ["--index-url", _torch_index()]
    output = _PipOutput(progress)
    progress(0, "Looking for the packages")
    sys.argv = ["pip", *arguments, *requirements]
    try:
        with redirect_stdout(output), redirect_stderr(output):
            runpy.run_module("pip", run_name="__main__")
    except SystemExit as end:
        if end.code:
            shutil.rmtree(partial, ignore_errors=True)
            raise RefusedInput(_cause(output.getvalue(), wheels)) from None
    finally:
        print(re.sub(r"Progress \d+ of \d+\n", "", output.getvalue()), file=sys.stderr)
    partial.rename(home / f"{time.time_ns() // 1_000_000}")


def _pins(home: Path) -> list[str]:
    """Everything that Slicer has stays at its version."""
    from packaging.version import VERSION_PATTERN

    bundled = list(distributions(path=[entry for entry in sys.path if not Path(entry).is_relative_to(home)]))
    versions = {package.name: package.version or "" for package in reversed(bundled) if package.name}
    return [f"{name}=={v}" for name, v in versions.items() if re.fullmatch(VERSION_PATTERN, v, re.VERBOSE | re.I)]


def _cause(output: str, wheels: Path | None) -> str:
    if "No space left" in output:
        return "The packages could not be installed: the disk is full."
    if "ResolutionImpossible" in output:
        return "The packages could not be installed without replacing one that Slicer has; its log says which."
    if lacking := re.search(r"No matching distribution found for ([\w.-]+)", output):
        if wheels:
            return f"The folder holds no wheel of {lacking[1]} for this computer."
        return f"{lacking[1]} could not be downloaded; check the network, or install from a folder of wheels."
    return "The packages could not be installed; the details are in Slicer's log."


class _PipOutput(io.StringIO):
    """Turns what pip prints into progress, file by file."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress, self._step = progress, ""

    def write(self, text: str) -> int:
        if file := re.search(r"(Downloading|Processing|Using cached) (?:\S*[/\\])?(\w+)-\S*\.whl\s", text):
            self._step = f"{'Downloading' if file[1] == 'Downloading' else 'Reading'} {file[2]}"
            self._progress(0, self._step)
        elif done := re.search(r"Progress (\d+) of ([1-9]\d*)", text):
            self._progress(int(done[1]) / int(done[2]), self._step)
        elif "Installing collected packages" in text:
            self._progress(0.9, "Unpacking the packages")
        return super().write(text)
