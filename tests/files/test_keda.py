import json

import pytest
import yaml

from stanchion.values import autoscaling as scaling
from stanchion_adapters.files.load import load_autoscaling, load_contents, load_services
from tests.files.loading import SAMPLES, load, refusals, service

WORKER = '[services.worker]\ncmd = "work"\n'
OLD = """
apiVersion: keda.k8s.io/v1alpha1
kind: ScaledObject
metadata:
  name: scaler
  labels: {deploymentName: worker}
spec:
  scaleTargetRef: {deploymentName: worker}
  triggers:
  - type: stan
    metadata:
      natsServerMonitoringEndpoint: stan:8222
      queueGroup: no
      subject: 007
      lagThreshold: 100
"""
QUEUE = scaling.StanQueue(("http://stan:8222",), "007", queue_group="no")
POLICY = scaling.Autoscaling((scaling.Trigger(QUEUE, 100),))


def test_the_first_api_group_with_names_that_yaml_would_take_for_other_things():
    assert service(yaml=OLD, toml=WORKER).autoscaling == POLICY


def test_kubectl_output_attaches_to_a_marathon_app():
    [worker] = load_services([SAMPLES / "scaled.yaml", SAMPLES / "dump.json"]).unwrap()
    stan = scaling.StanQueue(("http://stan.local:8222",), "café", "shop", "packers")
    jetstream = scaling.JetStreamQueue(("https://nats.local:8222",), "MAIL", "senders", "shop")
    percent = scaling.RateUnit.PERCENT
    assert worker.autoscaling == scaling.Autoscaling(
        triggers=(scaling.Trigger(stan, 100), scaling.Trigger(jetstream, 10, 5)),
        min_replicas=2,
        max_replicas=8,
        idle_replicas=0,
        poll_interval_s=10,
        cooldown_s=60,
        initial_cooldown_s=20,
        scale_up=scaling.Pace(
            None, (scaling.RateLimit(4, 15), scaling.RateLimit(100, 15, percent))
        ),
        scale_down=scaling.Pace(120, (scaling.RateLimit(50, 30, percent),), scaling.Select.MIN),
        fallback=scaling.Fallback(3, 4, scaling.FallbackBehavior.CURRENT_IF_LOWER),
        pause_scale_down=True,
    )


def test_a_scaled_object_may_be_json():
    document = json.dumps(yaml.load(OLD, yaml.BaseLoader))
    assert service(json=document, toml=WORKER).autoscaling == POLICY


def test_anchors_and_merges():
    text = OLD.replace("    metadata:\n", "    metadata: &queue\n")
    text += "  - {type: stan, metadata: {<<: *queue, lagThreshold: 5}}\n"
    triggers = service(yaml=text, toml=WORKER).autoscaling.triggers
    assert triggers == (scaling.Trigger(QUEUE, 100), scaling.Trigger(QUEUE, 5))


@pytest.mark.parametrize(
    ("annotation", "field", "value"),
    [
        ('paused: "true"', "paused", True),
        ("paused: whatever", "paused", True),
        ("paused: False", "paused", False),
        ('paused-replicas: "0"', "paused_replicas", 0),
        ("paused-scale-out: true", "pause_scale_up", True),
        ("force-activation: true", "force_active", True),
    ],
)
def test_annotations(annotation, field, value):
    text = OLD.replace("  labels:", f"  annotations:\n    autoscaling.keda.sh/{annotation}\n  x:")
    assert getattr(service(yaml=text, toml=WORKER).autoscaling, field) == value


TRIGGER = "spec.triggers[0]"


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ("type: stan", "type: kafka", f"{TRIGGER}.type"),
        ("type: stan", "type: stan\n    metricType: Value", f"{TRIGGER}.metricType"),
        ("stan\n", "stan\n    authenticationRef: {name: a}\n", f"{TRIGGER}.authenticationRef"),
        ("lagThreshold", "lagTreshold", f"{TRIGGER}.metadata.lagTreshold"),
        ("100", "0", f"{TRIGGER}.metadata.lagThreshold"),
        ("subject: 007", "", f"{TRIGGER}.metadata.subject"),
        ("queueGroup: no", "", f"{TRIGGER}.metadata.queueGroup"),
        ("stan:8222", "stan:port", f"{TRIGGER}.metadata.natsServerMonitoringEndpoint"),
        ("spec:", "spec:\n  minReplicaCount: 101", "spec.minReplicaCount"),
        ("spec:", "spec:\n  scaleType: job", "spec.scaleType"),
        (
            "spec:",
            "spec:\n  advanced: {scalingModifiers: {a: b}}",
            "spec.advanced.scalingModifiers",
        ),
        ("kind: ScaledObject", "kind: ScaledJob", "kind"),
        ("kind: ScaledObject", "kind: scaledobject", "kind"),
        ("keda.k8s.io/v1alpha1", "keda.sh/v2", "apiVersion"),
    ],
)
def test_a_mistake_is_one_problem_in_the_users_own_spelling(old, new, field):
    assert list(refusals(yaml=OLD.replace(old, new), toml=WORKER)) == [field]


def test_a_missing_target_is_named():
    [problem] = load(yaml=OLD, toml=WORKER.replace("worker", "workers")).failure()
    assert str(problem) == (
        "f.yaml: ScaledObject scaler: spec.scaleTargetRef: "
        "the service 'worker' is in none of the files; did you mean 'workers'?"
    )


def test_a_scaled_object_alone_attaches_to_the_deployed_service():
    files, deployed = [("f.yaml", OLD.encode())], {"worker": service(toml=WORKER)}
    assert load_contents(files, deployed.get).unwrap() == (service(yaml=OLD, toml=WORKER),)
    [problem] = load_contents(files, {}.get).failure()
    assert "nor deployed" in problem.cause


def test_two_scaled_objects_for_one_service_are_refused():
    assert refusals(yaml=OLD, yml=OLD, toml=WORKER) == {
        "": "the service 'worker' is already autoscaled in f.yaml"
    }


def test_autoscaling_loads_without_a_runnable_service(tmp_path):
    files = {
        "a.yaml": OLD,
        "a.toml": """
            [[services.worker.autoscale.triggers]]
            type = "stan"
            monitors = ["http://stan:8222"]
            subject = "007"
            queue_group = "no"
            lag_per_replica = 100
        """,
        "none.toml": WORKER,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert load_autoscaling(tmp_path / "a.yaml").unwrap() == {"worker": POLICY}
    assert load_autoscaling(tmp_path / "a.toml").unwrap() == {"worker": POLICY}
    [problem] = load_autoscaling(tmp_path / "none.toml").failure()
    assert "holds no" in problem.cause
