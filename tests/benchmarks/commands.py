"""Whole commands that need no scheduler, as a user runs them."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import make_workload
from tests.support.scheduler import stanchion


def report(what, figure):
    print(f"{what:<58}{figure}", flush=True)


def time_command(what, folder, *arguments, rounds=5):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        result = stanchion(folder, *arguments)
        times.append(time.perf_counter() - began)
        assert result.returncode == 0, result.stderr
    report(what, f"{min(times):.2f} s")


def write_apps(path, services, instances, **fields):
    app = {"cmd": "sleep 1000", "cpus": 0.1, "mem": 32, "instances": instances} | fields
    path.write_text(json.dumps([{"id": f"/app-{n}", **app} for n in range(services)]))


def import_s():
    code = "from time import time; began = time(); import stanchion; print(time() - began)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def main(folder):
    report("import stanchion", f"{min(import_s() for _ in range(5)):.3f} s")
    time_command("--help", folder, "--help")
    for apps in 1000, 10_000:
        write_apps(folder / "many.json", apps, 1)
        time_command(f"check, {apps:,} Marathon apps", folder, "check", "many.json")
    make_workload.main("wide", folder, 1)
    time_command("plan, wide", folder, "plan", "apps.json", "--offers", "offers.json", "--json")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
