"""Long random runs in virtual time, on clusters that the search cannot reach.

The seed decides the cluster, the services, which faults occur and how often. Nothing else does.
"""

from random import Random

from msgspec.structs import replace

from stanchion.scheduler.events import (
    Apply,
    Command,
    DestroyVolumes,
    Remove,
    Replace,
    Restart,
    Scale,
    Uninstall,
)
from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Operator, Strategy
from stanchion.values.services import Rollout, Service
from stanchion_contracts.proof import choices, environment, scenes
from stanchion_contracts.proof.faults import Fault, faults, order
from stanchion_contracts.proof.invariants import Violation, unsettled
from stanchion_contracts.proof.play import Move, Play, Story, move
from stanchion_contracts.proof.search import LULLS_S, SETTLE_MOVES, SETTLE_S
from stanchion_contracts.proof.words import Trace, retell
from stanchion_contracts.proof.world import World

EVENTS = 1000
"""A run meets faults for this many events, and for more on a large cluster."""

# These undo or halt so much that, at the usual rate, little else would get a chance to go wrong.
_RARE = frozenset({Fault.STORE, Fault.TIMEOUT, Fault.TEARDOWN, Fault.GONE, Fault.MAINTENANCE})


class Run(Value):
    seed: int
    agents: int
    events: int
    """Steps of the core."""
    faults: int
    seconds: float
    """Of virtual time."""
    trace: Trace | None
    """Every move, if there was a violation or it was asked for."""


def simulate(seed: int, *, agents: int | None = None, trace: bool = False) -> Run:
    simulation = _Simulation(Random(seed), agents)
    try:
        simulation.run()
        violation = None
    except _Broken as broken:
        violation = broken.violation
    told = Trace(tuple(map(retell, simulation.stories)), violation) if trace or violation else None
    counts = simulation.agents, simulation.events, simulation.faults
    return Run(seed, *counts, simulation.world.now, told)


class _Broken(Exception):
    def __init__(self, violation: Violation) -> None:
        self.violation = violation


class _Simulation:
    def __init__(self, random: Random, agents: int | None) -> None:
        self.random = random
        most = random.choices((5, 15, 60, 400), (55, 35, 8, 2))[0]
        self.agents = agents or random.randint(most // 3 + 1, most)
        self.world = _world(random, self.agents)
        self.services = self.world.files
        self.weights = [
            random.choice((0, random.random())) * (0.1 if fault in _RARE else 1) + 1e-9
            for fault in Fault
        ]
        calm = max(1.0, self.agents / 20)
        self.fault_rate = random.uniform(0.002, 0.06) / calm
        self.order_rate = random.uniform(0.001, 0.02) / calm
        self.tear_rate = random.choice((0, 0.05))
        self.batch_rate = random.choice((0, 0.5, 1))
        """How readily the loop takes another event before it sends its calls."""
        self.return_rate = random.uniform(0.02, 0.5)
        self.backlog: list[Move] = []
        self.stories: list[Story] = []
        self.events = self.faults = 0

    def run(self) -> None:
        while self.events < EVENTS + 15 * self.agents:
            self._play(self._mishap() or self._ordinary() or self._idle(), may_crash=True)
        if self.random.random() < 0.1:
            self._settle()
            if uninstall := order(self.world, Uninstall(force=self.random.random() < 0.3)):
                self._play(uninstall, may_crash=True)
        self._play(move(Play.tell, "from here on, nothing goes wrong"))
        self._settle()
        for seconds in LULLS_S:
            self._play(move(environment.wait, seconds))
            self._settle()

    def _settle(self) -> None:
        began = self.world.now
        for _ in range(SETTLE_MOVES * self.agents):
            following = self._ordinary()
            if following is None:
                problem = unsettled(self.world)
                if problem is None:
                    return
                if self.world.now - began > SETTLE_S:
                    raise _Broken(Violation(11, "it_converges", problem))
            self._play(following or choices.waiting(self.world))
        raise _Broken(Violation(11, "it_converges", "it stays busy"))

    def _play(self, chosen: Move, *, may_crash: bool = False) -> None:
        play = chosen.play(self.world)
        if may_crash and play.writes > 1 and self.random.random() < self.tear_rate:
            self.faults += 1
            torn = replace(chosen, crash_after=self.random.randrange(1, play.writes))
            play = torn.play(self.world)
        self.world, self.events = play.world, self.events + play.events
        if play.story:
            self.stories.append(play.story)
        if play.violation:
            raise _Broken(play.violation)

    def _mishap(self) -> Move | None:
        random, draw = self.random, self.random.random()
        if draw < self.fault_rate:
            (fault,) = random.choices(tuple(Fault), self.weights)
            if moves := list(faults(self.world, fault)):
                self.faults += 1
                return random.choice(moves)
        elif draw < self.fault_rate + self.order_rate:
            return order(self.world, self._command())
        return None

    def _ordinary(self) -> Move | None:
        """Looking over a large cluster takes long, so it is done rarely while others are busy."""
        random, world = self.random, self.world
        own = list(choices.by_schedulers(world))
        if world.leader and world.leader.outbox and random.random() < self.batch_rate:
            own = list(choices.inputs(world)) or own
        if own and random.random() < 0.8:
            return random.choice(own)
        if not (own or self.backlog) or random.random() * self.agents < 2:
            self.backlog = list(choices.by_agents(world))
            random.shuffle(self.backlog)
            moves = list(choices.by_master(world))
            if moves and (not self.backlog or random.random() < 0.7):
                return random.choice((moves[0], random.choice(moves)))
        if self.backlog:
            return self.backlog.pop()
        return random.choice(own) if own else None

    def _idle(self) -> Move:
        moves = list(choices.possible(self.world))
        if moves and self.random.random() < self.return_rate:
            return self.random.choice(moves)
        return choices.waiting(self.world)

    def _command(self) -> Command:
        random = self.random
        service = random.choice(self.services)
        name, index = service.name, random.randrange(service.instances)
        if record := self.world.service(name):
            service = replace(service, needs=record.definition.needs)
        commands: dict[Command, int] = {
            Apply((scenes.revised(service, str(random.randrange(3))),)): 5,
            Apply((service,)): 2,
            Apply((scenes.spoilt(service),)): 1,
            Apply((scenes.grown(service),)): 1,
            Scale(name, random.randint(0, 2 * service.instances)): 4,
            Restart(name): 1,
            Restart(name, index): 2,
            Replace(name, index): 2,
            DestroyVolumes(()): 2,
            Remove(name): 1,
        }
        return random.choices(list(commands), list(commands.values()))[0]


def _world(random: Random, agents: int) -> World:
    kinds = scenes.WEB, scenes.API, scenes.DB, scenes.DB, scenes.SINGLE, scenes.WORKER
    count = random.randint(1, 3 + agents // 20)
    services = [_service(random, random.choice(kinds), n, agents) for n in range(count)]
    extra = random.choice(((), scenes.NEIGHBOURS, scenes.STATIC))
    return scenes.world(*services, agents=agents, cpus=random.choice((2, 4, 8)), extra=extra)


def _service(random: Random, kind: Service, number: int, agents: int) -> Service:
    per_rack = Constraint("rack", Operator.MAX_PER, str(random.randint(1, agents)))
    one_rack = Constraint("rack", Operator.IS, "r1")
    service = replace(
        kind,
        name=f"{kind.name}{number}",
        instances=random.randint(1, min(agents, 40 if kind.stateful else 80)),
        constraints=random.choice(((), (), scenes.APART, (per_rack,), (one_rack,))),
        strategy=random.choice(tuple(Strategy)),
        process=replace(
            random.choice((kind.process, scenes.API.process)), kill_grace_s=random.choice((3, 40))
        ),
    )
    if kind.autoscaling:
        return replace(service, autoscaling=replace(kind.autoscaling, max_replicas=agents))
    if kind is scenes.SINGLE:
        return service
    surge = random.choice((0, 0.25, 1))
    floor = random.choice((0, 0.5, 1) if surge else (0, 0.5))
    return replace(service, rollout=Rollout(floor, surge, random.random() < 0.7))
