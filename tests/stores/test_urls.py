import subprocess
import sys

import pytest

from stanchion.ports import StoreError
from stanchion_adapters.stores.urls import open_store, redact
from stanchion_adapters.stores.zookeeper.settings import parse_settings


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("", "starts with one of memory://, sqlite://, zk://"),
        ("state.db", "state.db: a store's URL starts with"),
        ("etcd://me:hunter2@127.0.0.1/x", "etcd://***@127.0.0.1/x: a store's URL"),
        ("memory://name", "write memory://"),
        ("sqlite://state.db", "sqlite:///relative/file"),
        ("sqlite:///", "sqlite:///relative/file"),
        ("sqlite:///:memory:", "sqlite:///relative/file"),
        ("sqlite:///a%00b", "sqlite:///relative/file"),
        ("sqlite:///state.db?key=hunter2", "sqlite:///relative/file"),
        ("zk://me:hunter2@127.0.0.1/x", "STANCHION_ZK_AUTH"),
        ("zk:///x", "expected hosts"),
        ("zk://127.0.0.1,/x", "expected hosts"),
        ("zk://127.0.0.1:0/x", "expected hosts"),
        ("zk://127.0.0.1:99999/x", "expected hosts"),
        ("zk://a..b/x", "expected hosts"),
        (f"zk://{'a' * 5000}!/x", "expected hosts"),
        ("zk://127.0.0.1", "expected a path"),
        ("zk://127.0.0.1/", "expected a path"),
        ("zk://127.0.0.1/a/../b", "expected a path"),
        ("zk://127.0.0.1/a%00", "expected a path"),
        ("zk://127.0.0.1/x?session_timeout=0", "session_timeout=SECONDS"),
        ("zk://127.0.0.1/x?session_timeout=10000", "session_timeout=SECONDS"),
        ("zk://127.0.0.1/x?password=hunter2", "session_timeout=SECONDS"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_url_is_refused_with_advice_and_without_its_secrets(url, advice):
    with pytest.raises(StoreError) as caught:
        open_store(url)
    assert advice in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "x://me:hunter2@host",
        "x://me:a/hunter2@host",
        "x://me:a@hunter2@host",
        "x://me:hunter2?a@host",
        "x://host?password=a@hunter2",
        "x://host?a=1\n&password=hunter2",
        "me:hunter2@host",
    ],
)
def test_redaction_survives_unescaped_passwords(url):
    assert "hunter2" not in redact(url)


def test_a_zookeeper_url_names_hosts_a_path_and_a_timeout():
    settings = parse_settings("zk://a.example:1,b,[::1]:3/x/y%20z/?session_timeout=2.5", {})
    assert (settings.hosts, settings.root) == ("a.example:1,b,[::1]:3", "/x/y z")
    assert settings.session_timeout_s == 2.5
    assert parse_settings("zk://a/x", {}).session_timeout_s == 10


@pytest.mark.parametrize("saved", [b"me:p:w", b"me:p:w\n", b"\xef\xbb\xbfme:p:w\r\n"])
def test_credentials_come_from_a_file_however_it_was_saved(saved, tmp_path):
    (tmp_path / "auth").write_bytes(saved)
    settings = parse_settings("zk://a/x", {"STANCHION_ZK_AUTH_FILE": str(tmp_path / "auth")})
    assert settings.credentials == "me:p:w"
    assert "p:w" not in repr(settings)


@pytest.mark.parametrize(
    ("environment", "advice"),
    [
        ({"STANCHION_ZK_AUTH": ""}, "expected user:password"),
        ({"STANCHION_ZK_AUTH": "hunter2"}, "expected user:password"),
        ({"STANCHION_ZK_AUTH_FILE": "absent"}, "(absent): No such file"),
        ({"STANCHION_ZK_AUTH": "me:hunter2", "STANCHION_ZK_AUTH_FILE": "absent"}, "not both"),
    ],
)
def test_bad_credentials_never_mean_no_credentials(environment, advice):
    with pytest.raises(StoreError) as caught:
        parse_settings("zk://a/x", environment)
    assert advice in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_plug_in_that_cannot_be_imported_is_named(install_store):
    install_store("broken = no_such_module:open_broken")
    with pytest.raises(StoreError, match="cannot load no_such_module:open_broken"):
        open_store("broken://x")
    with pytest.raises(StoreError, match="broken://, memory://"):
        open_store("other://x")


def test_only_the_chosen_store_is_imported():
    script = (
        "import sys; from stanchion_adapters.stores.urls import open_store;"
        "open_store('MEMORY://'); print({'kazoo', 'sqlite3'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
