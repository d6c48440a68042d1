import pytest

from tests.web import simulated, simulated_shop
from tests.web.serving import serving


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Where the simulated ledger is, and the names of some things in it. No test writes to it."""
    return simulated.fill(tmp_path_factory.mktemp("web"))


@pytest.fixture(scope="session")
def server(stored):
    with serving(stored.path) as client:
        yield client


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return simulated_shop.fill(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def shop_server(shop):
    with serving(shop.path) as client:
        yield client
