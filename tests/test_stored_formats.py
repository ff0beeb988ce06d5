"""What any release has stored opens whole, and means what it meant."""

import json
from pathlib import Path

import pytest

from stanchion import Backoff, Files, Rollout, decode_records, start
from stanchion.scheduler.records import FORMAT, ServiceRecord, Write, key_of
from stanchion.values.calls import Subscribe
from stanchion.values.services import version_of
from tests.support.scenario import FRAMEWORK


@pytest.fixture(params=range(1, FORMAT + 1))
def store(request):
    path = Path(__file__).with_name("recordings") / "store" / f"format-{request.param}.json"
    return {key: text.encode() for key, text in json.loads(path.read_bytes()).items()}


def test_nothing_is_lost_in_reading(store):
    records = decode_records(store).unwrap()
    assert dict(Write(key_of(record), record).encode() for record in records) == store


def test_no_version_changes_so_no_task_restarts(store):
    services = [r for r in decode_records(store).unwrap() if isinstance(r, ServiceRecord)]
    assert len(services) == 6
    for record in services:
        assert version_of(record.definition) == record.current.version


def test_what_was_left_out_keeps_its_default(store):
    (record,) = decode_records({"services/web": store["services/web"]}).unwrap()
    web = record.definition
    assert (web.rollout, web.backoff) == (Rollout(1, 0.25, True, 5), Backoff(1, 2, 300, 60))
    assert (web.replace_unreachable_after_s, web.staging_timeout_s) == (60, 300)


def test_a_scheduler_goes_on_under_the_same_identity(store):
    decision = start(decode_records(store).unwrap(), FRAMEWORK, Files(), now=1010, entropy="new")
    assert decision.calls == (Subscribe(FRAMEWORK, store["framework-id"].decode()),)
    assert decision.writes == ()
