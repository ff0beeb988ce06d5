"""CPU time to load service files."""

import json
import time

from stanchion_adapters.files.load import load_contents
from tests.files.loading import SAMPLES


def plain_apps(count):
    apps = [
        {
            "id": f"/service-{n}",
            "cmd": "sleep 3600",
            "cpus": 0.1 + n % 40 / 10,
            "mem": 128 + n,
            "portDefinitions": [{"port": 0}] * (n % 3),
            "constraints": [["hostname", "UNIQUE"]] * (n % 2),
        }
        for n in range(count)
    ]
    return "apps.json", json.dumps({"apps": apps})


def dumped_apps(count):
    app = json.loads((SAMPLES / "dump.json").read_bytes())["app"]
    return "apps.json", json.dumps({"apps": [app | {"id": f"/service-{n}"} for n in range(count)]})


def toml_services(count):
    table = 'cmd = "serve"\nmem = "1GB"\nports = ["http"]\nhealth = { http = "/", interval = "5s" }'
    return "services.toml", "\n".join(f"[services.s{n}]\n{table}" for n in range(count))


def seconds_to_load(name, text):
    start = time.process_time()
    load_contents([(name, text.encode())]).unwrap()
    return time.process_time() - start


def main():
    for make in (plain_apps, dumped_apps, toml_services):
        for count in (1_000, 8_000):
            file = make(count)
            best = min(seconds_to_load(*file) for _ in range(3))
            print(f"{make.__name__:14} {count:6,} services  {best:.3f} s")


if __name__ == "__main__":
    main()
