"""Three schedulers on a ZooKeeper ensemble, kept busy while real faults strike."""

import random
import signal
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from statistics import median
from threading import Event

import httpx

from stanchion_contracts.master import end_task
from stanchion_contracts.master.server import FakeMasterServer
from tests.e2e.witness import Witness, instance_of
from tests.support.proxy import Proxy
from tests.support.scheduler import Scheduler, eventually
from tests.support.zookeeper import ZooKeeper

SESSION_TIMEOUT_S = 2
COUNT_MIN = 3
SERVICES = """
[services.web]
cmd = "serve"
instances = 6
ports = ["http"]
health = { http = "/" }
backoff = { initial = "50ms", max = "200ms" }

[services.db]
cmd = "store"
instances = 3
volumes = [{ path = "data", size = 100 }]
update = { ordered_start = false }
backoff = { initial = "50ms", max = "200ms" }
"""


class Soak:
    """The seed fixes the faults and their order. Where each lands is up to the machine."""

    def __init__(self, folder, seed):
        self.witness = Witness()
        self.faults = Counter()
        self.takeovers = defaultdict(list)
        self.orders = self.task_failures = 0
        self._folder, self._seed, self._random = folder, seed, random.Random(seed)
        self._awake = []

    def __enter__(self):
        (self._folder / "services.toml").write_text(SERVICES)
        with ExitStack() as self._stack:
            enter = self._stack.enter_context
            self._ensemble = enter(ZooKeeper(self._folder, size=3))
            self._proxies = [enter(Proxy(node.port)) for node in self._ensemble.nodes]
            self.master = enter(FakeMasterServer(8, heartbeat_s=0.3, runner=self.witness))
            hosts = ",".join(proxy.address for proxy in self._proxies)
            self._store = self._ensemble.url(hosts=hosts, session_timeout=SESSION_TIMEOUT_S)
            for _ in range(3):
                self._start_scheduler()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, count):
        """Each kind of fault strikes once before any strikes again."""
        kinds = [
            self.kill_the_leader,
            self.stop_the_leader,
            self.pause_the_leader,
            self.lose_a_zookeeper_node,
            self.lose_the_quorum,
            self.cut_a_commit,
            self.silence_the_stream,
        ]
        with self._busy():
            for number in range(count):
                if number % len(kinds) == 0:
                    self._random.shuffle(kinds)
                self._await_progress()
                time.sleep(self._random.uniform(0, 0.3))
                fault = kinds[number % len(kinds)]
                fault()
                self.faults[fault.__name__] += 1
                assert not self.witness.violations, f"after fault {number}, {fault.__name__}"
            self._await_progress()
        self._converge()

    def report(self):
        lines = [
            f"seed {self._seed}: {self.faults.total()} faults {dict(self.faults)}",
            f"{self.orders} orders, {self.task_failures} task failures, "
            f"{len(self.witness.launched)} launches, {self.witness.kills} kills",
        ]
        for cause, times in sorted(self.takeovers.items()):
            lines.append(
                f"from {cause} to a standby's subscription: median {median(times):.2f} s, "
                f"longest {max(times):.2f} s (session timeout {SESSION_TIMEOUT_S} s)"
            )
        return "\n".join(lines)

    def kill_the_leader(self):
        self._replace(self._depose(signal.SIGKILL), -signal.SIGKILL)

    def stop_the_leader(self):
        self._replace(self._depose(signal.SIGTERM), 0)

    def pause_the_leader(self):
        """It wakes up believing that it still leads."""
        leader = self._depose(signal.SIGSTOP)
        time.sleep(self._random.uniform(0, 0.5))
        leader.signal(signal.SIGCONT)
        self._awake = [*self._awake, leader]

    def lose_a_zookeeper_node(self):
        self._random.choice(self._ensemble.nodes).kill()
        self._await_progress()
        self._ensemble.start()

    def lose_the_quorum(self):
        for node in self._random.sample(self._ensemble.nodes, self._random.choice((2, 2, 3))):
            node.kill()
        time.sleep(self._random.uniform(0, 1.5 * SESSION_TIMEOUT_S))
        self._ensemble.start()

    def cut_a_commit(self):
        """Either ZooKeeper gets half of it, or it gets all and its answer is lost."""
        share = self._random.choice((0.5, 1))
        cuts = [proxy.cut_during(b'"task"', share) for proxy in self._proxies]
        eventually(lambda: any(cut.is_set() for cut in cuts), "a commit to cut")
        for proxy in self._proxies:
            proxy.cut_during(None, share)

    def silence_the_stream(self):
        stream = eventually(self._stream, "a subscription")
        self.master.silence_streams()
        self._await_another(stream)

    def _depose(self, number):
        leader, stream = self._leader(), self._stream()
        self._awake = [each for each in self._awake if each is not leader]
        began = time.monotonic()
        leader.signal(number)
        self._await_another(stream)
        self.takeovers[number.name].append(time.monotonic() - began)
        return leader

    def _replace(self, scheduler, exit_status):
        assert scheduler.wait() == exit_status, scheduler.log
        assert "Traceback" not in scheduler.log, scheduler.log
        self._start_scheduler()

    def _start_scheduler(self):
        options = "--master", self.master.url, "--store", self._store
        scheduler = self._stack.enter_context(Scheduler(self._folder, "services.toml", *options))
        scheduler.logged("standing by|leading")
        self._awake = [*self._awake, scheduler]

    def _leader(self):
        def subscribed():
            for each in self._awake:
                assert each.running, each.log
            ready = [e for e in self._awake if e.request("GET", "/readyz").is_success]
            return len(ready) == 1 and ready[0]

        return eventually(subscribed, "one subscribed leader")

    def _stream(self):
        return next((each.stream for each in self.master.state.frameworks.values()), None)

    def _await_another(self, stream):
        eventually(lambda: self._stream() not in (None, stream), "a new subscription")

    def _await_progress(self):
        orders, launches = self.orders, len(self.witness.launched)
        eventually(lambda: self.orders > orders, "an order to be taken")
        eventually(lambda: len(self.witness.launched) > launches, "a launch")
        self._leader()

    @contextmanager
    def _busy(self):
        done = Event()

        def repeat(chore, dice):
            while not done.wait(dice.uniform(0, 0.2)):
                chore(dice)

        with ThreadPoolExecutor() as threads:
            jobs = [
                threads.submit(repeat, chore, random.Random(f"{self._seed}{chore.__name__}"))
                for chore in (self._rescale, self._fail_a_task)
            ]
            try:
                yield
            finally:
                done.set()
        for job in jobs:
            job.result()

    def _rescale(self, dice):
        # The ceiling rises, so that volumes are still being made late in a long run.
        ceiling = min(100, 8 + self.faults.total() // 3)
        self._scale(dice.choice(("web", "db")), dice.randint(COUNT_MIN, ceiling))

    def _scale(self, service, count):
        self.witness.may_scale(lambda: self.master.state, service, count)
        for scheduler in self._awake:
            with suppress(httpx.TransportError):
                order = {"service": service, "count": count}
                if scheduler.request("POST", "/v1/scale", json=order).is_success:
                    self.witness.scaled(service, count)
                    self.orders += 1
                    return True
        return False

    def _fail_a_task(self, dice):
        """Each service's first instance never fails, and so must keep its task throughout."""
        if frail := [ref for ref, _ in self.master.state.alive() if instance_of(ref.id)[1]]:
            self.master.apply(end_task, dice.choice(frail))
            self.task_failures += 1

    def _converge(self):
        """Every instance that has ever had a volume is wanted again, and must run on it."""
        counts = {"web": 6, "db": 1 + max(i for name, i in self.witness.volumes if name == "db")}
        for service, count in counts.items():
            eventually(lambda s=service, n=count: self._scale(s, n), "the last order")
        wanted = sorted((name, index) for name, count in counts.items() for index in range(count))

        def agreed():
            alive = sorted(ref.id for ref, _ in self.master.state.alive())
            services = (self._leader().status() or {}).get("services", ())
            known = sorted(t["id"] for s in services for t in s["tasks"] if t["state"] == "ready")
            return sorted(map(instance_of, alive)) == wanted and known == alive

        eventually(agreed, "exactly the wanted tasks")
