"""The size, printed pages and opening time of reports: python benchmarks/report_pages.py OUT [OUT ...]

Each OUT is a folder that `analyze` or a task wrote.
"""

import shutil
import statistics
import sys
import tempfile
from io import BytesIO
from pathlib import Path

from pypdf import PdfReader

sys.path.append(str(Path(__file__).resolve().parents[1] / "Testing"))
from browsers import DESKTOP, FIREFOX, opened

OPENINGS = 3
# From the start of navigation to the first turned picture. Reading a pixel waits for the drawing.
TURN = """(async () => {
  while (!document.querySelector(".stage svg").textContent) await new Promise((resolve) => setTimeout(resolve, 5));
  const canvas = document.querySelector("canvas"), gl = canvas.getContext("webgl");
  canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
  return performance.now() / 1000;
})()"""

folders = [Path(name).resolve() for name in sys.argv[1:]]
for folder in folders:
    size, pages = (folder / "report.html").stat().st_size, len(PdfReader(folder / "summary.pdf").pages)
    print(f"{folder.name}: report.html has {size / 1e6:.1f} MB; summary.pdf has {pages} pages")
for name in ("chromium", "firefox")[: 2 if FIREFOX else 1]:
    with opened(name, profile := Path(tempfile.mkdtemp())) as page:
        for folder in folders:
            seconds = []
            for _ in range(OPENINGS):
                page.open(folder / "report.html", DESKTOP)
                seconds.append(page.evaluate(TURN))
            sheets = ["".join(sheet.extract_text().split()) for sheet in PdfReader(BytesIO(page.pdf())).pages]
            summaries = next(number for number, text in enumerate(sheets) if "shoulder:details" in text)
            headed = sum("shoulder·Case:" in text for text in sheets)
            print(
                f"{folder.name} in {name}: turns after {seconds[0]:.2f} s, median {statistics.median(seconds):.2f} s;",
                f"prints {summaries} pages of summary, and {headed} of {len(sheets)} pages name side and case",
            )
    shutil.rmtree(profile, ignore_errors=True)
