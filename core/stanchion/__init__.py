"""The decisions of a Mesos scheduler, as pure functions.

Each of the four rule families works alone: `offers`, `volumes`, `reconciliation` and `scaling`.
`start` and `step` compose them into a scheduler.
"""

from stanchion.offers.jobs import Candidate, Rule, Score
from stanchion.offers.peers import NO_PEERS, Peers
from stanchion.offers.placer import evaluate, place
from stanchion.offers.plans import Demand, Placed, Plan, Unplaced
from stanchion.offers.reasons import Reason
from stanchion.offers.slices import Slices, take_slices
from stanchion.reconciliation.identity import (
    AfterRejection,
    Identity,
    check_identity,
    judge_rejection,
    read_framework_id,
)
from stanchion.reconciliation.pursuit import Pursuit, Stray, judge_stray, pursuit_of
from stanchion.reconciliation.tasks import Fate, Phase, Task, new_task, observe
from stanchion.scaling.jetstream import JetStreamNode, jetstream_backlog
from stanchion.scaling.readings import Backlog, Reading, Unknown
from stanchion.scaling.replicas import Memory, Verdict, bounded_replicas, decide_replicas
from stanchion.scaling.stan import StanChannel, StanMember, StanServer, stan_backlog, stan_distrust
from stanchion.scheduler.effects import Decision
from stanchion.scheduler.records import decode_records
from stanchion.scheduler.state import Files, State
from stanchion.scheduler.step import start, step
from stanchion.scheduler.tasking import launch_operations, task_info
from stanchion.validation.services import problems
from stanchion.values.autoscaling import (
    Autoscaling,
    Fallback,
    FallbackBehavior,
    JetStreamQueue,
    Pace,
    RateLimit,
    RateUnit,
    Select,
    StanQueue,
    TlsFiles,
    Trigger,
)
from stanchion.values.calls import Framework, Launch
from stanchion.values.needs import Constraint, Needs, Operator, Port, Strategy, Volume
from stanchion.values.offers import Offer, Pool, Site, Window, pool_offers
from stanchion.values.process import Check, Container, Engine, Fetch, Mount, Network, Probe, Process
from stanchion.values.reports import Status, TaskState
from stanchion.values.resources import (
    DiskSource,
    DiskType,
    Persistence,
    Reservation,
    Resource,
    milli,
)
from stanchion.values.services import Backoff, Rollout, Service
from stanchion.volumes.claims import Claim, ClaimedVolume, witness
from stanchion.volumes.matching import Match, VolumeElsewhere, VolumeNotOffered, match_volumes
from stanchion.volumes.release import Order, release

__all__ = [
    "NO_PEERS",
    "AfterRejection",
    "Autoscaling",
    "Backlog",
    "Backoff",
    "Candidate",
    "Check",
    "Claim",
    "ClaimedVolume",
    "Constraint",
    "Container",
    "Decision",
    "Demand",
    "DiskSource",
    "DiskType",
    "Engine",
    "Fallback",
    "FallbackBehavior",
    "Fate",
    "Fetch",
    "Files",
    "Framework",
    "Identity",
    "JetStreamNode",
    "JetStreamQueue",
    "Launch",
    "Match",
    "Memory",
    "Mount",
    "Needs",
    "Network",
    "Offer",
    "Operator",
    "Order",
    "Pace",
    "Peers",
    "Persistence",
    "Phase",
    "Placed",
    "Plan",
    "Pool",
    "Port",
    "Probe",
    "Process",
    "Pursuit",
    "RateLimit",
    "RateUnit",
    "Reading",
    "Reason",
    "Reservation",
    "Resource",
    "Rollout",
    "Rule",
    "Score",
    "Select",
    "Service",
    "Site",
    "Slices",
    "StanChannel",
    "StanMember",
    "StanQueue",
    "StanServer",
    "State",
    "Status",
    "Strategy",
    "Stray",
    "Task",
    "TaskState",
    "TlsFiles",
    "Trigger",
    "Unknown",
    "Unplaced",
    "Verdict",
    "Volume",
    "VolumeElsewhere",
    "VolumeNotOffered",
    "Window",
    "bounded_replicas",
    "check_identity",
    "decide_replicas",
    "decode_records",
    "evaluate",
    "jetstream_backlog",
    "judge_rejection",
    "judge_stray",
    "launch_operations",
    "match_volumes",
    "milli",
    "new_task",
    "observe",
    "place",
    "pool_offers",
    "problems",
    "pursuit_of",
    "read_framework_id",
    "release",
    "stan_backlog",
    "stan_distrust",
    "start",
    "step",
    "take_slices",
    "task_info",
    "witness",
]
