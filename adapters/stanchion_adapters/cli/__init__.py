"""The command line, and the wiring: the only code that knows the concrete adapters."""

from importlib import import_module

import click

COMMANDS = {
    "Run": {
        "run": (".run", "Keep services running, on Mesos or on the local cluster"),
        "cluster": (".cluster", "Run the local cluster on its own"),
    },
    "Look at a running scheduler": {
        "status": (".status", "Show services and their tasks"),
        "explain": (".status", "Say why a service's instances are not running"),
        "volumes": (".destroying", "List volumes, or destroy spare ones"),
    },
    "Change what it runs": {
        "apply": (".changes", "Create or update services from files"),
        "scale": (".changes", "Set how many instances a service has"),
        "restart": (".changes", "Restart one instance, or roll through a service"),
        "remove": (".changes", "Stop a service, and keep its volumes"),
        "replace": (".destroying", "Start an instance afresh, destroying its volumes"),
        "uninstall": (".destroying", "Destroy everything, and end the framework"),
    },
    "With no scheduler": {
        "check": (".files", "Report every problem in service files"),
        "plan": (".plan", "Work out where services would fit, changing nothing"),
        "lag": (".lag", "Read a queue's lag, or serve it to KEDA"),
        "recover": (".recover", "Rebuild a lost store from what Mesos knows"),
        "verify": ("stanchion_contracts.proof.command", "Check the promises, exhaustively"),
    },
}
"""Each command's module, which is imported only when the command is used, and its summary."""

_MODULES = {name: module for part in COMMANDS.values() for name, (module, _) in part.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(_MODULES[cmd_name], __name__), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, part in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name, summary) for name, (_, summary) in part.items()])


@click.group("stanchion", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stanchion")
def main() -> None:
    """Keeps services running on Mesos through crashes, and scales queue workers from zero."""
