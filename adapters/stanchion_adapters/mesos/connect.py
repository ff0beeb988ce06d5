"""Opens the Mesos port on a master's URL."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from weakref import WeakSet

from returns.result import Failure, Result, Success

from stanchion.ports import Mesos, Subscription
from stanchion.values.calls import Subscribe
from stanchion.values.reports import Report
from stanchion.values.survey import Survey
from stanchion_adapters.mesos.access import Access
from stanchion_adapters.mesos.errors import MesosError, SettingsError
from stanchion_adapters.mesos.masters import Master, Masters, parse_masters
from stanchion_adapters.mesos.subscription import Driver, HttpSubscription, Stream
from stanchion_adapters.mesos.survey import take_survey

__all__ = ["DRIVERS", "SettingsError", "open_mesos"]

DRIVERS = ("httpx", "pymesos")


def open_mesos(
    master: str, driver: str = "httpx", environ: Mapping[str, str] = os.environ
) -> Mesos:
    """`master` is `http(s)://host:port`, several with commas between, or `zk://hosts/path`.

    Nothing connects yet. Raises `SettingsError` for what could never work.
    """
    access = Access(environ)
    find: Callable[[], Sequence[Master]]
    if master.startswith("zk://"):
        from stanchion_adapters.mesos.zookeeper import ZooKeeperMasters

        # Masters do not announce whether they speak TLS.
        tls = access.ca is not None
        find = ZooKeeperMasters(master, tls=tls)
    else:
        listed = parse_masters(master)
        tls = any(each.tls for each in listed)
        find = partial(list, listed)
    return HttpMesos(Masters(find), access, _load_driver(driver, tls=tls))


def _load_driver(name: str, *, tls: bool) -> Driver:
    if name == "httpx":
        from stanchion_adapters.mesos import httpx_driver

        return httpx_driver.listen
    if name == "pymesos":
        if tls:
            raise SettingsError("pymesos cannot speak TLS: use the httpx driver")
        from stanchion_adapters.mesos import pymesos_driver

        return pymesos_driver.listen
    raise SettingsError(f"there is no Mesos driver {name!r}: choose {' or '.join(DRIVERS)}")


class HttpMesos:
    def __init__(self, masters: Masters, access: Access, driver: Driver) -> None:
        self._masters = masters
        self._access = access
        self._driver = driver
        self._subscriptions: WeakSet[HttpSubscription] = WeakSet()

    def subscribe(self, request: Subscribe, deliver: Callable[[Report], None]) -> Subscription:
        stream = Stream(request, self._access)
        subscription = HttpSubscription(stream, self._masters, self._driver, deliver)
        self._subscriptions.add(subscription)
        return subscription

    def survey(self) -> Result[Survey, str]:
        from stanchion_adapters.mesos.httpx_driver import ask_operator_api

        def survey_at(master: Master) -> Survey:
            return take_survey(partial(ask_operator_api, master, self._access))

        try:
            return Success(self._masters.ask(survey_at))
        except MesosError as error:
            return Failure(str(error))

    def close(self) -> None:
        for subscription in list(self._subscriptions):
            subscription.close()
