"""These tests need real Hadoop, and run in its sandbox: `make test-lab`."""

import pytest

from lab import sandbox, software
from lab.cluster import start_cluster
from lab.recorder import Recorder

collect_ignore_glob = [] if sandbox.is_inside() else ["test_*.py"]


@pytest.fixture(scope="session")
def cluster():
    if not software.is_installed("hadoop"):
        pytest.skip("Hadoop is not installed; run `python -m lab install hadoop`")
    return start_cluster()


@pytest.fixture(scope="session")
def recorder(cluster):
    if not all(map(software.is_installed, ("python", "spark4"))):
        pytest.skip("Spark is not installed for the lab; run `python -m lab install python spark4`")
    return Recorder(cluster)
