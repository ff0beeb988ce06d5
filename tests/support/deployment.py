"""One framework under test: its schedulers, and what its master shows of it."""

import os
import re
from contextlib import ExitStack, closing
from pathlib import Path

import httpx

from stanchion_adapters.mesos.connect import open_mesos
from stanchion_contracts.suites.mesos_rig import Rig
from tests.support.scheduler import PATIENCE_S, Scheduler, stanchion

ACCESS = {k: v for k, v in os.environ.items() if k.startswith("STANCHION_MESOS_")}


class Deployment:
    """It has a name and role of its own. Leaving its `with` block stops its schedulers."""

    def __init__(self, folder, master, store, driver="httpx", principal="tester"):
        self.folder, self.store = Path(folder), store
        self._driver = driver
        self._stack = ExitStack()
        self._mesos = open_mesos(master)
        self._rig = Rig(self._mesos, principal, PATIENCE_S)
        self.name = self._rig.framework.name
        self._options = ["--master", master, "--name", self.name, "--principal", principal]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with closing(self._mesos):
            self._stack.close()

    def clean_up(self):
        """Leave the master with no task, reservation or framework of ours."""
        self._stack.close()
        self._rig.clean_up()

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def run(self, *arguments, doomed=False):
        """One that is to be killed has a short ZooKeeper session, so its seat is soon free."""
        store = self.store + "?session_timeout=1" * doomed
        options = *self._options, "--store", store, "--driver", self._driver
        return self._stack.enter_context(Scheduler(self.folder, *arguments, *options, env=ACCESS))

    def recover(self):
        return stanchion(self.folder, "recover", *self._options, "--store", self.store, env=ACCESS)

    def framework_ids(self):
        return self._rig.framework_ids(self._rig.survey())

    def tasks(self):
        """The state of each task that has not ended, by its ID."""
        survey = self._rig.survey()
        ours = self._rig.framework_ids(survey)
        return {t.status.task_id: t.status.state for t in survey.tasks if t.framework_id in ours}

    def volumes_in_use(self):
        held = (resource for task in self._rig.survey().tasks for resource in task.resources)
        return sorted(r.volume.id for r in held if r.volume and r.role == self.name)

    def reserved(self):
        return [each for agent in self._rig.reserved(self._rig.survey()) for each in agent]

    def volumes(self):
        return sorted(each.volume.id for each in self.reserved() if each.volume)


def tally(scheduler, counter, kind=None):
    """A counter of the scheduler's metrics, such as `tally(scheduler, "calls", "Kill")`."""
    labels = rf'\{{\w+="{kind}"\}}' if kind else ""
    text = scheduler.request("GET", "/metrics").text
    found = re.search(rf"^stanchion_{counter}_total{labels} (\S+)", text, re.MULTILINE)
    return int(float(found[1])) if found else 0


def at_rest(scheduler):
    """Wait until it wants no more offers, so that it has launched all that it is going to."""
    scheduler.until(lambda: tally(scheduler, "calls", "Suppress"), "a SUPPRESS")


def page(port, path="/"):
    """What a task serves, or nothing while it does not."""
    try:
        response = httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, verify=False)
    except httpx.TransportError:
        return ""
    return response.text if response.is_success else ""
