"""Stanchion's offer rule in your own pymesos scheduler: python own_scheduler.py HOST:PORT"""

import getpass
import sys
from collections import defaultdict
from uuid import uuid4

from pymesos import MesosSchedulerDriver, Scheduler

from stanchion import Demand, Needs, Process, Service, TaskState, place, pool_offers
from stanchion_adapters.mesos.codec import decode_offers, decode_status, encode_launch

JOB = Service("hello", Needs.of(cpus=0.1, mem=32, ports=1), Process(shell="echo $HOST:$PORT"))


class Batch(Scheduler):
    def __init__(self, count):
        self.unlaunched = self.unfinished = count

    def resourceOffers(self, driver, offers):
        pools = pool_offers(decode_offers(offers))
        plan = place([Demand(JOB, self.unlaunched)], pools)
        self.unlaunched -= len(plan.placed)
        operations = defaultdict(list)
        for placed in plan.placed:
            operations[placed.pool] += encode_launch(JOB, placed, uuid4().hex)
        for pool in pools:  # With no operations, pymesos declines.
            driver.acceptOffers([{"value": id} for id in pool.offer_ids], operations[pool])
        for unplaced in plan.unplaced:
            print(unplaced.count, "must wait:", *unplaced.reasons)

    def statusUpdate(self, driver, update):
        status = decode_status(update)
        print(status.task_id, status.state, status.message)
        if status.state not in (TaskState.STAGING, TaskState.STARTING, TaskState.RUNNING):
            self.unfinished -= 1
        if not self.unfinished:
            driver.stop()  # This tears the framework down, as befits a finished batch.


framework = {"name": "own-scheduler", "user": getpass.getuser()}
MesosSchedulerDriver(Batch(3), framework, sys.argv[1]).run()
