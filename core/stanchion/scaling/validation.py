"""What makes an autoscaling policy invalid."""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from stanchion.values.autoscaling import Autoscaling, Pace, QueueAddress, StanQueue

Problems = Iterator[tuple[str, str]]

ENTRIES_MAX: Final = 32
"""The most triggers in a policy, monitors for a queue, and rate limits in a direction."""

_COUNT_MAX: Final = 10**15
_YEAR_S: Final = 365 * 86_400
_MONITOR: Final = (
    r"https?://([^/?#\s]*@)?(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:(?P<port>[0-9]{1,5}))?(/[^@?#\s]*)?"
)


def policy_problems(policy: Autoscaling) -> Iterable[tuple[str, str]]:
    """Each faulty field, as a path such as `triggers[0].queue.subject`, with the cause."""
    yield from _entries("triggers", len(policy.triggers), least=1)
    for index, trigger in enumerate(policy.triggers):
        at = f"triggers[{index}]"
        yield from _within(f"{at}.lag_per_replica", trigger.lag_per_replica, 1)
        yield from _within(f"{at}.activation_lag", trigger.activation_lag, 0)
        for problems in (_monitor_problems(trigger.queue), _name_problems(trigger.queue)):
            yield from ((f"{at}.queue.{field}", cause) for field, cause in problems)
    yield from _count_problems(policy)
    yield from _within("poll_interval_s", policy.poll_interval_s, 0.01, _YEAR_S)
    yield from _within("cooldown_s", policy.cooldown_s, 0, _YEAR_S)
    yield from _within("initial_cooldown_s", policy.initial_cooldown_s, 0, _YEAR_S)
    if not 0 <= policy.tolerance < 1:
        yield "tolerance", f"must be at least 0 and below 1, not {policy.tolerance}"
    yield from _pace_problems("scale_up", policy.scale_up)
    yield from _pace_problems("scale_down", policy.scale_down)


def is_monitor_url(text: str) -> bool:
    url = re.fullmatch(_MONITOR, text)
    return url is not None and 0 < int(url["port"] or 80) < 2**16


def _count_problems(policy: Autoscaling) -> Problems:
    least, most = policy.min_replicas, policy.max_replicas
    yield from _within("min_replicas", least, 0)
    yield from _within("max_replicas", most, 1)
    if least > most > 0:
        yield "min_replicas", f"is {least}, above the maximum of {most}"
    yield from _within("idle_replicas", policy.idle_replicas, 0)
    if policy.idle_replicas is not None and policy.idle_replicas >= least:
        yield "idle_replicas", f"is {policy.idle_replicas}, not below the minimum of {least}"
    yield from _within("paused_replicas", policy.paused_replicas, 0)
    if policy.fallback:
        yield from _within("fallback.replicas", policy.fallback.replicas, 0)
        yield from _within("fallback.failure_threshold", policy.fallback.failure_threshold, 0)


def _pace_problems(at: str, pace: Pace) -> Problems:
    yield from _within(f"{at}.window_s", pace.window_s, 0, _YEAR_S)
    yield from _entries(f"{at}.limits", len(pace.limits), least=0)
    for index, limit in enumerate(pace.limits):
        yield from _within(f"{at}.limits[{index}].amount", limit.amount, 1)
        yield from _within(f"{at}.limits[{index}].period_s", limit.period_s, 0.01, 3600)


def _monitor_problems(queue: QueueAddress) -> Problems:
    yield from _entries("monitors", len(queue.monitors), least=1)
    for index, monitor in enumerate(queue.monitors):
        # The URL may hold a password, so it is not repeated.
        if not is_monitor_url(monitor):
            yield f"monitors[{index}]", "must be a base URL such as http://nats:8222"
        elif (queue.tls.ca_file or queue.tls.cert_file) and not monitor.startswith("https"):
            yield f"monitors[{index}]", "must be an https URL, since TLS files are given"
    if queue.tls.key_file and not queue.tls.cert_file:
        yield "tls.cert_file", "is needed with a key file"


def _name_problems(queue: QueueAddress) -> Problems:
    if isinstance(queue, StanQueue):
        names = {"subject": queue.subject}
        if {"*", ">"} & set(queue.subject.split(".")):
            yield "subject", "must name one channel, without wildcards"
        if not (queue.durable_name or queue.queue_group):
            yield "queue_group", "a queue group, a durable name or both must be given"
        if queue.queue_group and ":" in (queue.durable_name or ""):
            yield "durable_name", "cannot hold a colon in a queue group"
    else:
        names = {"stream": queue.stream, "consumer": queue.consumer, "account": queue.account}
    for field, name in names.items():
        if not name or name != name.strip() or not name.isprintable():
            yield field, "must be printable text, not empty and with no space at either end"


def _entries(field: str, count: int, least: int) -> Problems:
    if not least <= count <= ENTRIES_MAX:
        yield field, f"must have {least} to {ENTRIES_MAX} entries, not {count}"


def _within(field: str, value: float | None, least: float, most: float = _COUNT_MAX) -> Problems:
    if value is not None and not least <= value <= most:
        bound = f"at most {most:,}" if value > most else f"at least {least}"
        yield field, f"must be {bound}, not {value}"
