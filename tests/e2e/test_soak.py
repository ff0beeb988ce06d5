"""`STANCHION_SOAK_FAULTS=200 pytest tests/e2e/test_soak.py` runs the long form."""

import os

import pytest

from stanchion_contracts import master
from stanchion_contracts.master.server import FakeMasterServer
from tests.e2e.soak import SERVICES, Soak
from tests.e2e.witness import Witness, instance_of
from tests.support.scheduler import Scheduler

FAULTS = int(os.environ.get("STANCHION_SOAK_FAULTS", 7))
SEED = int(os.environ.get("STANCHION_SOAK_SEED", 1))


@pytest.mark.timeout(300 + 30 * FAULTS)
def test_real_faults_lose_no_volume_and_duplicate_or_kill_no_task(tmp_path, capsys):
    with Soak(tmp_path, SEED) as soak:
        soak.run(FAULTS)
        witness, cluster = soak.witness, soak.master.state

    with capsys.disabled():
        print(f"\n{soak.report()}")
    assert witness.violations == []
    assert set(cluster.frameworks) == witness.frameworks
    assert cluster.frameworks_made == 1
    on_disk = [r.volume.id for agent in cluster.agents.values() for r in agent.kept if r.volume]
    assert sorted(on_disk) == sorted(v for each in witness.volumes.values() for v in each)
    assert sum(instance_of(task_id)[1] == 0 for task_id in witness.launched) == 2
    assert not [log for log in tmp_path.glob("*.log") if "Traceback" in log.read_text()]


def test_the_witness_notices_each_kind_of_harm(tmp_path):
    hasty = SERVICES.replace('"serve"', '"serve"\nreplace_unreachable_after = "10ms"')
    (tmp_path / "services.toml").write_text(hasty)
    witness = Witness()

    def notices(scheduler, *harms):
        def seen():
            return {each.partition(":")[0] for each in witness.violations}

        scheduler.until(lambda: seen() >= set(harms), harms)

    with FakeMasterServer(runner=witness) as mesos:
        with Scheduler(tmp_path, "services.toml", "--master", mesos.url) as scheduler:
            scheduler.settled("web"), scheduler.settled("db")
            assert witness.violations == []

            scheduler.command("replace", "db", 0, "--yes")
            notices(scheduler, "healthy task killed", "volume lost", "volume swapped")

            mesos.apply(master.partition_agent, scheduler.service("web")["tasks"][0]["agent"])
            notices(scheduler, "task duplicated")

        mesos.apply(master.tear_down, *witness.frameworks)
        with Scheduler(tmp_path, "--master", mesos.url) as scheduler:
            notices(scheduler, "second framework")
