"""What a transition returns, and the scratch pad on which it is worked out."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from msgspec.structs import replace

from stanchion.values.base import Value
from stanchion.values.reports import Report
from stanchion.values.resources import Resource
from stanchion_contracts.master.messages import Event, InverseRescinded, OperationStatus
from stanchion_contracts.master.state import Agent, Cluster, Filter, Framework, Ref, Task


class Staged(Value):
    """A task has reached its agent, and awaits `start_task`."""

    ref: Ref


class Signalled(Value):
    """A task is to be stopped. Unless its agent went down with it, it awaits `end_task`."""

    ref: Ref
    grace_s: float


class Forwarded(Value):
    """An update has left its agent, and awaits an acknowledgement or `resend_update`."""

    ref: Ref


class Filtered(Value):
    """A filter awaits `expire_filters`."""

    agent: str
    filter: Filter


class Abandoned(Value):
    """A framework has lost its subscription, and awaits a new one or `time_out_framework`."""

    framework: str


class Converted(Value):
    """An agent's reservations or volumes have changed."""

    agent: str
    destroyed: tuple[Resource, ...]


AgentCue = Staged | Signalled | Converted
Cue = AgentCue | Forwarded | Filtered | Abandoned


class Step(Value):
    state: Cluster
    sent: tuple[tuple[str, Event], ...] = ()
    """Events in order, each after the name of its stream. `Rejected` and `Disconnected` end one."""
    cues: tuple[Cue, ...] = ()
    """For a driver with timers and processes. They say nothing that the state does not."""
    refused: bool = False
    """The call came over a stream that is not current, and changed nothing."""

    def reports(self, stream: str) -> tuple[Report, ...]:
        """What the core would hear on one stream."""
        return tuple(
            event
            for name, event in self.sent
            if name == stream and not isinstance(event, OperationStatus | InverseRescinded)
        )


class Draft:
    """The next state while a transition builds it."""

    __slots__ = ("agents", "base", "cues", "frameworks", "refused", "sent")

    def __init__(self, state: Cluster) -> None:
        self.base = state
        self.agents = state.agents
        self.frameworks = state.frameworks
        self.sent: list[tuple[str, Event]] = []
        self.cues: list[Cue] = []
        self.refused = False

    def task(self, ref: Ref) -> Task | None:
        agent = self.agents.get(ref.agent)
        return agent.tasks.get(ref) if agent else None

    def edit_agent(self, agent_id: str, **changes: object) -> Agent:
        agent = replace(self.agents[agent_id], **changes)
        self.agents = self.agents.set(agent_id, agent)
        return agent

    def edit_framework(self, framework_id: str, **changes: object) -> None:
        self.put_framework(replace(self.frameworks[framework_id], **changes))

    def put_framework(self, framework: Framework) -> None:
        self.frameworks = self.frameworks.set(framework.id, framework)

    def put_task(self, ref: Ref, task: Task) -> None:
        self.edit_agent(ref.agent, tasks=self.agents[ref.agent].tasks.set(ref, task))

    def send(self, framework_id: str, event: Event) -> None:
        """An event for a framework that is not subscribed is lost."""
        framework = self.frameworks.get(framework_id)
        if framework and framework.stream is not None:
            self.sent.append((framework.stream, event))

    def finish(self) -> Step:
        state = self.base
        if self.agents is not state.agents or self.frameworks is not state.frameworks:
            state = replace(state, agents=self.agents, frameworks=self.frameworks)
        return Step(state, tuple(self.sent), tuple(self.cues), self.refused)


P = ParamSpec("P")


def transition(
    edit: Callable[Concatenate[Draft, P], None],
) -> Callable[Concatenate[Cluster, P], Step]:
    """Make a pure function of a state from an edit of a draft.

    A transition that does not apply to a state returns that very state, and sends nothing.
    """

    @wraps(edit)
    def apply(state: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> Step:
        draft = Draft(state)
        edit(draft, *args, **kwargs)
        return draft.finish()

    return apply
