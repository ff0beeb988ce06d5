import os
from pathlib import Path

from tests.master.client import wait_until


def read_pid(path):
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


def is_alive(pid):
    """A zombie that nobody has reaped holds no port and no file, and so counts as dead."""
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and stat.read_text().rpartition(")")[2].split()[0] == "Z")
    except (ProcessLookupError, FileNotFoundError):
        return False
