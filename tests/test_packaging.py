import subprocess
import sys
from importlib.resources import files

import pytest


def test_importing_the_core_loads_no_adapter_library():
    code = "import sys; old = set(sys.modules); import stanchion; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert packages - {"typing_extensions"} == {"stanchion", "immutables", "msgspec", "returns"}


@pytest.mark.parametrize("package", ["stanchion", "stanchion_adapters", "stanchion_contracts"])
def test_each_package_is_marked_as_typed(package):
    assert files(package).joinpath("py.typed").is_file()
