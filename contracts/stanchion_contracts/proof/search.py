"""A breadth-first search of every world that a scene can reach within its bounds.

Worlds are compared whole, never by a fingerprint. Each is also followed along its fault-free
continuation until it rests, and since those continuations merge, that costs little.
"""

from collections import deque
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from stanchion.scheduler.events import Command
from stanchion.values.base import Value
from stanchion_contracts.proof import choices, environment
from stanchion_contracts.proof.bounds import Bounds
from stanchion_contracts.proof.faults import AT_SCHEDULER, Fault, faults, order
from stanchion_contracts.proof.invariants import Violation, unsettled
from stanchion_contracts.proof.play import Move, Play, move
from stanchion_contracts.proof.words import Trace, narrate
from stanchion_contracts.proof.world import World

SETTLE_S = 1800.0
SETTLE_MOVES = 2000
"""Once faults stop, a world must come to rest within both of these."""
LULLS_S = (61.0, 86_400.0)
"""A world at rest must come to rest again after each of these, in which any timer may run out."""
PROGRESS_EVERY = 2000


class Scene(Value):
    name: str
    world: World
    faults: tuple[Fault, ...] = tuple(Fault)
    orders: tuple[Command, ...] = ()
    """Those that name volumes are given the ones that the store has at the time."""
    settled: bool = False
    """Begin where the world has first come to rest."""
    deeper: tuple[Bounds, ...] = ()
    """What a deep search can afford here, beyond what it does in every scene."""


class Report(Value):
    states: int
    transitions: int
    failure: Trace | None = None
    """With none, the search was complete."""


_FREE, _FAULT, _ORDER, _SWAP = Bounds(0, 0, 0), Bounds(1, 0, 0), Bounds(0, 1, 0), Bounds(0, 0, 1)
_Trail = tuple["_Trail", Move] | None


class _Node:
    __slots__ = ("budgets", "followed", "move", "next", "world", "writes")

    def __init__(self, world: World) -> None:
        self.world = world
        self.budgets: tuple[Bounds, ...] = ()
        self.followed = False
        self.move: Move | None = None
        """What happens next if nothing goes wrong. None at rest."""
        self.next: _Node | Violation | None = None
        self.writes = 0


class _Found(Exception):
    def __init__(self, violation: Violation, moves: list[Move]) -> None:
        self.violation, self.moves = violation, moves


def search(scene: Scene, *bounds: Bounds, progress: Callable[[int], None] | None = None) -> Report:
    """Take every path that is within any of the bounds. `progress` is told of new states."""
    run, start = _Search(scene), scene.world
    try:
        if scene.settled:
            start = _come_to_rest(start, [])
        run.explore(start, bounds, progress)
    except _Found as found:
        failure = Trace(tuple(narrate(start, found.moves)), found.violation)
        return Report(run.states, run.transitions, failure)
    return Report(run.states, run.transitions)


def next_move(world: World) -> Move | None:
    """The fault-free continuation. The clock moves only when nothing else can."""
    due = next(choices.due(world), None)
    return due or (choices.waiting(world) if unsettled(world) else None)


def settle(world: World) -> Trace | None:
    """Let faults stop, and check that the world comes to rest and stays there."""
    moves: list[Move] = []
    try:
        _stay_at_rest(_come_to_rest(world, moves), moves)
    except _Found as found:
        return Trace(tuple(narrate(world, found.moves)), found.violation)
    return None


def _come_to_rest(world: World, moves: list[Move]) -> World:
    began, count = world.now, 0
    while following := next_move(world):
        moves.append(following)
        play, count = following.play(world), count + 1
        if violation := play.violation or _overdue(play.world, began, count):
            raise _Found(violation, moves)
        world = play.world
    return world


def _stay_at_rest(world: World, moves: list[Move]) -> None:
    for seconds in LULLS_S:
        moves.append(lull := move(environment.wait, seconds))
        world = _come_to_rest(lull.play(world).world, moves)


def _overdue(world: World, began: float, moves: int) -> Violation | None:
    if world.now - began <= SETTLE_S and moves <= SETTLE_MOVES:
        return None
    busy = moves > SETTLE_MOVES
    detail = f"it is still busy after {SETTLE_MOVES} moves" if busy else unsettled(world)
    return Violation(11, "it_converges", detail) if detail else None


class _Search:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.nodes: dict[World, _Node] = {}
        self.queue: deque[tuple[_Node, Bounds, _Trail]] = deque()
        self.states = self.transitions = 0

    def explore(
        self, start: World, bounds: tuple[Bounds, ...], progress: Callable[[int], None] | None
    ) -> None:
        for each in bounds:
            self._reach(self._node(start), each, None)
        told = 0
        while self.queue:
            self._expand(*self.queue.popleft())
            if progress and (self.states >= told + PROGRESS_EVERY or not self.queue):
                progress(self.states - told)
                told = self.states

    def _expand(self, node: _Node, budget: Bounds, trail: _Trail) -> None:
        self._follow(node, trail)
        if node.move and node.next:
            self._go(node, node.move, node.next, node.writes, budget, trail)
        for each, cost in self._departures(node, budget):
            play = each.play(node.world)
            self._go(node, each, self._outcome(play), play.writes, budget.less(cost), trail)

    def _go(
        self,
        node: _Node,
        each: Move,
        outcome: _Node | Violation,
        writes: int,
        left: Bounds,
        trail: _Trail,
    ) -> None:
        self.transitions += 1
        if isinstance(outcome, Violation):
            raise _Found(outcome, _moves((trail, each)))
        self._reach(outcome, left, (trail, each))
        for landed in range(1, writes) if left.faults and Fault.CRASH in self.scene.faults else ():
            torn = replace(each, crash_after=landed)
            outcome = self._outcome(torn.play(node.world))
            self._go(node, torn, outcome, 0, left.less(_FAULT), trail)

    def _departures(self, node: _Node, budget: Bounds) -> Iterator[tuple[Move, Bounds]]:
        """Every move but the fault-free one, with its cost."""
        world = node.world
        quiet = node.move is None or node.move.action is environment.wait
        if quiet or budget.swaps:
            for each in (*choices.due(world), *choices.possible(world)):
                if each != node.move:
                    yield each, _FREE if quiet else _SWAP
        for command in self.scene.orders if budget.orders else ():
            if given := order(world, command):
                yield given, _ORDER
        hearing = choices.about_to_hear(world)
        for fault in self.scene.faults if budget.faults or budget.orders else ():
            cost = _ORDER if fault is Fault.QUEUE else _FAULT
            if budget.covers(cost) and (fault in AT_SCHEDULER or not hearing):
                yield from ((each, cost) for each in faults(world, fault))

    def _reach(self, node: _Node, budget: Bounds, trail: _Trail) -> None:
        """A world is explored again only if it is reached with more left to spend."""
        for earlier in node.budgets:
            if earlier.covers(budget):
                return
        self.states += not node.budgets
        node.budgets += (budget,)
        self.queue.append((node, budget, trail))

    def _follow(self, node: _Node, trail: _Trail) -> None:
        """Check that the world converges. A violation on the way is left for the search to reach,
        which it does by a shortest path."""
        began, path = node.world.now, dict[_Node, None]()
        moves: list[Move] = []
        try:
            while not node.followed:
                node.followed, node.move, path[node] = True, next_move(node.world), None
                if node.move is None:
                    return _stay_at_rest(node.world, moves)
                moves.append(node.move)
                play = node.move.play(node.world)
                node.next, node.writes = self._outcome(play), play.writes
                if isinstance(node.next, Violation):
                    return None
                node = node.next
                count = SETTLE_MOVES + 1 if node in path else len(moves)
                if violation := _overdue(node.world, began, count):
                    raise _Found(violation, moves)
        except _Found as found:
            stop = move(Play.tell, "from here on, nothing goes wrong")
            raise _Found(found.violation, [*_moves(trail), stop, *found.moves]) from None
        return None

    def _outcome(self, play: Play) -> _Node | Violation:
        return play.violation or self._node(play.world)

    def _node(self, world: World) -> _Node:
        node = self.nodes.get(world)
        if node is None:
            node = self.nodes[world] = _Node(world)
        return node


def _moves(trail: _Trail) -> list[Move]:
    moves = []
    while trail:
        trail, last = trail
        moves.append(last)
    return moves[::-1]
