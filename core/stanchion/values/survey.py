"""The whole cluster, as the master's operator API shows it."""

from stanchion.values.base import Value
from stanchion.values.offers import Site, Window
from stanchion.values.reports import Status
from stanchion.values.resources import Resources


class SurveyedFramework(Value):
    id: str
    name: str
    roles: tuple[str, ...] = ()
    principal: str | None = None


class SurveyedTask(Value):
    framework_id: str
    status: Status
    """The latest, with its agent."""
    resources: Resources


class SurveyedAgent(Value):
    site: Site
    total: Resources
    """With every reservation and volume, in use or not."""
    free: Resources
    """What no task or executor uses, whether or not it is on offer."""
    maintenance: Window | None = None


class Survey(Value):
    frameworks: tuple[SurveyedFramework, ...] = ()
    """Those not removed."""
    tasks: tuple[SurveyedTask, ...] = ()
    """Those not ended, the unreachable included."""
    agents: tuple[SurveyedAgent, ...] = ()
    """Those registered."""
    returning_agents: int = 0
    """How many have yet to come back after a master failover."""
