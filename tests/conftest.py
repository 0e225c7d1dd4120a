from pathlib import Path

import pytest

from tests.servers import Server


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One controller with three workers, for all the tests that leave it as they found it."""
    with Server(tmp_path_factory.mktemp("service"), 3, "--limit", "solver=2") as server:
        server.wait_for_workers(3)
        yield server
