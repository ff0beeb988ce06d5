"""Calls and offer operations as Mesos JSON."""

from collections.abc import Iterable
from typing import assert_never

from stanchion.values.calls import (
    Accept,
    Acknowledge,
    AnswerInverseOffers,
    Call,
    Create,
    Decline,
    Destroy,
    Grow,
    Kill,
    Launch,
    Operation,
    Reconcile,
    Reserve,
    Revive,
    Subscribe,
    Suppress,
    Teardown,
    Unreserve,
)
from stanchion_adapters.mesos.resources import Json, encode_resource, present
from stanchion_adapters.mesos.tasks import encode_task

CAPABILITIES = (
    "PARTITION_AWARE",
    "MULTI_ROLE",
    "RESERVATION_REFINEMENT",
    "TASK_KILLING_STATE",
    "GPU_RESOURCES",
    "REGION_AWARE",
)


def encode_subscribe(request: Subscribe) -> Json:
    framework, framework_id = request.framework, _id(request.framework_id)
    info = present(
        id=framework_id,
        name=framework.name,
        user=framework.user,
        roles=[framework.role],
        principal=framework.principal,
        failover_timeout=framework.failover_timeout_s,
        checkpoint=True,
        capabilities=[{"type": capability} for capability in CAPABILITIES],
    )
    return present(framework_id=framework_id) | _tagged("SUBSCRIBE", framework_info=info)


def encode_call(call: Call, framework_id: str) -> Json:
    return {"framework_id": {"value": framework_id}} | _call(call)


def encode_operations(operations: Iterable[Operation]) -> list[Json]:
    """The `operations` of an ACCEPT, as pymesos's `acceptOffers` takes them."""
    return list(map(_operation, operations))


def _call(call: Call) -> Json:
    match call:
        case Acknowledge(task_id, agent, uuid):
            return _tagged("ACKNOWLEDGE", agent_id=_id(agent), task_id=_id(task_id), uuid=uuid)
        case Accept(offer_ids, operations, refuse_s):
            return _tagged(
                "ACCEPT",
                offer_ids=list(map(_id, offer_ids)),
                operations=encode_operations(operations),
                filters={"refuse_seconds": refuse_s},
            )
        case Decline(offer_ids, refuse_s):
            filters = {"refuse_seconds": refuse_s}
            return _tagged("DECLINE", offer_ids=list(map(_id, offer_ids)), filters=filters)
        case AnswerInverseOffers(offer_ids, accept, refuse_s):
            return _tagged(
                "ACCEPT_INVERSE_OFFERS" if accept else "DECLINE_INVERSE_OFFERS",
                inverse_offer_ids=list(map(_id, offer_ids)),
                filters={"refuse_seconds": refuse_s},
            )
        case Kill():
            return _tagged("KILL", task_id=_id(call.task_id), agent_id=_id(call.agent))
        case Reconcile(tasks):
            asked = [present(task_id=_id(task), agent_id=_id(agent)) for task, agent in tasks]
            return _tagged("RECONCILE", tasks=asked)
        case Suppress():
            return {"type": "SUPPRESS"}
        case Revive():
            return {"type": "REVIVE"}
        case Teardown():
            return {"type": "TEARDOWN"}
    assert_never(call)


def _operation(operation: Operation) -> Json:
    match operation:
        case Launch(tasks):
            return _tagged("LAUNCH", task_infos=list(map(encode_task, tasks)))
        case Reserve(resources):
            return _tagged("RESERVE", resources=list(map(encode_resource, resources)))
        case Unreserve(resources):
            return _tagged("UNRESERVE", resources=list(map(encode_resource, resources)))
        case Create(volumes):
            return _tagged("CREATE", volumes=list(map(encode_resource, volumes)))
        case Destroy(volumes):
            return _tagged("DESTROY", volumes=list(map(encode_resource, volumes)))
        case Grow(volume, addition):
            return _tagged(
                "GROW_VOLUME", volume=encode_resource(volume), addition=encode_resource(addition)
            )
    assert_never(operation)


def _tagged(kind: str, **payload: object) -> Json:
    return {"type": kind, kind.lower(): present(**payload)}


def _id(value: str | None) -> Json | None:
    return None if value is None else {"value": value}
