import shutil

import pytest
from rehearsal import Lab


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("finished"))
    lab.film()
    lab.run()
    return lab.root


@pytest.fixture
def lab(finished, tmp_path):
    """A copy of a finished project, which is never the working directory."""
    return Lab(shutil.copytree(finished, tmp_path / "my [2024] mice"))
