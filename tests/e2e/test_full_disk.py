"""The disk under a SQLite store fills up while services run."""

import errno
import resource
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from stanchion_contracts.master import end_task
from stanchion_contracts.master.server import FakeMasterServer
from tests.e2e.soak import SERVICES
from tests.e2e.witness import Witness
from tests.support.deployment import tally
from tests.support.scheduler import Scheduler


@contextmanager
def no_space_left(folder, _scheduler):
    with pytest.raises(OSError) as failure, (folder / "ballast").open("wb", buffering=0) as file:
        for _ in range(2048):
            file.write(bytes(4096))
    assert failure.value.errno == errno.ENOSPC
    yield
    (folder / "ballast").unlink()


@contextmanager
def no_file_may_grow(folder, scheduler):
    """The scheduler's log is much smaller than this, and so goes on."""
    size, pid = (folder / "state.db-wal").stat().st_size, scheduler.process.pid
    _, hard = before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, hard))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


@pytest.fixture
def disk(tmp_path):
    """A folder and the way to fill it: a small tmpfs if we may mount one, else a size limit."""
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0:
        yield folder, no_space_left
        subprocess.run(["umount", folder], check=True)
    elif hasattr(resource, "prlimit"):
        yield folder, no_file_may_grow
    else:
        pytest.skip("neither a tmpfs nor prlimit is available")


def test_a_full_disk_stops_all_change_and_harms_nothing(tmp_path, disk):
    (folder, fill), witness = disk, Witness()
    (tmp_path / "services.toml").write_text(SERVICES)
    store = f"sqlite:///{folder}/state.db"
    with (
        FakeMasterServer(runner=witness) as mesos,
        Scheduler(tmp_path, "services.toml", "--master", mesos.url, "--store", store) as scheduler,
    ):
        victim = scheduler.settled("db")["tasks"][1]["id"]
        scheduler.settled("web")
        launched = set(witness.launched)

        with fill(folder, scheduler):
            assert scheduler.command("scale", "web", 9).returncode != 0
            mesos.apply(end_task, mesos.state.find(victim))
            terms = tally(scheduler, "terms")
            scheduler.until(lambda: tally(scheduler, "terms") > terms + 1, "further attempts")
            assert str(folder / "state.db") in scheduler.log.partition("warning")[2]
            assert witness.launched == launched
            assert mesos.state.task(mesos.state.find(victim)).updates, "it was acknowledged"

        scheduler.until(lambda: witness.launched > launched, "the replacement")
        scheduler.settled("db", 3)
        scheduler.settled("web", 6)
        assert len(witness.launched - launched) == 1
        assert (witness.violations, mesos.state.frameworks_made) == ([], 1)
        assert "Traceback" not in scheduler.log
