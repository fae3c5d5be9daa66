import os

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", max_examples=25, derandomize=True, **common)
settings.register_profile("explore", max_examples=500, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_collection_finish():
    """A limit reaches only the libraries that are loaded, so it waits for the tests' imports."""
    threadpool_limits(1)


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Not named after its test, or `match=` could find a test's words in an error's path."""
    return tmp_path_factory.mktemp("t")
