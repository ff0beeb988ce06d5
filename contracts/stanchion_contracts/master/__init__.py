"""A pure model of a Mesos cluster. `stanchion_contracts.master.server` puts it behind HTTP.

A `Cluster` is immutable and hashable. Each transition takes one and returns a `Step`: the next
state, and what was sent to which stream. There is no clock, so whatever takes time or may go
either way is a transition of its own, for a test, a search or a timer to choose.
"""

from stanchion_contracts.master.accepting import fail_next_create
from stanchion_contracts.master.agents import (
    add_agent,
    fail_over,
    mark_agent_gone,
    partition_agent,
    reboot_agent,
    restart_agent,
    return_agent,
    silence_agent,
)
from stanchion_contracts.master.building import agent_resources, cluster
from stanchion_contracts.master.frameworks import (
    call,
    disconnect,
    subscribe,
    tear_down,
    time_out_framework,
)
from stanchion_contracts.master.offers import (
    allocate,
    expire_filters,
    rescind_offer,
    schedule_maintenance,
)
from stanchion_contracts.master.state import Agent, Cluster, Life, Link, Ref, Task
from stanchion_contracts.master.steps import Step
from stanchion_contracts.master.tasks import (
    end_task,
    kill_unhealthy,
    report_health,
    report_readiness,
    resend_update,
    start_task,
)
from stanchion_contracts.master.views import next_for_task, settle, survey

__all__ = [
    "Agent",
    "Cluster",
    "Life",
    "Link",
    "Ref",
    "Step",
    "Task",
    "add_agent",
    "agent_resources",
    "allocate",
    "call",
    "cluster",
    "disconnect",
    "end_task",
    "expire_filters",
    "fail_next_create",
    "fail_over",
    "kill_unhealthy",
    "mark_agent_gone",
    "next_for_task",
    "partition_agent",
    "reboot_agent",
    "report_health",
    "report_readiness",
    "rescind_offer",
    "resend_update",
    "restart_agent",
    "return_agent",
    "schedule_maintenance",
    "settle",
    "silence_agent",
    "start_task",
    "subscribe",
    "survey",
    "tear_down",
    "time_out_framework",
]
