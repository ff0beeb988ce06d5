import codecs
import copy
import json
import re
import subprocess
import sys
import tomllib
import unicodedata

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from returns.pipeline import is_successful

from stanchion.validation.services import SERVICES_MAX, problems
from stanchion_adapters.files import formats
from stanchion_adapters.files.load import FILE_BYTES_MAX, load_contents, load_services
from tests.files.loading import SAMPLES, load, refusals

CLEAN = {path.name: path.read_text("utf-8") for path in sorted(SAMPLES.iterdir())}
WAYS_TO_SAVE = {
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "trailing blanks": lambda text: (text.replace("\n", "  \n") + "\n\n").encode(),
    "quoted numbers": lambda text: re.sub(
        r"(?m)(?<=[:=] )([0-9.]+)(?=,|$| })", r'"\1"', text
    ).encode(),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_ordinary_ways_of_saving_change_nothing(way):
    saved = [(name, WAYS_TO_SAVE[way](text)) for name, text in CLEAN.items()]
    assert all(content != CLEAN[name].encode() for name, content in saved)
    assert load_contents(saved).unwrap() == load_services(sorted(SAMPLES.iterdir())).unwrap()


@pytest.mark.parametrize("name", CLEAN)
def test_another_encoding_is_refused_not_misread(name):
    [problem] = load_contents([(name, CLEAN[name].encode("cp1252"))]).failure()
    assert "UTF-8" in problem.cause


def test_files_that_cannot_be_read_are_all_reported(tmp_path):
    (tmp_path / "notes.txt").touch()
    found = load_services([tmp_path / "gone.toml", tmp_path, tmp_path / "notes.txt"]).failure()
    assert [problem.cause.split()[:3] for problem in found] == [
        ["cannot", "be", "read:"],
        ["cannot", "be", "read:"],
        ["the", "name", "must"],
    ]


def test_a_service_is_defined_once():
    assert refusals(toml='services.a.cmd = "x"', json={"id": "/a", "cmd": "x"}) == {
        "": "the service 'a' is already defined in f.toml (services.a)"
    }


def alias_bomb():
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(30))
    return "\n".join(["a0: &a0 x", *lines])


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        ("json", "\n", "empty"),
        ("toml", "a = \n", "line 1"),
        ("json", '{\n"id": }', "line 2"),
        ("yaml", "a: b\n c: d", "line 2"),
        ("json", '{"cpus": 1, "cpus": 2}', "'cpus' is given twice"),
        ("yaml", "a: 1\na: 2", "'a' is given twice"),
        ("yaml", "kind: Deployment", "no KEDA ScaledObject"),
        ("yaml", "? [a]\n: b", "not text"),
        ("yaml", "&a [*a]", "no finished anchor"),
        ("yaml", alias_bomb(), "aliases repeat"),
        ("json", "[" * 65 + "]" * 65, "64 levels"),
        ("json", "[" * 10**6, "64 levels"),
        ("yaml", "[" * 500 + "]" * 500, "64 levels"),
        ("yaml", "[" * 10**6, "nest"),
        ("toml", "a = " + "[" * 10**6, "64 levels"),
        ("toml", "a." * 10**6 + "a = 1", "64 levels"),
        ("toml", "a = { " + '"a" . ' * 10**5 + "a = 1 }", "64 levels"),
        ("json", "1" * 10**5, "not valid JSON"),
        ("json", " " * (FILE_BYTES_MAX + 1), "32 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_is_refused_whole(suffix, text, cause):
    assert cause in refusals(**{suffix: text})[""]


def test_too_many_services_are_refused():
    apps = [{"id": f"a{n}", "cmd": "x"} for n in range(SERVICES_MAX + 1)]
    assert "20,000 services" in refusals(json=apps)[""]


def test_the_list_of_problems_is_bounded():
    found = load(json=[0] * 50_000).failure()
    assert (len(found), found[-1].cause) == (10_001, "stopped at 10,000 problems")


def test_a_long_group_name_is_refused_once():
    assert list(refusals(json={"id": "g" * 1000, "apps": [{"id": "a", "cmd": "x"}]})) == ["id"]


def test_a_definition_too_large_to_store_is_refused():
    app = {"id": "a", "cmd": "x", "env": {f"V{n}": "x" * 100_000 for n in range(3)}}
    assert "the limit is 200,000" in refusals(json=app)[""]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("toml", "services.a.env.KEY = hunter2"),
        ("toml", 'services.a.env = ["KEY=hunter2"]'),
        ("toml", 'services.a.env.KEY = ["hunter2"]'),
        ("toml", 'services.a.env.KEY = "hunter2\\u0000"'),
        ("json", '{"id": "a", "env": {"KEY": hunter2}}'),
        ("json", '{"id": "a", "env": {"KEY": {"value": "hunter2"}}}'),
        ("json", '{"id": "a", "environment": "KEY=hunter2"}'),
        ("yaml", "value: *hunter2"),
        ("yaml", "value: hunter2: x"),
    ],
)
def test_environment_values_stay_out_of_messages(suffix, text):
    assert "hunter2" not in repr(load(**{suffix: text}).failure())


def test_a_message_is_one_short_printable_line():
    for problem in load(json=[{"id": "a\x1b[2J\n", "\ud800" + "k" * 10**5: 1}]).failure():
        assert len(str(problem)) < 1000
        assert not any(unicodedata.category(c).startswith("C") for c in str(problem))


def test_yaml_is_imported_only_when_needed():
    program = (
        "import sys; from stanchion_adapters.files.load import load_services;"
        "load_services(sys.argv[1:]).unwrap(); sys.exit('yaml' in sys.modules)"
    )
    files = [SAMPLES / "everything.toml", SAMPLES / "dump.json"]
    assert subprocess.run([sys.executable, "-c", program, *files]).returncode == 0


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


DOCUMENTS = {
    "a.toml": tomllib.loads(CLEAN["everything.toml"]),
    "a.json": json.loads(CLEAN["dump.json"]),
    "b.json": list(yaml.load_all(CLEAN["scaled.yaml"], yaml.BaseLoader))[1],
}
ODD_VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 10**400, "", "nan", "null", "inf", "\ud800", "٣", "\0"])
    | st.floats()
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.sampled_from(list(DOCUMENTS)), st.data(), ODD_VALUES)
def test_any_value_anywhere_gives_sound_services_or_problems(name, data, value):
    documents = copy.deepcopy(DOCUMENTS)
    places = list(slots(documents[name]))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = value
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formats, "parse_toml", json.loads)  # Python has no TOML writer.
        result = load_contents(
            (file, json.dumps(each).encode()) for file, each in documents.items()
        )
    if is_successful(result):
        assert not any(map(problems, result.unwrap()))
    else:
        assert all(str(problem).encode() for problem in result.failure())
