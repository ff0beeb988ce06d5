import os

import pytest

from stanchion_contracts.master.server import FakeMasterServer
from tests.support.deployment import Deployment
from tests.support.zookeeper import zookeeper  # noqa: F401

REAL_MESOS = os.environ.get("STANCHION_TEST_MESOS")


@pytest.fixture
def fake():
    """The fake master, or None when the tests run against a real one."""
    if REAL_MESOS:
        yield None
    else:
        with FakeMasterServer(2) as server:
            yield server


@pytest.fixture
def deployment(tmp_path, fake, zookeeper, driver):  # noqa: F811
    master, store = REAL_MESOS or fake.url, zookeeper.url()
    principal = os.environ.get("STANCHION_MESOS_USER") or "tester"
    with Deployment(tmp_path, master, store, driver, principal) as deployment:
        yield deployment
        deployment.clean_up()
