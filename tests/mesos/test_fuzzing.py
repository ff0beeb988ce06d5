"""Whatever arrives gives values or a `CodecError`, and nothing else."""

import copy
import json
from contextlib import suppress
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stanchion.values.ranges import coalesce
from stanchion.values.resources import DiskSource, DiskType, Persistence, Reservation, Resource
from stanchion_adapters.mesos import wire
from stanchion_adapters.mesos.codec import CodecError, EventDecoder, decode_offers
from stanchion_adapters.mesos.recordio import EVENT_BYTES_MAX, RecordReader
from stanchion_adapters.mesos.resources import decode_resources, encode_resource
from stanchion_adapters.mesos.survey import take_survey
from tests.mesos.recordings import events, operator_answer

EVENTS = events()
ODD_VALUES = [
    *(None, True, 0, -1, 2**64, 10**400, 1e308, float("nan"), "", "inf", "é", "\ud800"),
    *([], [None], [{}], {}, {"value": 1}, {"value": "x"}),
]


def read(pieces):
    reader = RecordReader()
    return [record for piece in pieces for record in reader.feed(piece)]


@given(st.lists(st.binary(max_size=150), max_size=6), st.lists(st.integers(0, 400)))
def test_a_stream_may_be_cut_anywhere(records, cuts):
    stream = b"".join(b"%d\n%s" % (len(record), record) for record in records)
    edges = [0, *sorted(cuts), None]
    assert read(stream[begin:end] for begin, end in pairwise(edges)) == records


@given(st.lists(st.sampled_from([b"0", b"1", b"2", b"\n", b"-", b" ", b"\xff", b"{}"])))
def test_any_stream_reads_the_same_whole_as_in_pieces(pieces):
    def outcome(feeds):
        reader, records = RecordReader(), []
        try:
            for piece in feeds:
                for record in reader.feed(piece):
                    records.append(record)
        except CodecError:
            return records, "refused"
        return records, "fine"

    assert outcome(pieces) == outcome([b"".join(pieces)])


@pytest.mark.parametrize("stream", [b"\n", b"-1\n", b"+1\nx", b"1_0\n", b"<html>", b"0" * 21])
def test_a_bad_byte_count_is_refused(stream):
    with pytest.raises(CodecError, match="not RecordIO"):
        read([stream])


def test_an_event_over_the_limit_is_refused_before_it_is_read():
    assert read([b"%d\n" % EVENT_BYTES_MAX]) == []
    with pytest.raises(CodecError, match="limit of 64 MiB"):
        read([b"%d\n" % (EVENT_BYTES_MAX + 1)])


@settings(max_examples=400)
@given(st.sampled_from(EVENTS), st.integers(0, 3000), st.integers(0, 4), st.binary(max_size=4))
def test_damaged_bytes(event, position, lost, gained):
    whole = json.dumps(event).encode()
    position %= len(whole)
    damaged = whole[:position] + gained + whole[position + lost :]
    for decode in (EventDecoder().decode, decode_offers):
        with suppress(CodecError):
            hash(decode(damaged))


def slots(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield data, key, (*path, key if isinstance(key, str) else 0)
            yield from slots(data[key], (*path, key if isinstance(key, str) else 0))


def variations(documents):
    """Each field that occurs anywhere, set to each odd value in turn."""
    seen = set()
    for document in copy.deepcopy(documents):
        for holder, key, path in list(slots(document)):
            if path not in seen:
                seen.add(path)
                original = holder[key]
                for holder[key] in ODD_VALUES:
                    yield document
                    yield json.dumps(document).encode()
                holder[key] = original


def survey(state):
    return take_survey(lambda kind: state if kind == "GET_STATE" else {})


@pytest.mark.parametrize(
    ("decode", "documents"),
    [(EventDecoder().decode, EVENTS), (survey, [operator_answer("GET_STATE")])],
    ids=["events", "survey"],
)
def test_an_odd_value_in_any_field(decode, documents):
    outcomes = set()
    for variation in variations(documents):
        try:
            hash(decode(variation))
            outcomes.add("decoded")
        except CodecError:
            outcomes.add("refused")
    assert outcomes == {"decoded", "refused"}


def test_an_unknown_field_anywhere_changes_nothing():
    for event in EVENTS:
        richer = copy.deepcopy(event)
        for holder, _, _ in list(slots(richer)):
            if isinstance(holder, dict):
                holder["from_the_future"] = {"x": [1, None]}
        assert EventDecoder().decode(json.dumps(richer)) == EventDecoder().decode(event)


words = st.text(max_size=4)
labels = st.dictionaries(words, st.none() | words, max_size=2).map(
    lambda pairs: tuple(sorted(pairs.items()))
)
spans = st.tuples(st.integers(0, 2**63), st.integers(0, 9)).map(lambda s: (s[0], s[0] + s[1]))
any_resource = st.builds(
    Resource,
    words,
    st.integers(1, 10**14)
    | st.lists(spans, min_size=1, max_size=3).map(coalesce)
    | st.frozensets(words, min_size=1, max_size=3),
    st.lists(
        st.builds(Reservation, words, st.booleans(), st.none() | words, st.none() | labels),
        max_size=2,
    ).map(tuple),
    st.none()
    | st.builds(DiskSource, st.sampled_from([DiskType.PATH, DiskType.MOUNT]), st.none() | words),
    st.none() | st.builds(Persistence, words, words, st.none() | words),
)


@settings(max_examples=300)
@given(any_resource)
def test_a_resource_survives_the_wire(resource):
    sent = msgspec.json.encode(encode_resource(resource))
    assert decode_resources([wire.parse(sent, wire.Resource)]) == (resource,)
