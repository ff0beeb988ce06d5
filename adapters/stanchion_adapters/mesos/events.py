"""Mesos events as reports."""

from collections.abc import Iterable
from functools import lru_cache
from typing import cast

from stanchion.values.offers import Offer, Site, Window, attribute_text
from stanchion.values.reports import (
    AgentLost,
    InverseOffer,
    InverseOffers,
    Offers,
    Rejected,
    Report,
    Rescinded,
    Status,
    Subscribed,
    TaskState,
)
from stanchion_adapters.mesos import wire
from stanchion_adapters.mesos.errors import CodecError
from stanchion_adapters.mesos.resources import decode_ranges, decode_resources

_STATES = {state.value: state for state in TaskState}


class EventDecoder:
    """Decodes the events of one subscription, remembering what SUBSCRIBED said of the master."""

    def __init__(self) -> None:
        self.heartbeat_s = 15.0
        self._master_region: str | None = None

    def decode(self, data: object) -> Report | None:
        """One event, as JSON or a dict. None for a heartbeat, or news that has no report."""
        event = wire.parse(data, wire.Event)
        match event.type:
            case "UPDATE" if event.update:
                return status(event.update.status)
            case "OFFERS" if event.offers:
                return Offers(tuple(_offer(o, self._master_region) for o in event.offers.offers))
            case "RESCIND" if event.rescind:
                return Rescinded(event.rescind.offer_id.value)
            case "INVERSE_OFFERS" if event.inverse_offers:
                return _inverse_offers(event.inverse_offers)
            case "RESCIND_INVERSE_OFFER" if event.rescind_inverse_offer:
                return Rescinded(event.rescind_inverse_offer.inverse_offer_id.value)
            case "FAILURE" if event.failure:
                agent, executor = event.failure.agent_id, event.failure.executor_id
                return AgentLost(agent.value) if agent and not executor else None
            case "ERROR" if event.error:
                return Rejected(event.error.message)
            case "SUBSCRIBED" if event.subscribed:
                self.heartbeat_s = event.subscribed.heartbeat_interval_seconds or self.heartbeat_s
                self._master_region = event.subscribed.master_info.region
                return Subscribed(event.subscribed.framework_id.value)
            case kind if kind.lower() in wire.Event.__struct_fields__:
                raise CodecError(f"not valid Mesos JSON: {kind} event without `{kind.lower()}`")
        return None


class _OfferHolder(wire.Message):
    offers: tuple[wire.Offer, ...] | wire.Offers | None = None


_OFFER_DOCUMENT = cast(
    "type[tuple[wire.Offer, ...] | _OfferHolder]", tuple[wire.Offer, ...] | _OfferHolder
)


def decode_offers(data: object, master_region: str | None = None) -> tuple[Offer, ...]:
    """One offer, a list, `{"offers": [...]}` or an OFFERS event, as JSON or as plain dicts.

    Agents outside `master_region`, if it is given, are marked as remote.
    """
    document = wire.parse(data, _OFFER_DOCUMENT)
    offers = document.offers if isinstance(document, _OfferHolder) else document
    if offers is None:
        offers = (wire.parse(data, wire.Offer),)
    elif isinstance(offers, wire.Offers):
        offers = offers.offers
    return tuple(_offer(offer, master_region) for offer in offers)


def decode_status(data: object) -> Status:
    """A TaskStatus, as JSON or as the dict that pymesos gives to `statusUpdate`."""
    return status(wire.parse(data, wire.TaskStatus))


def status(update: wire.TaskStatus) -> Status:
    state, message = _STATES.get(update.state), update.message or ""
    if state is None:
        # It must still be acknowledged, and must not pass for an end, lest the task be run twice.
        state, message = TaskState.STAGING, f"unknown state {update.state}: {message}"
    return Status(
        update.task_id.value,
        state,
        update.agent_id.value if update.agent_id else None,
        update.uuid or None,
        update.healthy,
        _check_result(update.check_status) if update.check_status else None,
        update.source,
        update.reason,
        message,
    )


def _check_result(check: wire.CheckStatus) -> int:
    match check.command or check.http or check.tcp:
        case wire.CheckResult(exit_code=int(code)) | wire.CheckResult(status_code=int(code)):
            return code
        case wire.CheckResult(succeeded=bool(connected)):
            return 0 if connected else 1
    return -1


def site(
    agent: str,
    hostname: str,
    attributes: tuple[wire.Attribute, ...],
    domain: wire.Domain | None,
    resources: Iterable[wire.Resource],
    master_region: str | None,
) -> Site:
    has_gpus = any(r.name == "gpus" and r.scalar and r.scalar.value for r in resources)
    texts = tuple(filter(None, map(_attribute, attributes)))
    if not (domain and domain.fault_domain):
        return Site(agent, hostname, texts, has_gpus=has_gpus)
    region, zone = domain.fault_domain.region.name, domain.fault_domain.zone.name
    return Site(agent, hostname, texts, region, zone, has_gpus, master_region not in (None, region))


@lru_cache(maxsize=4096)
def _attribute(attribute: wire.Attribute) -> tuple[str, str] | None:
    if single := attribute.text or attribute.scalar:
        return attribute.name, attribute_text(single.value)
    if attribute.ranges:
        return attribute.name, attribute_text(decode_ranges(attribute.ranges))
    if attribute.set:
        return attribute.name, attribute_text(frozenset(attribute.set.item))
    return None


def window(unavailability: wire.Unavailability) -> Window:
    start, duration = unavailability.start.nanoseconds, unavailability.duration
    return Window(start / 1e9, (start + duration.nanoseconds) / 1e9 if duration else None)


def _offer(offer: wire.Offer, master_region: str | None) -> Offer:
    agent = offer.agent_id.value
    return Offer(
        offer.id.value,
        site(agent, offer.hostname, offer.attributes, offer.domain, offer.resources, master_region),
        decode_resources(offer.resources),
        (offer.allocation_info and offer.allocation_info.role) or "*",
        window(offer.unavailability) if offer.unavailability else None,
    )


def _inverse_offers(event: wire.InverseOffers) -> InverseOffers:
    return InverseOffers(
        tuple(
            InverseOffer(offer.id.value, offer.agent_id.value, window(offer.unavailability))
            for offer in event.inverse_offers
            if offer.agent_id
        )
    )
