"""mesos-starter, 2016: a restarted scheduler loses its tasks and starts none."""

from urllib.parse import urlsplit

from stanchion.values.reports import TaskState
from stanchion_adapters.cli.failures import Exit
from tests.support.deployment import at_rest, tally
from tests.support.scheduler import eventually
from tests.support.stored_ids import WRAPPERS

SERVICES = """
[services.web]
cmd = "exec sleep 600"
instances = 2
kill_grace = 1

[services.db]
cmd = "exec sleep 600"
volumes = [{ path = "data", size = 16 }]
kill_grace = 1
"""


def run_three_tasks(deployment, *options, doomed=False):
    scheduler = deployment.run(deployment.write("shop.toml", SERVICES), *options, doomed=doomed)
    scheduler.settled("web")
    scheduler.settled("db")
    tasks = deployment.tasks()
    assert list(tasks.values()) == [TaskState.RUNNING] * 3
    return scheduler, tasks


def test_a_restart_within_the_failover_timeout_changes_nothing(deployment):
    first, tasks = run_three_tasks(deployment, doomed=True)
    framework_ids = deployment.framework_ids()
    first.kill()

    second, tasks_now = run_three_tasks(deployment)
    at_rest(second)

    assert [second.status()["framework_id"]] == deployment.framework_ids() == framework_ids
    assert deployment.tasks() == tasks_now == tasks
    assert tally(second, "calls", "Accept") == tally(second, "calls", "Kill") == 0
    assert tally(second, "calls", "Reconcile") > 0


def test_a_restart_after_the_failover_timeout_starts_again_on_the_same_volume(deployment, fake):
    failover_timeout_s = 600 if fake else 5
    first, tasks = run_three_tasks(
        deployment, "--failover-timeout", failover_timeout_s, doomed=True
    )
    (framework_id,), (volume,) = deployment.framework_ids(), deployment.volumes()
    first.kill()

    def timed_out():
        if fake:
            fake.advance(failover_timeout_s)
        return not deployment.framework_ids()

    eventually(timed_out, "Mesos to remove the framework")
    second, new_tasks = run_three_tasks(deployment)

    assert deployment.framework_ids() == [second.status()["framework_id"]] != [framework_id]
    assert new_tasks.keys().isdisjoint(tasks)
    assert deployment.volumes_in_use() == deployment.volumes() == [volume]
    assert "the framework has been removed" in second.log


def test_a_serialised_framework_id_is_named_and_repaired_not_sent(deployment, fake, zookeeper):
    first, tasks = run_three_tasks(deployment, doomed=True)
    (framework_id,) = deployment.framework_ids()
    node = f"{urlsplit(deployment.store).path}/records/framework-id"
    first.kill()

    with zookeeper.client() as client:
        assert client.get(node)[0] == framework_id.encode()
        subscriptions = fake and fake.calls("SUBSCRIBE")
        for wrap in WRAPPERS:
            client.set(node, wrap(framework_id))
            refusing = deployment.run("shop.toml")

            assert refusing.wait() == Exit.NEEDS_RECOVERY
            assert "Java-serialised" in refusing.log or "protobuf" in refusing.log
            assert framework_id in refusing.log and "stanchion recover" in refusing.log
            assert client.get(node)[0] == wrap(framework_id)
            assert deployment.framework_ids() == [framework_id]
            assert subscriptions == (fake and fake.calls("SUBSCRIBE"))

    repair = deployment.recover()
    assert repair.returncode == 0, repair.stderr
    second, tasks_now = run_three_tasks(deployment)
    assert (second.status()["framework_id"], tasks_now) == (framework_id, tasks)
