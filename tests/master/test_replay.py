import json

import pytest
from msgspec.structs import replace

from stanchion_contracts.master import accepting, conversions, frameworks, offers, tasks
from tests.master.replay import RECORDINGS, Mismatch, load, replay

NAMES = sorted(path.stem for path in RECORDINGS.glob("*.jsonl"))


def test_there_are_fifteen_conversations():
    assert len(NAMES) == 15


@pytest.mark.parametrize("name", NAMES)
def test_the_fake_says_what_mesos_said(name):
    replay(load(name))


@pytest.mark.parametrize(
    ("name", "said", "instead"),
    [
        ("bad-calls", '"status": 415', '"status": 400'),
        ("bad-calls", "Not a valid UUID", "Not a UUID"),
        ("failed-operations", "TASK_DROPPED", "TASK_LOST"),
        ("failed-operations", "REASON_INVALID_OFFERS", "REASON_TASK_INVALID"),
        ("volume-lifecycle", '"value": 8500.0', '"value": 9000.0'),
        ("crash-while-staging", '"connected": false', '"connected": true'),
        ("filters-and-maintenance", '"refuse_seconds": 2', '"refuse_seconds": 1'),
        ("filters-and-maintenance", '"refuse_seconds": 2', '"refuse_seconds": 3'),
        ("framework-ids", '"failover_timeout": 2', '"failover_timeout": 20'),
    ],
)
def test_the_replay_fails_on_a_doctored_recording(name, said, instead):
    text = json.dumps(load(name))
    assert said in text
    with pytest.raises(Mismatch):
        replay(json.loads(text.replace(said, instead)))


def test_the_replay_fails_on_an_event_that_mesos_never_sent():
    lines = [e for e in load("agent-partition") if e.get("event", {}).get("type") != "FAILURE"]
    with pytest.raises(Mismatch, match="never sent"):
        replay(lines)


def forward_everything(draft, ref, forward=tasks.forward):
    forward(draft, ref)
    first = draft.task(ref).updates[0]
    if first.state == "TASK_STARTING":
        draft.send(ref.framework, replace(first, state=tasks.TaskState.RUNNING, uuid="early"))


@pytest.mark.parametrize(
    ("name", "owner", "attribute", "broken"),
    [
        ("task-lifecycle", tasks, "forward", forward_everything),
        ("filters-and-maintenance", frameworks, "_suppress", lambda *_: None),
        ("filters-and-maintenance", offers, "refuse", lambda *_: None),
        ("old-reservation-format", tasks, "as_understood", lambda _, state: state),
        ("failed-operations", accepting, "_drop", lambda *_: None),
        ("volume-lifecycle", conversions, "_grow", lambda *_: "refused"),
    ],
)
def test_the_replay_fails_on_a_broken_master(monkeypatch, name, owner, attribute, broken):
    monkeypatch.setattr(owner, attribute, broken)
    with pytest.raises(Mismatch):
        replay(load(name))
