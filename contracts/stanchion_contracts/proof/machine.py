"""A Hypothesis state machine over the same moves, which shrinks what it finds.

Only this module of the package needs Hypothesis.
"""

from collections.abc import Sequence

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from msgspec.structs import replace

from stanchion_contracts.proof import choices
from stanchion_contracts.proof.faults import Fault, faults, order
from stanchion_contracts.proof.play import Move
from stanchion_contracts.proof.scenes import SCENES
from stanchion_contracts.proof.search import Scene, next_move, settle
from stanchion_contracts.proof.words import Trace, retell

_PICKS = st.integers(0, 15)


class SchedulerMachine(RuleBasedStateMachine):
    """Any number of faults and orders, in one of the `scenes`. A subclass may give its own."""

    scenes: Sequence[Scene] = SCENES

    def __init__(self) -> None:
        super().__init__()
        self.scene = self.scenes[0]
        self.world = self.scene.world
        self.lines: list[str] = []

    @initialize(pick=_PICKS)
    def begin(self, pick: int) -> None:
        self.scene = self.scenes[pick % len(self.scenes)]
        self.world = self.scene.world

    @rule(moves=st.integers(1, 40))
    def carry_on(self, moves: int) -> None:
        for _ in range(moves):
            self._play(next_move(self.world))

    @rule(pick=_PICKS)
    def go_out_of_turn(self, pick: int) -> None:
        self._pick([*choices.due(self.world), *choices.possible(self.world)], pick)

    @rule(fault=st.sampled_from(Fault), pick=_PICKS)
    def go_wrong(self, fault: Fault, pick: int) -> None:
        if fault in self.scene.faults:
            self._pick(list(faults(self.world, fault)), pick)

    @rule(landed=st.integers(1, 4))
    def crash_among_writes(self, landed: int) -> None:
        if Fault.CRASH in self.scene.faults and (following := next_move(self.world)):
            self._play(replace(following, crash_after=landed))

    @rule(pick=_PICKS)
    def give_an_order(self, pick: int) -> None:
        self._pick([order(self.world, command) for command in self.scene.orders], pick)

    @rule()
    def would_converge(self) -> None:
        if failure := settle(self.world):
            lines = (*self.lines, "from here on, nothing goes wrong", *failure.lines)
            raise AssertionError(f"\n{replace(failure, lines=lines)}")

    def _pick(self, moves: Sequence[Move | None], pick: int) -> None:
        if moves:
            self._play(moves[pick % len(moves)])

    def _play(self, move: Move | None) -> None:
        if move is None:
            return
        play = move.play(self.world)
        self.world = play.world
        self.lines.append(retell(play.story))
        if play.violation:
            raise AssertionError(f"\n{Trace(tuple(self.lines), play.violation)}")
