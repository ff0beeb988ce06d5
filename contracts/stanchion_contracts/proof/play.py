"""A move, and the scratch pad on which it is played."""

from collections.abc import Callable
from traceback import format_exc
from typing import Concatenate, ParamSpec

from msgspec.structs import replace

from stanchion.values.base import Value
from stanchion_contracts.master import Step
from stanchion_contracts.proof import invariants
from stanchion_contracts.proof.happenings import Happening
from stanchion_contracts.proof.invariants import Violation
from stanchion_contracts.proof.world import Leader, World

P = ParamSpec("P")

Story = list[tuple[object, ...]]
"""Templates, each with its values, which are put into words only for a trace."""


class Play:
    """What one move made of a world."""

    __slots__ = ("crash_after", "events", "story", "violation", "world", "writes")

    def __init__(self, world: World, crash_after: int | None = None) -> None:
        self.world = world
        self.crash_after = crash_after
        """The scheduler dies once this many of the move's writes have landed."""
        self.writes = 0
        self.story: Story = []
        self.events = 0
        """How many steps the core took."""
        self.violation: Violation | None = None

    @property
    def leader(self) -> Leader:
        if self.world.leader is None:
            raise ValueError("this move needs a leader")
        return self.world.leader

    def update(self, **fields: object) -> None:
        self.world = replace(self.world, **fields)

    def update_leader(self, **fields: object) -> None:
        self.update(leader=replace(self.leader, **fields))

    def tell(self, template: str, *values: object) -> None:
        self.story.append((template, *values))

    def judge(self, happening: Happening) -> None:
        self.violation = self.violation or invariants.check(happening)

    def take(self, step: Step) -> None:
        """Only the leader listens: what is sent to any other stream is lost."""
        leader = self.world.leader
        if leader and leader.stream and step.sent and (reports := step.reports(leader.stream)):
            leader = replace(leader, inbox=leader.inbox + reports)
        elif step.state is self.world.cluster:
            return
        self.update(cluster=step.state, leader=leader)


class Move(Value):
    action: Callable[..., None]
    arguments: tuple[object, ...] = ()
    crash_after: int | None = None

    def play(self, world: World) -> Play:
        play = Play(world, self.crash_after)
        try:
            self.action(play, *self.arguments)
        except Exception:
            play.violation = Violation("the core", "nothing_raises", format_exc(-3))
        return play


def move(action: Callable[Concatenate[Play, P], None], *args: P.args, **_: P.kwargs) -> Move:
    return Move(action, args)
