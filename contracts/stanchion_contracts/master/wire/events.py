"""Scheduler events as JSON."""

import re
import time

from stanchion.values import reports
from stanchion.values.offers import Offer, Site, Window
from stanchion.values.process import Probe
from stanchion.values.reports import Status, TaskState
from stanchion.values.resources import milli
from stanchion_contracts.master.messages import Event, InverseRescinded, OperationStatus
from stanchion_contracts.master.state import Cluster, Framework, Ref, Task
from stanchion_contracts.master.tasks import EXECUTOR, NO_RESULT
from stanchion_contracts.master.wire.resources import (
    Format,
    Json,
    present,
    write_amount,
    write_resource,
)

LOOPBACK = "127.0.0.1"
AGENT_PORT = 5051
VERSION = "1.12.0"
MASTER_CAPABILITIES = ("AGENT_UPDATE", "AGENT_DRAINING", "QUOTA_V2")


def event(kind: str, **payload: object) -> Json:
    return {"type": kind, kind.lower(): payload} if payload else {"type": kind}


def write_event(sent: Event, framework: Framework, state: Cluster) -> Json:
    """Any event but those that open and end a stream."""
    match sent:
        case Status():
            task = state.task(Ref(sent.agent or "", framework.id, sent.task_id))
            return event("UPDATE", status=write_status(sent, task))
        case reports.Offers(offers):
            return event("OFFERS", offers=[write_offer(each, framework) for each in offers])
        case reports.InverseOffers(inverse):
            written = [_inverse_offer(each, framework, state) for each in inverse]
            return event("INVERSE_OFFERS", inverse_offers=written)
        case reports.Rescinded(offer_id):
            return event("RESCIND", offer_id=wrap(offer_id))
        case InverseRescinded(offer_id):
            return event("RESCIND_INVERSE_OFFER", inverse_offer_id=wrap(offer_id))
        case reports.AgentLost(agent):
            return event("FAILURE", agent_id=wrap(agent))
        case OperationStatus():
            status = present(
                operation_id=wrap(sent.operation_id),
                state=sent.state,
                message=sent.message or None,
                uuid=wrap(sent.uuid),
                agent_id=wrap(sent.agent),
            )
            return event("UPDATE_OPERATION_STATUS", status=status)
    raise TypeError(f"{sent} opens or ends a stream")


def write_status(status: Status, task: Task | None) -> Json:
    check = task.info.process.readiness if task else None
    unreachable = status.state is TaskState.UNREACHABLE
    return present(
        task_id=wrap(status.task_id),
        state=status.state.value,
        message=status.message or None,
        source=status.source,
        reason=status.reason,
        agent_id=wrap(status.agent),
        executor_id=wrap(status.task_id) if status.source == EXECUTOR else None,
        timestamp=time.time(),
        uuid=status.uuid,
        healthy=status.healthy,
        check_status=_check(check.probe, status.check) if check else None,
        unreachable_time=nanoseconds(time.time()) if unreachable else None,
    )


def write_offer(offer: Offer, framework: Framework) -> Json:
    capabilities, site = framework.info.capabilities, offer.site
    form = Format.REFINED if "RESERVATION_REFINEMENT" in capabilities else Format.OLD
    role = offer.role if "MULTI_ROLE" in capabilities else None
    return present(
        id=wrap(offer.id),
        framework_id=wrap(framework.id),
        agent_id=wrap(site.agent),
        hostname=site.hostname,
        url=_url(site),
        domain=write_domain(site),
        resources=[write_resource(each, form, role) for each in offer.resources],
        attributes=write_attributes(site),
        unavailability=write_window(offer.maintenance) if offer.maintenance else None,
        allocation_info={"role": role} if role else None,
    )


def write_master(state: Cluster, port: int) -> Json:
    sites = (agent.site for _, agent in sorted(state.agents.items()))
    neighbour = next((site for site in sites if site.region and not site.remote), None)
    return present(
        id=state.name,
        ip=16777343,
        port=port,
        pid=f"master@{LOOPBACK}:{port}",
        hostname=LOOPBACK,
        version=VERSION,
        address={"hostname": LOOPBACK, "ip": LOOPBACK, "port": port},
        domain=write_domain(neighbour) if neighbour else None,
        capabilities=[{"type": each} for each in MASTER_CAPABILITIES],
    )


def write_domain(site: Site) -> Json | None:
    if site.region is None and site.zone is None:
        return None
    names = {"region": {"name": site.region or ""}, "zone": {"name": site.zone or ""}}
    return {"fault_domain": names}


def write_attributes(site: Site) -> list[Json]:
    return [{"name": name, **_guess_type(text)} for name, text in site.attributes]


def write_window(window: Window) -> Json:
    duration = None if window.end is None else nanoseconds(window.end - window.start)
    return present(start=nanoseconds(window.start), duration=duration)


def nanoseconds(seconds: float) -> Json:
    return {"nanoseconds": round(seconds * 1e9)}


def wrap(text: str | None) -> Json | None:
    return None if text is None else {"value": text}


def _inverse_offer(offer: reports.InverseOffer, framework: Framework, state: Cluster) -> Json:
    return {
        "id": wrap(offer.id),
        "framework_id": wrap(framework.id),
        "agent_id": wrap(offer.agent),
        "url": _url(state.agents[offer.agent].site),
        "unavailability": write_window(offer.window),
    }


def _url(site: Site) -> Json:
    address = {"hostname": site.hostname, "ip": LOOPBACK, "port": AGENT_PORT}
    return {"scheme": "http", "address": address, "path": "/slave(1)"}


def _check(probe: Probe, result: int | None) -> Json | None:
    if result is None:
        return None
    outcomes = {
        Probe.COMMAND: {"exit_code": result},
        Probe.HTTP: {"status_code": result},
        Probe.TCP: {"succeeded": result == 0},
    }
    return {"type": probe.name, probe.value: {} if result == NO_RESULT else outcomes[probe]}


def _guess_type(text: str) -> Json:
    """As an agent reads its `--attributes`."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return write_amount(milli(float(text)))
    if re.fullmatch(r"\[\d+-\d+(,\d+-\d+)*\]", text):
        return write_amount(tuple((int(a), int(b)) for a, b in re.findall(r"(\d+)-(\d+)", text)))
    return {"type": "TEXT", "text": {"value": text}}
