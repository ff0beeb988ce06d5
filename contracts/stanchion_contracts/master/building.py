"""Clusters to start from."""

from collections.abc import Iterable

from stanchion.values.offers import Site
from stanchion.values.resources import Resource, Resources, milli
from stanchion_contracts.master.agents import add_agent
from stanchion_contracts.master.state import Cluster


def agent_resources(ports: tuple[int, int] = (31000, 31099), **scalars: float) -> Resources:
    """Unreserved resources: 4 cpus, 4096 mem and 10000 disk, unless given otherwise."""
    amounts = {"cpus": 4, "mem": 4096, "disk": 10_000} | scalars
    return (
        *(Resource(n, milli(amount)) for n, amount in amounts.items()),
        Resource("ports", (ports,)),
    )


def cluster(agents: int | Iterable[tuple[Site, Resources]] = 1, name: str = "fake") -> Cluster:
    """A cluster with no frameworks. A count gives agents `a1` on `host1`, `a2` on `host2`..."""
    if isinstance(agents, int):
        agents = [(Site(f"a{n}", f"host{n}"), agent_resources()) for n in range(1, agents + 1)]
    state = Cluster(name)
    for site, resources in agents:
        state = add_agent(state, site, resources).state
    return state
