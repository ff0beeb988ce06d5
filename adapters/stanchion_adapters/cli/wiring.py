"""From the options that `run` and `recover` share to a framework, a store and a cluster."""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import click
from returns.pipeline import is_successful

from stanchion.ports import Mesos, Store, StoreError
from stanchion.reconciliation.identity import framework_problems
from stanchion.values.calls import Framework
from stanchion.values.services import digest
from stanchion.values.survey import Survey
from stanchion_adapters.cli.failures import Exit, Failed
from stanchion_adapters.cli.provenance import MarkedStore
from stanchion_adapters.mesos.connect import DRIVERS, SettingsError, open_mesos
from stanchion_adapters.stores.urls import open_store, redact

F = TypeVar("F", bound=Callable[..., None])

NAME = "stanchion"
LOCAL_PRINCIPAL = "local"
STATE_FOLDER = Path(".stanchion")
_USUAL = Framework(NAME, NAME)


def setup_options(command: F) -> F:
    """The options that make a `Setup`."""
    options = [
        click.option(
            "--master",
            metavar="URL",
            help="http(s)://host:port, several with commas between, or zk://hosts/path. "
            "Without it, the local cluster.",
        ),
        click.option(
            "--store",
            metavar="URL",
            help=f"zk://hosts/path or sqlite:///file. Without it, a file in {STATE_FOLDER}/.",
        ),
        click.option("--name", default=NAME, show_default=True, help="The framework's name."),
        click.option("--role", help="The framework's role.  [default: its name]"),
        click.option(
            "--principal", help="The framework's principal.  [default: STANCHION_MESOS_USER]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def subscription_options(command: F) -> F:
    options = [
        click.option(
            "--user",
            help=f"Whom tasks run as, unless their service says.  [default: {_USUAL.user}]",
        ),
        click.option("--driver", type=click.Choice(DRIVERS), default=DRIVERS[0], show_default=True),
        click.option(
            "--failover-timeout",
            "failover_timeout_s",
            type=float,
            metavar="SECONDS",
            default=_USUAL.failover_timeout_s,
            help="How long Mesos keeps the tasks with no scheduler.  [default: a week]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@dataclass(frozen=True)
class Setup:
    master: str | None
    store: str | None
    name: str
    role: str | None
    principal: str | None
    user: str | None = None
    driver: str = DRIVERS[0]
    failover_timeout_s: float = _USUAL.failover_timeout_s

    @property
    def local(self) -> bool:
        """An empty `--master`, as from an unset variable, is an error and not the local cluster."""
        return self.master is None

    @property
    def store_url(self) -> str:
        """By default each framework on each cluster has a file of its own."""
        if self.store is not None:
            return self.store
        cluster = "local" if self.master is None else _file_name(self.master.rstrip("/"))
        return f"sqlite:///{STATE_FOLDER}/{quote(quote(self.name, safe=''))}-{cluster}.db"

    @property
    def store_name(self) -> str:
        return redact(self.store_url)

    def framework(self) -> Framework:
        # Mesos refuses a reservation whose principal is not the one that authenticated.
        known_as = LOCAL_PRINCIPAL if self.local else os.environ.get("STANCHION_MESOS_USER")
        role, principal = self.role or self.name, self.principal or known_as or None
        user = self.user or _USUAL.user
        if not f"{self.name}{role}{principal}{user}".isprintable():
            raise Failed(Exit.INVALID, "the name, role, principal and user must be printable text")
        framework = Framework(self.name, role, principal, user, self.failover_timeout_s)
        if problems := framework_problems(framework):
            raise Failed(Exit.INVALID, "\n".join(problems))
        return framework

    @contextmanager
    def opened_store(self) -> Iterator[Store]:
        try:
            store = open_store(self.store_url)
        except StoreError as error:
            raise Failed(Exit.INVALID, str(error)) from None
        with closing(store):
            yield MarkedStore(store, self.store_name, local=self.local)

    @contextmanager
    def opened_mesos(self) -> Iterator[Mesos]:
        if self.master is not None:
            with closing(connect(self.master, self.driver)) as mesos:
                yield mesos
            return
        from stanchion_adapters.cli.cluster import local_cluster

        # Without a password, its master would be a way round the API's token.
        user, password = self.principal or LOCAL_PRINCIPAL, secrets.token_urlsafe()
        environ = {"STANCHION_MESOS_USER": user, "STANCHION_MESOS_PASSWORD": password}
        with (
            local_cluster(STATE_FOLDER / "local", credentials=(user, password)) as master,
            closing(connect(master, self.driver, environ)) as mesos,
        ):
            yield mesos


def connect(
    master: str, driver: str = DRIVERS[0], environ: Mapping[str, str] = os.environ
) -> Mesos:
    try:
        return open_mesos(master, driver, environ)
    except SettingsError as error:
        raise Failed(Exit.INVALID, str(error)) from None


def surveyed(mesos: Mesos) -> Survey:
    result = mesos.survey()
    if not is_successful(result):
        raise Failed(Exit.UNAVAILABLE, f"cannot read the cluster: {result.failure()}")
    return result.unwrap()


def _file_name(master: str) -> str:
    gist = re.sub(r"[^A-Za-z0-9.]+", "-", master.rpartition("@")[2].rpartition("://")[2])
    return f"{gist[:40]}-{digest(master)[:6]}"
