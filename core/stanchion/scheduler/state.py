"""All that the scheduler knows. It is immutable, hashable and persistent."""

from enum import StrEnum

from immutables import Map

from stanchion.offers.peers import NO_PEERS, Peers
from stanchion.reconciliation.identity import Identity
from stanchion.reconciliation.pursuit import Pursuit
from stanchion.scaling.replicas import Verdict
from stanchion.scheduler.alarms import Alarms
from stanchion.scheduler.records import Instance, ServiceRecord
from stanchion.scheduler.rollout import Moves
from stanchion.scheduler.roster import Roster
from stanchion.values.base import Value
from stanchion.values.calls import Framework
from stanchion.values.names import Key
from stanchion.values.offers import Pool, Site
from stanchion.values.reports import Status
from stanchion.values.resources import Resources
from stanchion.values.services import Service
from stanchion.volumes.release import Order


class Link(StrEnum):
    VETTING = "vetting"
    """The store is empty, and Mesos has yet to show that nothing of ours is there."""
    SUBSCRIBING = "subscribing"
    SUBSCRIBED = "subscribed"
    TEARING_DOWN = "tearing-down"
    BACKING_OFF = "backing-off"
    HALTED = "halted"


class Flow(StrEnum):
    """What we have asked of the allocator."""

    OPEN = "open"
    FILTERED = "filtered"
    OUTDATED = "outdated"
    """Filtered, and there is work that the refused offers were not tried for."""
    SUPPRESSED = "suppressed"


class Files(Value):
    """The services in `run`'s files."""

    services: tuple[Service, ...] = ()
    read_at: float = 0.0
    taking_over: bool = False
    """Another has led since they were read. Exiting over them could leave no scheduler."""


class Waiting(Value):
    moves: Moves
    since: float
    """When it last got anything."""
    earmarks: int = 0
    """How many earmarks have lapsed since then."""
    told: bool = False


class Earmark(Value):
    """An agent whose freed resources are saved up for a starving service."""

    service: str
    agent: str


class Chase(Value):
    pursuit: Pursuit
    agent: str | None
    wait_s: float


class Sighting(Value):
    """An agent's last offer, and what we took of it."""

    pool: Pool
    taken: Resources = ()


class Orphan(Value):
    """A volume of ours that no record claims."""

    id: str
    claim: str
    site: Site
    path: str
    size: int


class State(Value):
    framework: Framework
    entropy: str
    minted: int = 0
    """With `entropy`, it makes the tokens in task and persistence IDs."""

    # The stored records.
    framework_id: str | None = None
    identity: Identity | None = None
    services: Map[str, ServiceRecord] = Map()
    instances: Map[Key, Instance] = Map()
    orders: Map[str, Order] = Map()

    # Indexes over them.
    rosters: Map[str, Roster] = Map()
    peers: Peers = NO_PEERS
    residents: Map[str, Map[Key, None]] = Map()
    """By agent, the instances with a task or a claim there."""
    waiting: Map[str, Waiting] = Map()
    """The services that need offers."""

    # The subscription.
    link: Link = Link.VETTING
    files: Files = Files()
    """Held only while vetting."""
    backoff_s: float = 0.0
    last_subscribed_at: float | None = None
    """While subscribed, since when; otherwise until when."""
    flow: Flow = Flow.OPEN
    unanswered: Map[str, None] = Map()
    chases: Map[str, Chase] = Map()
    earmark: Earmark | None = None
    alarms: Alarms = Alarms()

    # What has been seen.
    agents: Map[str, Sighting] = Map()
    orphans: Map[Key, Map[str, Orphan]] = Map()
    dormant: Map[str, None] = Map()
    """The orders whose agents were absent from the last survey. They need no offers."""
    unowned: Map[str, Status] = Map()
    """Live tasks of services that have no record."""
    verdicts: Map[str, Verdict] = Map()

    def instance(self, key: Key) -> Instance:
        """An instance with no record is a blank one."""
        return self.instances.get(key) or Instance(*key)

    def roster(self, service: str) -> Roster:
        return self.rosters.get(service) or Roster()

    def wants(self, key: Key) -> bool:
        record = self.services.get(key[0])
        return record is not None and key[1] < record.count

    def answered(self, task_id: str) -> bool:
        """Whether what we know of a task is Mesos's present word, and so fit to act on."""
        return self.link is Link.SUBSCRIBED and task_id not in self.unanswered
