"""What really happens on the fake master's agents, judged as it happens."""

from threading import Lock

from stanchion.values.names import parse_task_id
from stanchion_contracts.master.driver import ImaginaryTasks
from stanchion_contracts.master.steps import Converted, Signalled, Staged


def instance_of(task_id):
    return parse_task_id(task_id).key


class Witness(ImaginaryTasks):
    """A runner for `FakeMasterServer`. It sees every launch, kill and DESTROY, however brief."""

    def __init__(self):
        super().__init__()
        self.violations = []
        self.launched = set()
        self.kills = 0
        self.frameworks = set()
        self.volumes = {}
        """Those that each instance first ran on."""
        self._lock = Lock()
        self._floors = {}
        """By service, the lowest count that may be in force."""
        self._dispensable = set()

    def may_scale(self, state, service, count):
        """An order is on its way, and may take effect whatever its answer."""
        with self._lock:
            self._floors[service] = min(count, self._floors.get(service, count))
            for ref, _ in state().alive():
                self._excuse(ref.id)

    def scaled(self, service, count):
        self._floors[service] = count

    def follow(self, driver, cue):
        with self._lock:
            match cue:
                case Staged(ref):
                    self._judge_launch(driver.state, ref)
                case Signalled(ref):
                    self.kills += 1
                    if ref.id not in self._dispensable:
                        self.violations.append(f"healthy task killed: {ref.id}")
                case Converted(_, destroyed):
                    self.violations += [f"volume lost: {each.volume.id}" for each in destroyed]
        super().follow(driver, cue)

    def _judge_launch(self, state, ref):
        instance, volumes = instance_of(ref.id), state.task(ref).volumes
        twins = [other.id for other, _ in state.alive() if instance_of(other.id) == instance]
        if twins or ref.id in self.launched:
            self.violations.append(f"task duplicated: {ref.id} beside {twins}")
        if self.volumes.setdefault(instance, volumes) != volumes:
            self.violations.append(f"volume swapped: {self.volumes[instance]} for {volumes}")
        if self.frameworks and ref.framework not in self.frameworks:
            self.violations.append(f"second framework: {ref.framework}")
        self.frameworks.add(ref.framework)
        self.launched.add(ref.id)
        self._excuse(ref.id)

    def _excuse(self, task_id):
        service, index = instance_of(task_id)
        if index >= self._floors.get(service, index + 1):
            self._dispensable.add(task_id)
