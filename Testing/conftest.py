import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Each parallel worker keeps to its own cores. Otherwise every library starts a thread for each core, and they spin.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores, workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) :: workers] or cores)


@pytest.fixture(scope="session")
def data():
    """The folder of real scans and meshes, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the real scans (../shared/data) are not here")
    return DATA


@pytest.fixture(scope="module")
def anatomy():
    """The demo CT's shoulder, for the simulator."""
    import numpy as np

    from shoulderkit.commands.demo import demo_scan
    from shoulderkit.demo_case import DEMO_TRUTH
    from shoulderkit.imaging.masks import read_mask
    from shoulderkit.training.subjects import as_anatomy, shoulders

    truth = read_mask(DEMO_TRUTH)
    (shoulder,) = shoulders(demo_scan().volume, {name: truth.padded(name) for name in truth.segments})
    return as_anatomy(shoulder, np.random.default_rng(0))
