"""`stanchion` as a real process, for end-to-end tests."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import mkstemp

import httpx

STANCHION = (sys.executable, "-m", "stanchion_adapters.cli")
TOKEN = "a-token-for-tests"
PATIENCE_S = 60


def eventually(probe, what="the condition", patience_s=PATIENCE_S):
    """The first true value that the probe gives."""
    deadline = time.monotonic() + patience_s
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(0.05)
    return value


def environment(folder, **changes):
    """Nothing of the user's is read or written. A value of None unsets its variable."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("STANCHION_")}
    ours = {"XDG_STATE_HOME": str(Path(folder, "state")), "STANCHION_TOKEN": TOKEN}
    return {k: v for k, v in (inherited | ours | changes).items() if v is not None}


def stanchion(folder, *arguments, input="", env=None):
    """Run a command to its end."""
    return subprocess.run(
        [*STANCHION, *map(str, arguments)],
        cwd=folder,
        env=environment(folder, **env or {}),
        input=input,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_S,
    )


class Process:
    """A command that keeps running. Leaving its `with` block stops it."""

    def __init__(self, folder, *arguments, env=None):
        self.folder, self.env = Path(folder), env or {}
        descriptor, path = mkstemp(".log", f"{arguments[0]}-", folder)
        self.log_path = Path(path)
        with open(descriptor, "wb") as log:
            self.process = subprocess.Popen(
                [*STANCHION, *map(str, arguments)],
                cwd=folder,
                env=environment(folder, **self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.signal(signal.SIGCONT)
            self.stop()
        finally:
            self.kill()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def until(self, probe, what="the condition", patience_s=PATIENCE_S):
        """As `eventually`, but it fails at once if the process has ended, and shows the log."""

        def checked():
            was_running = self.running
            value = probe()
            assert value or was_running, f"exited with {self.process.returncode}:\n{self.log}"
            return value

        return eventually(checked, lambda: f"{what}:\n{self.log}", patience_s)

    def logged(self, pattern):
        """Wait for the pattern in the log, and give the match."""
        return self.until(lambda: re.search(pattern, self.log), repr(pattern))

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self):
        """The exit status."""
        return self.process.wait(PATIENCE_S)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        return self.wait()


class Scheduler(Process):
    """`stanchion run` with these arguments, in this folder, listening on a free loopback port."""

    def __init__(self, folder, *arguments, env=None):
        super().__init__(folder, "run", "--listen", "127.0.0.1:0", *arguments, env=env)

    @property
    def api(self):
        return self.logged(r"listening on (http://[\d.:]+); the token")[1]

    def request(self, method, path, **options):
        """The response, with no redirect followed."""
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(trust_env=False, verify=False, timeout=PATIENCE_S) as client:
            return client.request(method, self.api + path, headers=headers, **options)

    def status(self):
        """What `status --json` prints, or None unless this process answers as the leader."""
        try:
            response = self.request("GET", "/v1/status")
        except httpx.TransportError:
            return None
        return json.loads(response.content) if response.status_code == 200 else None

    def service(self, name):
        services = (self.status() or {}).get("services", ())
        return next((service for service in services if service["name"] == name), None)

    def settled(self, name, wanted=None, patience_s=PATIENCE_S):
        """Wait until the service runs as defined, with that count if one is given, and give it."""

        def probe():
            service = self.service(name)
            good = service and service["settled"] and wanted in (None, service["wanted"])
            return good and all(task["state"] == "ready" for task in service["tasks"]) and service

        return self.until(probe, f"{name} to settle", patience_s)

    def command(self, *arguments, input=""):
        """Run an operator's command against this process."""
        env = self.env | {"STANCHION_API": self.api}
        return stanchion(self.folder, *arguments, input=input, env=env)
