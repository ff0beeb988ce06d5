"""Everything that exists at one moment: the store, the schedulers, the messages and the cluster."""

from collections.abc import Iterator
from functools import lru_cache

from immutables import Map

from stanchion.reconciliation.identity import Identity
from stanchion.reconciliation.tasks import Task as RecordedTask
from stanchion.scheduler.effects import Cause, Look, Poll
from stanchion.scheduler.events import Polled, Surveyed
from stanchion.scheduler.records import Instance, Record, ServiceRecord, decode_records
from stanchion.scheduler.state import State
from stanchion.values.base import Value
from stanchion.values.calls import Call, Framework, Subscribe
from stanchion.values.names import Key, TaskName, parse_task_id
from stanchion.values.reports import Report
from stanchion.values.services import Service
from stanchion.volumes.release import Order
from stanchion_contracts.master import Agent, Cluster, Life, Link, Ref, Task
from stanchion_contracts.proof.queues import Channel

FRAMEWORK = Framework("ours", "shared", "principal", failover_timeout_s=3600.0)
MASTER_ID = "00000000-0000-4000-8000-000000000000"
"""Framework IDs begin with it. `recover` knows an ID inside a damaged record by this shape."""


class Answer(Value):
    """A survey or a reading on its way to the scheduler."""

    event: Surveyed | Polled
    channel: Channel | None = None
    """What was true when the queue was read."""


class Leader(Value, cache_hash=True):
    state: State
    stream: str | None = None
    inbox: tuple[Report, ...] = ()
    outbox: tuple[Subscribe | Call, ...] = ()
    """Calls whose writes are committed."""
    requests: tuple[Look | Poll, ...] = ()
    answers: tuple[Answer, ...] = ()


class Straggler(Value):
    """Calls that may yet reach Mesos, from a deposed leader or after their sender gave up."""

    stream: str | None
    calls: tuple[Subscribe | Call, ...]


class Past(Value):
    """What has happened to one task."""

    launched_at: float = 0.0
    refused: bool = False
    """Mesos said that it never began."""
    checked: bool = False
    """It has a health check, and a scheduler can know that."""
    ran_at: float | None = None
    """When Mesos first said that it runs."""
    vouched: bool = False
    """Mesos's last word of it, on the present subscription, is that it passes its checks."""
    missing_since: float | None = None
    dismissed: bool = False
    """An operator ordered its end, or it has been sent a kill."""
    retired: bool = False
    """A rolling restart or maintenance makes it due for replacement."""
    forsaken: bool = False
    """It may run on unseen, because of an operator, a removed framework or a lost store."""


class History(Value, cache_hash=True):
    """What the invariants remember. No scheduler can read it."""

    tasks: Map[str, Past] = Map()
    data: Map[Key, frozenset[str]] = Map()
    """The volumes to which each instance has written."""
    condemned: frozenset[str] = frozenset()
    """The volumes that an operator agreed to lose."""
    presumed: frozenset[str] = frozenset()
    """The volumes that `recover` found. Nobody can say whether they hold data."""
    removed: frozenset[str] = frozenset()
    torn_down: bool = False
    """An operator removed the framework."""
    uninstalling: bool = False
    subscribed_at: float | None = None
    """When the leading process last heard SUBSCRIBED."""
    quiet_since: Map[str, float] = Map()
    """By service, when its queue was first read as empty, moved on by the time it was unknown."""
    polled_at: Map[str, float] = Map()


class World(Value, cache_hash=True):
    cluster: Cluster
    files: tuple[Service, ...]
    """What every scheduler is started with."""
    channels: Map[str, Channel] = Map()
    now: float = 0.0
    store: Map[str, bytes] = Map()
    leader: Leader | None = None
    terms: int = 0
    last_subscribed_at: float | None = None
    """What a leader that lost its term, and stands again, remembers."""
    refusing: Cause | None = None
    """Why schedulers refuse to start."""
    stragglers: tuple[Straggler, ...] = ()
    deadlines: Map[Ref, float] = Map()
    """When the tasks that Mesos has struck off will have used up their kill grace."""
    history: History = History()

    @property
    def framework_id(self) -> str | None:
        stored = self.store.get("framework-id")
        return None if stored is None else stored.decode(errors="replace")

    @property
    def identity(self) -> Identity | None:
        record = self._record("framework")
        return record if isinstance(record, Identity) else None

    def service(self, name: str) -> ServiceRecord | None:
        record = self._record(f"services/{name}")
        return record if isinstance(record, ServiceRecord) else None

    def instance(self, key: Key) -> Instance:
        record = self._record(f"instances/{key[0]}/{key[1]}")
        return record if isinstance(record, Instance) else Instance(*key)

    def order(self, claim: str) -> Order | None:
        record = self._record(f"orders/{claim}")
        return record if isinstance(record, Order) else None

    def instances(self, service: str | None = None) -> list[Instance]:
        records = self._records(f"instances/{service}/" if service else "instances/")
        return [record for record in records if isinstance(record, Instance)]

    def services(self) -> list[ServiceRecord]:
        return [each for each in self._records("services/") if isinstance(each, ServiceRecord)]

    def orders(self) -> list[Order]:
        return [each for each in self._records("orders/") if isinstance(each, Order)]

    def task(self, task_id: str) -> RecordedTask | None:
        return recorded(self.instance(name_of(task_id).key), task_id)

    def is_current(self, task_id: str) -> bool:
        name = name_of(task_id)
        record = self.service(name.key[0])
        return record is not None and record.current.version == name.version

    def wants(self, key: Key) -> bool:
        record = self.service(key[0])
        return record is not None and key[1] < record.count

    def past(self, task_id: str) -> Past:
        return self.history.tasks.get(task_id) or Past()

    def agents(self) -> list[Agent]:
        return [self.cluster.agents[agent] for agent in sorted(self.cluster.agents)]

    def is_up(self, agent_id: str) -> bool:
        agent = self.cluster.agents.get(agent_id)
        return agent is not None and agent.link is Link.UP

    def unended(self, task_id: str, agent_id: str) -> Task | None:
        """The task, if it really runs or is about to."""
        agent = self.cluster.agents.get(agent_id)
        for ref, task in agent.tasks.items() if agent else ():
            if ref.id == task_id and (task.alive or task.life is Life.STAGED):
                return task
        return None

    def _record(self, key: str) -> Record | None:
        stored = self.store.get(key)
        return None if stored is None else _decode(key, stored)

    def _records(self, prefix: str) -> Iterator[Record | None]:
        return map(self._record, sorted(key for key in self.store if key.startswith(prefix)))


@lru_cache(maxsize=8192)
def _decode(key: str, stored: bytes) -> Record | None:
    records: tuple[Record | None, ...] = decode_records({key: stored}).value_or((None,))
    return records[0]


@lru_cache(maxsize=8192)
def name_of(task_id: str) -> TaskName:
    return parse_task_id(task_id) or TaskName(("", 0), "", None)


def recorded(instance: Instance, task_id: str) -> RecordedTask | None:
    return next((task for task in instance.tasks if task.id == task_id), None)


def is_ours(volume_id: str) -> bool:
    return volume_id.startswith(f"{FRAMEWORK.name}.")


def passes_checks(task: Task) -> bool:
    process, status = task.info.process, task.latest
    healthy = process.health is None or bool(status.healthy)
    return task.life is Life.RUNNING and healthy and status.check in (None, 0)


def is_bad(service_or_task: Service | Task) -> bool:
    """A bad version is one whose health check is the command `false`."""
    subject = service_or_task.info if isinstance(service_or_task, Task) else service_or_task
    return subject.process.health is not None and subject.process.health.command == "false"
