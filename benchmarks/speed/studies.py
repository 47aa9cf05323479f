"""The reader study, the expert review and the labelling loop, outside Slicer."""

import statistics

import numpy as np
from study_fixtures import BROWSER, browser, open_page

from benchmarks.speed import packs
from benchmarks.speed.timing import Bench, Timing, against, cold, figure, row, table
from shoulderkit.studies.review.reviewing import Reviewing
from shoulderkit.tables import write_table

_READERS, _TIMED = 10, 20
# From the key to the next case's pixels, with the answer stored on the way. Reading a pixel waits for the drawing.
_IN_BROWSER = """async () => {
  waiting = null;
  const start = performance.now();
  await act(() => answer(0));
  view.gl.readPixels(0, 0, 1, 1, view.gl.RGBA, view.gl.UNSIGNED_BYTE, new Uint8Array(4));
  return (performance.now() - start) / 1000;
}"""


def run(bench: Bench) -> None:
    table("step", "seconds", "GB", "target, s")
    for cases, target in ((100, 5), (1000, None))[: 1 if bench.usual else 2]:
        timing = _analysis(bench, cases)
        row(f"`study analyze`, {_READERS} readers and {cases} cases", *timing.cells, against(timing.seconds, target))
    for steps in (packs.make_study, packs.make_review, _reviewed, packs.make_project):
        for label, timing in steps(bench):
            row(label, *timing.cells, "")
    if BROWSER:
        _in_browser(bench)


def _analysis(bench: Bench, cases: int) -> Timing:
    """Readers and model answer at random, and err as often as in the CT paper."""
    rng, classes, truth = np.random.default_rng(0), np.array(["anatomic", "reverse"]), np.arange(cases) % 2
    errors = np.array([0.22, *[0.39] * _READERS])
    model, *readers = classes[truth ^ (rng.random((_READERS + 1, cases)) < errors[:, None])].tolist()
    responses, key = bench.scratch / "responses.csv", bench.scratch / "key.csv"
    rows = [(f"Reader {n}", case, one, f"H{n % 3}") for n, own in enumerate(readers) for case, one in enumerate(own)]
    write_table(responses, ("reader", "case", "answer", "hospital"), rows)
    write_table(key, ("case", "reference", "model"), zip(range(cases), classes[truth].tolist(), model, strict=True))
    return cold(
        "study", "analyze", responses, "--reference", key, "-o", bench.scratch / "statistics", repeats=bench.repeats
    )


def _in_browser(bench: Bench) -> None:
    with browser(bench.scratch / "profile") as page:
        open_page(page, packs.first_parts(bench.scratch / "study")[0])
        times = [page.evaluate(_IN_BROWSER) for _ in range(_TIMED)]
    for label, seconds in (("median", statistics.median(times)), ("worst", max(times))):
        row(f"a reader's next case in Chromium, {label} of {_TIMED}", figure(seconds), "", against(seconds, 0.3))


def _reviewed(bench: Bench) -> packs.Steps:
    """Each reviewer trims every humerus."""
    folder, answers = bench.scratch / "review", []
    for number, part in enumerate(packs.first_parts(folder)):
        reviewing = Reviewing(part, bench.scratch / "answers")
        for place in range(len(reviewing.codes)):
            masks = {name: mask.copy() for name, mask in reviewing.load(place)[1].items()}
            humerus = masks["humerus_right"]
            humerus[np.flatnonzero(humerus.any(axis=(1, 2)))[: 2 + number]] = False
            reviewing.rate(True, "minor")
            reviewing.edit(masks)
            reviewing.sign()
        answers.append(reviewing.answers.path)
    cold("review", "collect", folder, *answers)
    out = bench.scratch / "findings"
    yield "`review analyze`, every mask corrected twice", cold("review", "analyze", folder, "-o", out)
