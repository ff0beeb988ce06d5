"""Scheduler calls from JSON."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from stanchion.values import calls
from stanchion.values.resources import Resources, milli
from stanchion_contracts.master import messages
from stanchion_contracts.master.messages import Conversion, FullCall, FullOperation
from stanchion_contracts.master.offers import agent_of
from stanchion_contracts.master.state import Cluster
from stanchion_contracts.master.wire import schema
from stanchion_contracts.master.wire.processes import read_process
from stanchion_contracts.master.wire.resources import Invalid, Json, read_resource

_NEED_NO_PAYLOAD = {"TEARDOWN", "UNKNOWN"}
_TYPES = {name.upper() for name in schema.Call.__struct_fields__[2:]} | _NEED_NO_PAYLOAD


class BadRequest(Exception):
    """Answered with status 400 and this text."""


def parse(body: bytes) -> Json:
    try:
        parsed = msgspec.json.decode(body, type=dict[str, Any])
        return _without_nulls(parsed) if b"null" in body else parsed
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"Failed to parse body into JSON: {error}") from None


def validate(parsed: Json, principal: str | None) -> schema.Call:
    """The call, if it passes every check that comes before its framework is looked up."""
    try:
        call = msgspec.convert(parsed, schema.Call, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(f"Failed to convert JSON into Call protobuf: {error}") from None
    if problem := _problem(call, principal):
        raise BadRequest(f"Failed to validate scheduler::Call: {problem}")
    return call


def read_subscribe(wire: schema.Subscribe, principal: str | None) -> messages.FullSubscribe:
    given = wire.framework_info
    capabilities = tuple(each.type for each in given.capabilities if each.type)
    multi_role = "MULTI_ROLE" in capabilities
    if multi_role and given.role is not None:
        raise Invalid(
            "'FrameworkInfo.role' must not be set when the framework is MULTI_ROLE capable"
        )
    if given.roles and not multi_role:
        raise Invalid(
            "'FrameworkInfo.roles' must not be set when the framework is not MULTI_ROLE capable"
        )
    info = messages.FrameworkInfo(
        given.name,
        given.roles if multi_role else ("*" if given.role is None else given.role,),
        principal if given.principal is None else given.principal,
        given.user,
        given.failover_timeout,
        given.checkpoint,
        capabilities,
        tuple(
            (role, tuple(map(_quantities, filters.min_allocatable_resources.quantities)))
            for role, filters in sorted(given.offer_filters.items())
            if filters.min_allocatable_resources
        ),
    )
    return messages.FullSubscribe(info, _text(given.id) or None, wire.suppressed_roles)


def read_call(wire: schema.Call, state: Cluster) -> FullCall | None:
    """None for a call that the master accepts and the model has no use for."""
    match wire.type, getattr(wire, (wire.type or "").lower(), None):
        case "ACKNOWLEDGE", schema.Acknowledge(agent, task, uuid):
            return calls.Acknowledge(task.value, agent.value, b64encode(uuid).decode())
        case "ACCEPT", schema.Answer(offer_ids, _, operations, filters):
            role = _offered_to(state, offer_ids[0].value) if offer_ids else None
            read = tuple(each for one in operations for each in _operations(one, role))
            return messages.FullAccept(_ids(offer_ids), read, filters.refuse_seconds)
        case "DECLINE", schema.Answer(offer_ids, _, _, filters):
            return calls.Decline(_ids(offer_ids), filters.refuse_seconds)
        case _, schema.Answer(_, offer_ids, _, filters):
            accept = wire.type == "ACCEPT_INVERSE_OFFERS"
            return calls.AnswerInverseOffers(_ids(offer_ids), accept, filters.refuse_seconds)
        case "KILL", schema.TaskRef(task, agent):
            return calls.Kill(task.value, _text(agent))
        case "RECONCILE", schema.Reconcile(tasks):
            return calls.Reconcile(tuple((t.task_id.value, _text(t.agent_id)) for t in tasks))
        case "SUPPRESS", schema.Roles(roles):
            return messages.SuppressRoles(roles) if roles else calls.Suppress()
        case "REVIVE", schema.Roles(roles):
            return messages.ReviveRoles(roles) if roles else calls.Revive()
        case _, schema.AcknowledgeOperation(operation, uuid, schema.Id(agent_id)):
            return messages.AcknowledgeOperation(
                operation.value, agent_id, b64encode(uuid).decode()
            )
        case _, schema.ReconcileOperations(asked):
            pairs = tuple((each.operation_id.value, _text(each.agent_id)) for each in asked)
            return messages.ReconcileOperations(pairs)
        case "TEARDOWN", _:
            return calls.Teardown()
    return None


def _problem(call: schema.Call, principal: str | None) -> str | None:
    if call.type is None or call.type not in _TYPES:
        return "Expecting 'type' to be present"
    if call.type != "SUBSCRIBE" and call.framework_id is None:
        return "Expecting 'framework_id' to be present"
    payload = getattr(call, call.type.lower(), None)
    match payload:
        case None if call.type not in _NEED_NO_PAYLOAD:
            return f"Expecting '{call.type.lower()}' to be present"
        case schema.Subscribe(info):
            if (_text(info.id) or "") != (_text(call.framework_id) or ""):
                return "'framework_id' differs from 'subscribe.framework_info.id'"
            if principal is not None and info.principal not in (None, principal):
                return (
                    f"Authenticated principal '{principal}' does not match principal"
                    f" '{info.principal}' set in `FrameworkInfo`"
                )
        case schema.Acknowledge(uuid=uuid) | schema.AcknowledgeOperation(uuid=uuid):
            if len(uuid) != 16 or not 1 <= uuid[6] >> 4 <= 5:
                return "Not a valid UUID"
            if payload.agent_id is None:
                return "Expecting 'agent_id' to be present"
    return None


def _operations(wire: schema.Operation, role: str | None) -> Iterator[FullOperation]:
    if wire.type == "LAUNCH" and wire.launch:
        yield from _launches(wire.launch.task_infos, role, tracked=wire.id is not None)
        return
    try:
        conversion = _conversion(wire, role)
    except Invalid as error:
        conversion = messages.Malformed(str(error))
    yield messages.Tracked(wire.id.value, conversion) if wire.id else conversion


def _launches(
    tasks: tuple[schema.Task, ...], role: str | None, *, tracked: bool
) -> list[FullOperation]:
    """One LAUNCH, split only around the tasks that are malformed."""
    try:
        if tracked:
            raise Invalid("The `id` field cannot be set on LAUNCH operations")
        resources = [_resources(task.resources, role) for task in tasks]
    except Invalid as error:
        return [_malformed(task, error) for task in tasks]
    operations: list[FullOperation] = []
    sound: list[calls.TaskInfo] = []
    for task, held in zip(tasks, resources, strict=True):
        try:
            task_id, agent = task.task_id.value, task.agent_id.value
            sound.append(calls.TaskInfo(task_id, task.name, agent, held, read_process(task)))
        except Invalid as error:
            operations += calls.Launch(tuple(sound)), _malformed(task, error)
            sound = []
    return [*operations, calls.Launch(tuple(sound))]


def _malformed(task: schema.Task, error: Invalid) -> messages.MalformedTask:
    return messages.MalformedTask(task.task_id.value, task.agent_id.value, str(error))


def _conversion(wire: schema.Operation, role: str | None) -> Conversion:
    match wire.type, getattr(wire, (wire.type or "").lower(), None):
        case "RESERVE", schema.Reserve(resources):
            return calls.Reserve(_resources(resources, role))
        case "UNRESERVE", schema.Reserve(resources):
            return calls.Unreserve(_resources(resources, role))
        case "CREATE", schema.Volumes(volumes):
            return calls.Create(_resources(volumes, role))
        case "DESTROY", schema.Volumes(volumes):
            return calls.Destroy(_resources(volumes, role))
        case "GROW_VOLUME", schema.Grow(volume, addition):
            return calls.Grow(read_resource(volume, role), read_resource(addition, role))
        case "SHRINK_VOLUME", schema.Shrink(volume, subtract):
            return messages.Shrink(read_resource(volume, role), milli(subtract.value))
    raise Invalid(f"The {wire.type} operation lacks its payload, or the fake master lacks it")


def _resources(wire: Iterable[schema.Resource], role: str | None) -> Resources:
    return tuple(each for one in wire if (each := read_resource(one, role)).amount)


def _offered_to(state: Cluster, offer_id: str) -> str | None:
    agent = state.agents.get(agent_of(offer_id))
    return next((e.role for e in agent.leases if e.id == offer_id), None) if agent else None


def _quantities(wire: schema.Quantities) -> messages.Quantities:
    return tuple((name, milli(amount.value)) for name, amount in sorted(wire.quantities.items()))


def _ids(wire: Iterable[schema.Id]) -> tuple[str, ...]:
    return tuple(each.value for each in wire)


def _text(wire: schema.Id | None) -> str | None:
    return wire.value if wire else None


def _without_nulls(message: Json) -> Json:
    def clean(value: object) -> object:
        if isinstance(value, list):
            return [clean(each) for each in value]
        return _without_nulls(value) if isinstance(value, dict) else value

    return {key: clean(value) for key, value in message.items() if value is not None}
