"""The `pinledger` command. Each subcommand's module is imported only when it is used."""

import gc
from importlib import import_module

import click

_MODULES = {
    "serve": "services",
    "web": "services",
    "worker": "services",
    "beat": "services",
    "migrate": "services",
    "demo": "services",
    "doctor": "doctor",
    "backup": "backup",
    "restore": "backup",
    "user": "accounts",
    "token": "accounts",
    "key": "keys",
    "suspend": "servers",
    "advisories": "advisories",
    "sandbox": "sandbox",
    "export": "export",
    "import": "importing",
    "audit": "audit",
    "check": "check",
    "verify-log": "verify_log",
    "export-log": "export_log",
    "guard": "guard",
    "probe": "probe",
    "hash": "files",
    "lint": "files",
}


class BadInput(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"registry.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        return command


def tune_collector() -> None:
    """At Python's default of 700, a large catalog or import spends half its time looking for cycles."""
    gc.set_threshold(20_000)


@click.group("pinledger", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pinledger")
def main() -> None:
    """A private MCP registry where an approval covers exactly the text that was reviewed."""
    tune_collector()
