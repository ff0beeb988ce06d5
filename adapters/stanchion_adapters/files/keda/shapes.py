"""A ScaledObject of either API group, with KEDA's defaults."""

from typing import Literal

from msgspec import field

from stanchion_adapters.files.shapes import CamelTable
from stanchion_adapters.files.units import Text


class Metadata(CamelTable, frozen=True, forbid_unknown_fields=False):
    annotations: dict[str, Text] = field(default_factory=dict)


class Target(CamelTable, frozen=True):
    name: Text | None = None
    deployment_name: Text | None = None
    api_version: object = None
    kind: object = None
    container_name: object = None
    env_source_container_name: object = None


class NatsMetadata(CamelTable, frozen=True):
    nats_server_monitoring_endpoint: str
    use_https: bool = False
    lag_threshold: int = 10
    activation_lag_threshold: int = 0


class StanMetadata(NatsMetadata, frozen=True, kw_only=True):
    subject: Text
    durable_name: Text | None = None
    queue_group: Text | None = None


class JetStreamMetadata(NatsMetadata, frozen=True, kw_only=True):
    stream: Text
    consumer: Text
    account: Text = "$G"
    account_id: Text | None = field(default=None, name="accountID")


class Trigger(CamelTable, frozen=True):
    type: Literal["stan", "nats-jetstream"]
    metadata: dict[str, object]
    metric_type: Literal["AverageValue"] = "AverageValue"
    name: object = None
    use_cached_metrics: object = None
    authentication_ref: object = None


class Fallback(CamelTable, frozen=True):
    failure_threshold: int
    replicas: int
    behavior: Literal[
        "static", "currentReplicas", "currentReplicasIfHigher", "currentReplicasIfLower"
    ] = "static"


class RatePolicy(CamelTable, frozen=True):
    type: Literal["Pods", "Percent"]
    value: int
    period_seconds: float


class Rules(CamelTable, frozen=True):
    stabilization_window_seconds: float | None = None
    select_policy: Literal["Max", "Min", "Disabled"] = "Max"
    policies: tuple[RatePolicy, ...] = ()


class Behavior(CamelTable, frozen=True):
    scale_up: Rules = Rules()
    scale_down: Rules = Rules()


class HpaConfig(CamelTable, frozen=True):
    name: object = None
    behavior: Behavior | None = None


class Advanced(CamelTable, frozen=True):
    horizontal_pod_autoscaler_config: HpaConfig = HpaConfig()
    restore_to_original_replica_count: bool = False
    scaling_modifiers: object = None


class Spec(CamelTable, frozen=True):
    scale_target_ref: Target
    triggers: tuple[object, ...]
    """Read one by one, so that a broken one does not hide the rest."""
    polling_interval: float = 30
    cooldown_period: float = 300
    initial_cooldown_period: float = 0
    min_replica_count: int = 0
    max_replica_count: int = 100
    idle_replica_count: int | None = None
    fallback: Fallback | None = None
    advanced: Advanced = Advanced()
    scale_type: Literal["deployment", ""] = "deployment"
    job_target_ref: object = None


class ScaledObject(CamelTable, frozen=True):
    api_version: Literal["keda.sh/v1alpha1", "keda.k8s.io/v1alpha1"]
    kind: Literal["ScaledObject"]
    spec: Spec
    metadata: Metadata = Metadata()
    status: object = None
