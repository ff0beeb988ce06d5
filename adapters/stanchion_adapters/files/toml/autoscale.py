"""`[services.NAME.autoscale]` tables as core values."""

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
    TlsFiles,
    Trigger,
)
from stanchion_adapters.files.drafts import ScalingDraft, Spelling
from stanchion_adapters.files.places import Place
from stanchion_adapters.files.toml import shapes

_KEYS_BY_TYPE = {
    "stan": ("subject", "durable_name", "queue_group"),
    "jetstream": ("stream", "consumer", "account"),
}
_ENDS = {
    **{f"{key}_replicas": key for key in ("min", "max", "idle")},
    **{f"{key}_s": key for key in ("poll_interval", "cooldown", "initial_cooldown")},
    "window_s": "window",
    "period_s": "period",
    "amount": "",
}


def read_autoscale(service: str, table: shapes.AutoscaleTable, place: Place) -> ScalingDraft:
    policy = Autoscaling(
        triggers=tuple(
            Trigger(_queue(t, place.at("triggers", i)), t.lag_per_replica, t.activation_lag)
            for i, t in enumerate(table.triggers)
        ),
        min_replicas=table.min,
        max_replicas=table.max,
        idle_replicas=table.idle,
        poll_interval_s=table.poll_interval,
        cooldown_s=table.cooldown,
        initial_cooldown_s=table.initial_cooldown,
        tolerance=table.tolerance,
        scale_up=_pace(table.up, place.at("up")),
        scale_down=_pace(table.down, place.at("down")),
        fallback=_fallback(table.fallback) if table.fallback else None,
        paused=table.paused,
        paused_replicas=table.paused_replicas,
        pause_scale_up=table.up.paused,
        pause_scale_down=table.down.paused,
        force_active=table.force_active,
    )
    starts = {"scale_up": "up", "scale_down": "down"}
    for index in range(len(table.triggers)):
        trigger = f"triggers[{index}]"
        starts |= {f"{trigger}.queue": trigger, f"{trigger}.queue.tls": trigger}
    return ScalingDraft(service, policy, place, Spelling(starts, _ENDS))


def _queue(table: shapes.TriggerTable, place: Place) -> QueueAddress:
    for kind, keys in _KEYS_BY_TYPE.items():
        for key in keys:
            if kind != table.type and getattr(table, key) is not None:
                place.at(key).refuse(f"applies only to a {kind} trigger")
    tls = TlsFiles(table.ca_file, table.cert_file, table.key_file)
    if table.type == "stan":
        durable, group = table.durable_name or None, table.queue_group or None
        return StanQueue(table.monitors, table.subject or "", durable, group, tls)
    stream, consumer = table.stream or "", table.consumer or ""
    return JetStreamQueue(table.monitors, stream, consumer, table.account or "$G", tls)


def _pace(table: shapes.PaceTable, place: Place) -> Pace:
    limits = (_limit(limit, place.at("limits", i)) for i, limit in enumerate(table.limits))
    return Pace(table.window, tuple(limits), Select(table.select))


def _limit(table: shapes.LimitTable, place: Place) -> RateLimit:
    if (table.replicas is None) == (table.percent is None):
        place.refuse("give exactly one of replicas, percent")
    if table.percent is not None:
        return RateLimit(table.percent, table.period, RateUnit.PERCENT)
    return RateLimit(table.replicas or 0, table.period)


def _fallback(table: shapes.FallbackTable) -> Fallback:
    return Fallback(table.replicas, table.failure_threshold, FallbackBehavior(table.behavior))
