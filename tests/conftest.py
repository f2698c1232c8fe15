from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds real data in `data/`."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder
