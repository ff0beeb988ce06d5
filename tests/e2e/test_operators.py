"""The loss of the store, a teardown and an uninstall."""

from urllib.parse import urlsplit

import pytest

from stanchion_adapters.cli.failures import Exit
from stanchion_contracts import master
from tests.e2e.test_restarts import run_three_tasks
from tests.support.deployment import at_rest, tally


@pytest.fixture
def driver():
    return "httpx"


def with_standby(deployment):
    leader, _ = run_three_tasks(deployment)
    standby = deployment.run("shop.toml")
    standby.logged("standing by")
    return leader, standby


def tree(client, node):
    """Children before their parents."""
    for name in client.get_children(node):
        yield from tree(client, f"{node}/{name}")
    yield node


def test_a_deleted_store_is_recovered_with_the_same_tasks_and_volumes(deployment, zookeeper):
    first, tasks = run_three_tasks(deployment)
    framework_ids, volumes = deployment.framework_ids(), deployment.volumes()

    with zookeeper.client() as client:
        at_once = client.transaction()
        for node in tree(client, urlsplit(deployment.store).path):
            at_once.delete(node)
        assert set(at_once.commit()) == {True}
    assert first.wait() == Exit.NEEDS_RECOVERY
    assert "3 tasks and 1 volume" in first.log and "stanchion recover" in first.log

    recovery = deployment.recover()
    assert recovery.returncode == 0, recovery.stderr
    second, _ = run_three_tasks(deployment)
    at_rest(second)

    assert (deployment.framework_ids(), deployment.tasks()) == (framework_ids, tasks)
    known = second.request("GET", "/v1/volumes").json()
    assert [(each["id"], each["state"]) for each in known] == [(v, "proven") for v in volumes]
    assert tally(second, "calls", "Accept") == tally(second, "calls", "Kill") == 0


def test_a_teardown_stops_the_standby_too_and_keeps_the_volume(deployment, fake):
    if not fake:
        pytest.skip("it needs the operator's credentials for a real master")
    leader, standby = with_standby(deployment)
    volumes = deployment.volumes()

    fake.apply(master.tear_down, *deployment.framework_ids())

    assert leader.wait() == standby.wait() == Exit.STOPPED
    assert deployment.run("shop.toml").wait() == Exit.STOPPED
    assert "stanchion recover" in standby.log
    assert (deployment.framework_ids(), fake.state.alive()) == ([], [])
    assert deployment.volumes() == volumes != []


def test_an_uninstall_leaves_nothing_but_the_stop_mark(deployment, zookeeper):
    leader, standby = with_standby(deployment)
    (volume,) = deployment.volumes()

    declined = standby.command("uninstall", input="n\n")
    assert declined.returncode != 0 and volume in declined.stdout
    assert len(deployment.tasks()) == 3

    agreed = standby.command("uninstall", input="y\n")
    assert agreed.returncode == 0, agreed.stderr
    assert (leader.wait(), standby.wait()) == (0, Exit.STOPPED)
    assert (deployment.framework_ids(), deployment.reserved()) == ([], [])
    with zookeeper.client() as client:
        nodes = tree(client, urlsplit(deployment.store).path)
        records = {node.rpartition("/")[2] for node in nodes if client.get(node)[0]}
    assert records == {"framework", "framework-id"}
