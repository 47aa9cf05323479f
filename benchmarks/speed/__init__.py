"""The time and memory of every feature, as the tables of docs/validation/speed.md: python -m benchmarks.speed DATA"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "Testing"))  # its writers of DICOM, and its browser
