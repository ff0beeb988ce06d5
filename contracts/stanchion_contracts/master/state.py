"""The state of a cluster: the master's books, and beside them what is true on each agent."""

from enum import StrEnum
from typing import NamedTuple

from immutables import Map

from stanchion.values.base import Value
from stanchion.values.calls import TaskInfo
from stanchion.values.offers import Site, Window
from stanchion.values.reports import Status, TaskState
from stanchion.values.resources import Resources
from stanchion_contracts.master.messages import FrameworkInfo, OperationStatus

ACTIVE = frozenset({TaskState.STAGING, TaskState.STARTING, TaskState.RUNNING, TaskState.KILLING})


class Ref(NamedTuple):
    """Names a task."""

    agent: str
    framework: str
    id: str


class Life(StrEnum):
    """What has really become of a task."""

    UNDELIVERED = "undelivered"
    STAGED = "staged"
    RUNNING = "running"
    DYING = "dying"
    ENDED = "ended"


class Task(Value, cache_hash=True):
    info: TaskInfo
    owner: FrameworkInfo
    role: str
    life: Life
    latest: Status
    """The last status that the agent made."""
    told: Status
    """The last status that the master passed on, which is what reconciliation repeats."""
    booked: TaskState | None = TaskState.STAGING
    """The state in the master's books; None if the master has no record of the task."""
    updates: tuple[Status, ...] = ()
    """Not yet acknowledged. Only the first has been sent."""
    kill_owed: bool = False
    """The master has a KILL to repeat when the agent answers again."""
    disowned: bool = False
    """Its framework or agent was shut down, so its end is reported to nobody."""
    killed_unhealthy: bool = False

    @property
    def alive(self) -> bool:
        return self.life is Life.RUNNING or self.life is Life.DYING

    @property
    def volumes(self) -> tuple[str, ...]:
        return tuple(each.volume.id for each in self.info.resources if each.volume)


class Link(StrEnum):
    """How an agent stands with the master."""

    UP = "up"
    SILENT = "silent"
    """Cut off, which the master has yet to notice: it makes offers, and its messages are lost."""
    UNREACHABLE = "unreachable"
    RECOVERED = "recovered"
    """Known to a new master from the registry alone."""
    GONE = "gone"


class Lease(Value):
    """An outstanding offer. One without a role is an inverse offer."""

    id: str
    framework: str
    role: str | None
    resources: Resources = ()


class Filter(Value):
    """Resources that a framework refused. One without a role refuses inverse offers."""

    framework: str
    role: str | None
    resources: Resources
    seconds: float


class Agent(Value, cache_hash=True):
    site: Site
    total: Resources
    """In the master's books, with every reservation and volume."""
    kept: Resources
    """What the agent itself has. It lacks the operations that never reached it."""
    idle: Resources
    """Neither used nor on offer."""
    link: Link = Link.UP
    retired: bool = False
    """The machine has taken a new ID, so this one never returns."""
    tasks: Map[Ref, Task] = Map()
    written: frozenset[str] = frozenset()
    """The persistence IDs of the volumes here on which a task has ever started."""
    leases: tuple[Lease, ...] = ()
    filters: tuple[Filter, ...] = ()
    offers_made: int = 0
    maintenance: Window | None = None
    answers: Map[str, bool] = Map()
    """Whether each framework accepted its last inverse offer."""
    feedback: tuple[tuple[str, OperationStatus], ...] = ()
    """Operation statuses not yet acknowledged, each after its framework's ID."""
    refuses_create: bool = False

    @property
    def id(self) -> str:
        return self.site.agent

    @property
    def registered(self) -> bool:
        return self.link is Link.UP or self.link is Link.SILENT


class Framework(Value, cache_hash=True):
    id: str
    info: FrameworkInfo
    stream: str | None = None
    suppressed: frozenset[str] = frozenset()
    tasks: Map[str, str] = Map()
    """The agent of each task in the books, the unreachable included."""
    recovered: bool = False
    """Known to a new master only from its agents. No failover timer runs for it."""


class Cluster(Value, cache_hash=True):
    name: str = "fake"
    """Begins every framework ID that the master makes."""
    agents: Map[str, Agent] = Map()
    frameworks: Map[str, Framework] = Map()
    removed: tuple[str, ...] = ()
    """The framework IDs that this master remembers removing."""
    frameworks_made: int = 0
    returning: int = 0
    """How many agents are `RECOVERED`."""

    def task(self, ref: Ref) -> Task | None:
        agent = self.agents.get(ref.agent)
        return agent.tasks.get(ref) if agent else None

    def tasks(self) -> list[tuple[Ref, Task]]:
        """Every task that an agent or the master has, in order."""
        return sorted(entry for agent in self.agents.values() for entry in agent.tasks.items())

    def alive(self) -> list[tuple[Ref, Task]]:
        """The tasks whose processes really exist, whatever the master believes."""
        return [(ref, task) for ref, task in self.tasks() if task.alive]

    def find(self, task_id: str) -> Ref:
        """Search the whole cluster for a task."""
        for ref, _ in self.tasks():
            if ref.id == task_id:
                return ref
        raise KeyError(task_id)

    def subscriber(self, stream: str) -> Framework | None:
        return next((each for each in self.frameworks.values() if each.stream == stream), None)
