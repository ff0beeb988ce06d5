from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from stanchion_adapters.mesos.connect import DRIVERS

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=DRIVERS)
def driver(request):
    if find_spec(request.param) is None:
        pytest.skip(f"{request.param} is not installed (see docs/mesos.md)")
    return request.param
