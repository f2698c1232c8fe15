import os
from pathlib import Path

import pytest

TESTS = Path(__file__).parent

# Tests run side by side, and idle threads of one would starve the other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

# One test compares two threads with one, even on a machine with a single core.
os.environ["NUMBA_NUM_THREADS"] = str(max(len(os.sched_getaffinity(0)), 2))


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail a test that skips itself for want of anything but the real data",
    )


@pytest.hookimpl(tryfirst=True)  # The marks must be there when `-m` selects by them.
def pytest_collection_modifyitems(items):
    """Mark as slow what runs the workflow or reads real data. Other slow tests say so."""
    for item in items:
        if item.path.parent == TESTS / "workflow" or "shared" in item.fixturenames:
            item.add_marker("slow")
    # The long groups start first, or one worker would finish the last of them alone.
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips") and "shared" not in item.fixturenames:
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds real data in `data/`."""
    folder = TESTS.resolve().parents[1] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder
