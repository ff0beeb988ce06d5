import os

import pytest
from click.testing import CliRunner

from stanchion_adapters.cli import main
from stanchion_contracts.master.server import FakeMasterServer
from tests.support.scheduler import TOKEN


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, with none of the user's settings or schedulers in sight."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("STANCHION_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("STANCHION_TOKEN", TOKEN)
    return tmp_path


@pytest.fixture
def cli():
    """Runs a command in this process, checks its exit status, and gives its result."""

    def invoke(*arguments, exits=0, **options):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )
        assert result.exit_code == exits, result.output
        return result

    return invoke


@pytest.fixture
def master():
    with FakeMasterServer(3) as server:
        yield server
