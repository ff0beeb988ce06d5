"""The ScaledObjects among Kubernetes objects, as autoscaling policies."""

from collections.abc import Iterator, Mapping

from stanchion.values.autoscaling import (
    Autoscaling,
    Fallback,
    FallbackBehavior,
    JetStreamQueue,
    Pace,
    QueueAddress,
    RateLimit,
    RateUnit,
    Select,
    StanQueue,
    Trigger,
)
from stanchion_adapters.files.drafts import ScalingDraft, Spelling
from stanchion_adapters.files.keda import shapes
from stanchion_adapters.files.places import Place
from stanchion_adapters.files.shapes import conform

_ANNOTATION = "autoscaling.keda.sh/"
_PAUSED_REPLICAS = f"{_ANNOTATION}paused-replicas"
_BEHAVIOR = "spec.advanced.horizontalPodAutoscalerConfig.behavior"
_FALSE = ("0", "f", "F", "false", "False", "FALSE")
"""KEDA reads any other value of a boolean annotation as true."""
_HPA_SCALE_UP = (RateLimit(4, 15.0), RateLimit(100, 15.0, RateUnit.PERCENT))
"""What Kubernetes fills in once there is a `behavior`. Its default going down limits nothing."""
_STAND_IN = Trigger(JetStreamQueue(("http://refused",), "refused", "refused"))
"""Keeps the position of a refused trigger, so that the rest of the object can be checked."""

_FALLBACKS = {
    "static": FallbackBehavior.STATIC,
    "currentReplicas": FallbackBehavior.CURRENT,
    "currentReplicasIfHigher": FallbackBehavior.CURRENT_IF_HIGHER,
    "currentReplicasIfLower": FallbackBehavior.CURRENT_IF_LOWER,
}
_UNSUPPORTED = {
    "authenticationRef": "Kubernetes secrets are out of reach; give TLS files in a TOML trigger",
    "jobTargetRef": "only long-running services are scaled",
    "restoreToOriginalReplicaCount": "set the count when you remove the autoscaling",
    "scalingModifiers": "there are no formulas; the trigger that asks for most wins",
}
_SPELLING = Spelling(
    starts={
        "triggers": "spec.triggers",
        "min_replicas": "spec.minReplicaCount",
        "max_replicas": "spec.maxReplicaCount",
        "idle_replicas": "spec.idleReplicaCount",
        "poll_interval_s": "spec.pollingInterval",
        "cooldown_s": "spec.cooldownPeriod",
        "initial_cooldown_s": "spec.initialCooldownPeriod",
        "fallback": "spec.fallback",
        "scale_up": f"{_BEHAVIOR}.scaleUp",
        "scale_up.limits": f"{_BEHAVIOR}.scaleUp.policies",
        "scale_down": f"{_BEHAVIOR}.scaleDown",
        "scale_down.limits": f"{_BEHAVIOR}.scaleDown.policies",
        "paused_replicas": f'metadata.annotations."{_PAUSED_REPLICAS}"',
    },
    ends={
        "lag_per_replica": "lagThreshold",
        "activation_lag": "activationLagThreshold",
        "durable_name": "durableName",
        "queue_group": "queueGroup",
        "failure_threshold": "failureThreshold",
        "window_s": "stabilizationWindowSeconds",
        "amount": "value",
        "period_s": "periodSeconds",
    },
)


def read_keda(document: object, place: Place) -> Iterator[ScalingDraft]:
    """Objects of other kinds are passed over."""
    match document:
        case {"items": list(items)}:
            for index, item in enumerate(items):
                yield from read_keda(item, place.at("items", index))
        case {"kind": "ScaledJob"}:
            place.at("kind").refuse(f"ScaledJob is not supported: {_UNSUPPORTED['jobTargetRef']}")
        case {"kind": "ScaledObject"} | {"spec": {"triggers": _, "scaleTargetRef": _}}:
            match document:
                case {"metadata": {"name": str(name)}}:
                    place = place.about(f"ScaledObject {name}")
            if scaled := conform(document, shapes.ScaledObject, place):
                yield from _scaled_object(scaled, place)


def _scaled_object(scaled: shapes.ScaledObject, place: Place) -> Iterator[ScalingDraft]:
    spec, annotations = scaled.spec, scaled.metadata.annotations
    place.at("spec").refuse_if_set(spec, _UNSUPPORTED)
    place.at("spec", "advanced").refuse_if_set(spec.advanced, _UNSUPPORTED)
    behavior = spec.advanced.horizontal_pod_autoscaler_config.behavior
    policy = Autoscaling(
        triggers=tuple(
            _trigger(raw, place.at("spec", "triggers", i)) for i, raw in enumerate(spec.triggers)
        ),
        min_replicas=spec.min_replica_count,
        max_replicas=spec.max_replica_count,
        idle_replicas=spec.idle_replica_count,
        poll_interval_s=spec.polling_interval,
        cooldown_s=spec.cooldown_period,
        initial_cooldown_s=spec.initial_cooldown_period,
        scale_up=_pace(behavior.scale_up, _HPA_SCALE_UP) if behavior else Pace(),
        scale_down=_pace(behavior.scale_down, ()) if behavior else Pace(),
        fallback=_fallback(spec.fallback) if spec.fallback else None,
        paused=_flag(annotations, "paused"),
        paused_replicas=_paused_replicas(annotations, place.at("metadata", "annotations")),
        pause_scale_up=_flag(annotations, "paused-scale-out"),
        pause_scale_down=_flag(annotations, "paused-scale-in"),
        force_active=_flag(annotations, "force-activation"),
    )
    if target := spec.scale_target_ref.name or spec.scale_target_ref.deployment_name:
        yield ScalingDraft(target.strip("/"), policy, place, _spelling(len(spec.triggers)))
    else:
        place.at("spec", "scaleTargetRef", "name").refuse("is required")


def _spelling(triggers: int) -> Spelling:
    starts: dict[str, str] = {}
    for index in range(triggers):
        ours, theirs = f"triggers[{index}]", f"spec.triggers[{index}].metadata"
        starts |= {ours: theirs, f"{ours}.queue": theirs}
        for monitors in ("monitors", "monitors[0]"):
            starts[f"{ours}.queue.{monitors}"] = f"{theirs}.natsServerMonitoringEndpoint"
    return _SPELLING.with_starts(starts)


def _trigger(raw: object, place: Place) -> Trigger:
    trigger = conform(raw, shapes.Trigger, place)
    metadata: shapes.StanMetadata | shapes.JetStreamMetadata | None = None
    if trigger:
        place.refuse_if_set(trigger, _UNSUPPORTED)
        if trigger.type == "stan":
            metadata = conform(trigger.metadata, shapes.StanMetadata, place.at("metadata"))
        else:
            metadata = conform(trigger.metadata, shapes.JetStreamMetadata, place.at("metadata"))
    if metadata is None:
        return _STAND_IN
    return Trigger(_queue(metadata), metadata.lag_threshold, metadata.activation_lag_threshold)


def _queue(metadata: shapes.StanMetadata | shapes.JetStreamMetadata) -> QueueAddress:
    endpoint = metadata.nats_server_monitoring_endpoint.strip()
    scheme = "https" if metadata.use_https else "http"
    monitors = (endpoint if "://" in endpoint else f"{scheme}://{endpoint}",)
    if isinstance(metadata, shapes.StanMetadata):
        durable, group = metadata.durable_name or None, metadata.queue_group or None
        return StanQueue(monitors, metadata.subject, durable, group)
    account = metadata.account_id or metadata.account
    return JetStreamQueue(monitors, metadata.stream, metadata.consumer, account)


def _pace(rules: shapes.Rules, usual_limits: tuple[RateLimit, ...]) -> Pace:
    units = {"Pods": RateUnit.REPLICAS, "Percent": RateUnit.PERCENT}
    limits = tuple(RateLimit(p.value, p.period_seconds, units[p.type]) for p in rules.policies)
    select = Select(rules.select_policy.lower())
    return Pace(rules.stabilization_window_seconds, limits or usual_limits, select)


def _fallback(fallback: shapes.Fallback) -> Fallback:
    return Fallback(fallback.replicas, fallback.failure_threshold, _FALLBACKS[fallback.behavior])


def _flag(annotations: Mapping[str, str], name: str) -> bool:
    return annotations.get(f"{_ANNOTATION}{name}", "false") not in _FALSE


def _paused_replicas(annotations: Mapping[str, str], place: Place) -> int | None:
    count = annotations.get(_PAUSED_REPLICAS)
    return None if count is None else conform(count, int, place.at(_PAUSED_REPLICAS))
