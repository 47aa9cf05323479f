"""The modules in the Slicer that SLICER names. The worker's packages are installed first if they are missing."""

import json
import os
from pathlib import Path

from benchmarks.speed import ROOT, packs, timing
from benchmarks.speed.timing import Bench, against, figure, row, table, watching

_MODULES = ("ShoulderSegment", "ArthroStage", "DeltoidQuant", "RadiographAngles", "ScapulaMRI")
_LONGEST_BLOCK = 0.2


def run(bench: Bench) -> None:
    if not (executable := os.environ.get("SLICER")):
        print("\nNot run: SLICER does not name Slicer's executable.")
        return
    for name, steps in (("study", packs.make_study), ("review", packs.make_review), ("project", packs.make_project)):
        if not (bench.scratch / name).exists():  # the part `studies` leaves them
            list(steps(bench))
    names = ["shoulder", "deltoid", "mri", "film.dcm", *["body"] * (not bench.usual)]
    plan = {name: str(bench.input(name)) for name in names} | {"repeats": bench.repeats, "modules": _MODULES}
    plan |= {kind: str(packs.first_parts(bench.scratch / kind)[0]) for kind in ("study", "review")}
    (bench.scratch / "plan.json").write_text(json.dumps(plan))
    options = "--no-splash", "--testing", "--additional-module-paths", *(ROOT / module for module in _MODULES)
    script, environment = Path(__file__).with_name("in_slicer.py"), {"SHOULDER_TEST_FOLDER": str(bench.scratch)}
    (log := bench.scratch / "steps.jsonl").touch()
    table("step", "seconds", "target, s", "longest block of the window, s", "GB, with the workers")
    with watching(own=False) as memory:
        try:
            timing.run(executable, *options, "--python-script", script, environment=environment)
        finally:
            for step in map(json.loads, log.read_text().splitlines()):
                block = f"{step['block']:.2f}" + " **over**" * (step["block"] > _LONGEST_BLOCK)
                seconds, peak = step["seconds"], memory.peak(*step["span"])
                row(step["name"], figure(seconds), against(seconds, step["target"]), block, f"{peak:.1f}")
