"""These tests need real Hadoop, and run in its sandbox: `make test-lab`."""

import pytest

from lab import sandbox, software
from lab.cluster import run_cluster

collect_ignore_glob = [] if sandbox.is_inside() else ["test_*.py"]


@pytest.fixture(scope="session")
def cluster():
    if not software.is_installed("hadoop"):
        pytest.skip("Hadoop is not installed; run `python -m lab install hadoop`")
    with run_cluster() as running:
        yield running
