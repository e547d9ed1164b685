"""`serve`, on throwaway data with sample servers."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from registry.cli.address import Address
from registry.cli.startup import open_registry
from registry.cli.supervision import Supervisor

_GREETING = """\
The Pinledger demo is running at {url}
You are signed in already. Press Ctrl-C to stop it and delete its data.

A server to submit:  {to_try.submit_url}
Its secret header:   {to_try.header_name}: {to_try.header_value}
Pull as a gateway:   {to_try.curl}"""
# They say whom a submitted package may be named to.
_KEPT = {f"PINLEDGER_{name}" for name in ("OFFLINE", "ADVISORY_URL", "SIGSTORE_URL", "SIGSTORE_ROOT")}


def run_demo(supervisor: Supervisor, address: Address) -> None:
    supervisor.take_signals()  # so that the folder is removed, however early they come
    with TemporaryDirectory(prefix="pinledger-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        _replace_settings(folder)
        with open_registry("always"):
            from registry.cli import serving
            from registry.demo import hosting, seed, state

            state.mark_database()
            serving.adopt(address)
            host = hosting.SampleHost(state.Rug(folder))
            supervisor.start("sample host", host.run)
            to_try = seed.seed(host)
            to_try.save(folder)
        serving.serve_all(supervisor, address, _GREETING.format(url=address.url, to_try=to_try))


def _replace_settings(folder: Path) -> None:
    for name in [name for name in os.environ if name.startswith("PINLEDGER_") and name not in _KEPT]:
        del os.environ[name]
    os.environ.update(
        PINLEDGER_DATA_DIR=str(folder),
        PINLEDGER_DEMO_STATE=str(folder),
        PINLEDGER_ALLOWED_NETWORKS="127.0.0.0/8,::1/128",
        PINLEDGER_CHECK_INTERVAL="5",
    )
