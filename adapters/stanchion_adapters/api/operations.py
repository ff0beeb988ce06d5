"""What each endpoint does, apart from HTTP."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace
from returns.pipeline import is_successful
from returns.result import Result

from stanchion.ports import StoreError
from stanchion.scheduler import views
from stanchion.scheduler.effects import Cause, Refusal
from stanchion.scheduler.events import (
    Apply,
    Command,
    DestroyVolumes,
    Remove,
    Replace,
    Restart,
    Scale,
    Surveyed,
    Uninstall,
)
from stanchion.scheduler.explanations import Finding, explain
from stanchion.scheduler.state import Link, State
from stanchion.scheduler.step import step
from stanchion.values.services import Service
from stanchion_adapters.api.differences import difference
from stanchion_adapters.api.messages import (
    BODY_BYTES_MAX,
    BULK_BYTES_MAX,
    ApplyFiles,
    ChangeQuery,
    Health,
    Nothing,
    Outcome,
    ProblemError,
    ServiceQuery,
    StatusQuery,
    Trouble,
)
from stanchion_adapters.runtime.errands import survey
from stanchion_adapters.runtime.loop import Loop
from stanchion_adapters.runtime.scheduler import Scheduler
from stanchion_adapters.runtime.text import without_credentials

Loader = Callable[
    [Iterable[tuple[str, bytes]], Callable[[str], Service | None]],
    Result[tuple[Service, ...], Iterable[object]],
]
"""From files' names and contents, and the deployed services, to services or printable problems."""


class Operations:
    def __init__(self, scheduler: Scheduler, load: Loader) -> None:
        self._scheduler = scheduler
        self._load = load

    def health(self, query: Nothing) -> Health:
        return Health(leading=self._scheduler.loop is not None)

    def readiness(self, query: Nothing) -> Health:
        state = self._scheduler.state
        if state is None or state.link is not Link.SUBSCRIBED:
            why = f"not subscribed to Mesos ({state.link})" if state else "not the leader"
            raise ProblemError(Cause.NOT_READY, why)
        return Health(leading=True)

    def status(self, query: StatusQuery) -> views.StatusView:
        _, state = self._leading()
        if query.service is None:
            return views.status(state, tasks=query.tasks)
        service = views.service_status(state, _known(state, query.service), tasks=query.tasks)
        return replace(views.status(state, tasks=False), services=(service,))

    def explain(self, query: ServiceQuery) -> tuple[Finding, ...]:
        _, state = self._leading()
        findings = explain(state, _known(state, query.service), self._scheduler.clock())
        return tuple(map(_without_credentials, findings))

    def volumes(self, query: Nothing) -> tuple[views.VolumeView, ...]:
        return views.volumes(self._leading()[1])

    def survey(self, query: Nothing, body: Nothing) -> tuple[views.VolumeView, ...]:
        loop, _ = self._leading()
        found = survey(self._scheduler.mesos)
        if isinstance(found, str):
            raise ProblemError(Cause.NOT_READY, f"cannot survey the cluster: {found}")
        _heed(loop.submit(Surveyed(found)))
        return self.volumes(query)

    def apply(self, query: ChangeQuery, body: ApplyFiles) -> Outcome:
        loop, state = self._leading()

        def deployed(name: str) -> Service | None:
            record = state.services.get(name)
            if record is None or record.removed:
                return None
            return record.definition

        loaded = self._load(((file.name, file.content) for file in body.files), deployed)
        if not is_successful(loaded):
            raise ProblemError(Cause.INVALID, "\n".join(map(str, loaded.failure())))
        command = Apply(loaded.unwrap())
        after = self._try(state, command)
        if not query.dry_run:
            _heed(loop.submit(command))
        names = (service.name for service in command.services)
        differences = (difference(state.services.get(n), after.services[n]) for n in names)
        return Outcome(query.dry_run, tuple(differences))

    def obey(self, query: ChangeQuery, command: Command) -> Outcome:
        loop, state = self._leading()
        if query.dry_run:
            self._try(state, command)
        else:
            _heed(loop.submit(command))
        return Outcome(query.dry_run)

    def _try(self, state: State, command: Command) -> State:
        """A step whose effects are dropped."""
        decision = step(state, command, self._scheduler.clock())
        _heed(decision.refusal)
        return decision.state

    def _leading(self) -> tuple[Loop, State]:
        scheduler = self._scheduler
        _heed(scheduler.halt)
        if (loop := scheduler.loop) and (state := loop.committed):
            return loop, state
        try:
            leader = scheduler.store.leader()
        except StoreError as error:
            raise ProblemError(Cause.NOT_READY, f"the leader is not known: {error}") from None
        if leader in (None, scheduler.address):
            raise ProblemError(Cause.NOT_READY, "no scheduler that can be reached leads just now")
        raise ProblemError(Trouble.STANDBY, f"this is a standby; the leader is {leader}", leader)


def _heed(refusal: Refusal | None) -> None:
    if refusal:
        raise ProblemError(refusal.cause, refusal.message)


def _known(state: State, service: str) -> str:
    if service not in state.services and service not in state.rosters:
        raise ProblemError(Cause.NOT_FOUND, f"there is no service {service!r}")
    return service


def _without_credentials(finding: Finding) -> Finding:
    """Mesos's account of a failure may quote a URL that the task fetches."""
    details = tuple(map(without_credentials, finding.details))
    return replace(finding, text=without_credentials(finding.text), details=details)


class Endpoint(NamedTuple):
    path: str
    summary: str
    run: Callable[..., object]
    gives: Any
    query: Any = Nothing
    body: Any = None
    """An endpoint that takes a body is a POST, and needs the token."""
    body_bytes_max: int = BODY_BYTES_MAX


def _command(path: str, summary: str, command: type[Command]) -> Endpoint:
    limit = BULK_BYTES_MAX if command in (DestroyVolumes, Uninstall) else BODY_BYTES_MAX
    return Endpoint(path, summary, Operations.obey, Outcome, ChangeQuery, command, limit)


_Volumes = tuple[views.VolumeView, ...]

ENDPOINTS = (
    Endpoint("/healthz", "Whether the process is up", Operations.health, Health),
    Endpoint("/readyz", "Whether it leads and is subscribed", Operations.readiness, Health),
    Endpoint("/v1/status", "Services and tasks", Operations.status, views.StatusView, StatusQuery),
    Endpoint(
        "/v1/explain",
        "Why a service's instances are not running",
        Operations.explain,
        tuple[Finding, ...],
        ServiceQuery,
    ),
    Endpoint("/v1/volumes", "The volumes known so far", Operations.volumes, _Volumes),
    Endpoint(
        "/v1/volumes/survey",
        "Search the cluster for orphans, and list the volumes",
        Operations.survey,
        _Volumes,
        body=Nothing,
    ),
    Endpoint(
        "/v1/apply",
        "Create or update services from files",
        Operations.apply,
        Outcome,
        ChangeQuery,
        ApplyFiles,
        BULK_BYTES_MAX,
    ),
    _command("/v1/scale", "Set a service's count", Scale),
    _command("/v1/restart", "Restart an instance or a service", Restart),
    _command("/v1/replace", "Give up an instance's task and destroy its volumes", Replace),
    _command("/v1/remove", "Stop a service and keep its volumes", Remove),
    _command("/v1/volumes/destroy", "Destroy orphans and spare volumes", DestroyVolumes),
    _command("/v1/uninstall", "Destroy everything and tear the framework down", Uninstall),
)
