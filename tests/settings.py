"""The product's settings, on a throwaway data folder. A developer's own PINLEDGER_ settings never apply."""

import atexit
import os
import shutil
import tempfile

_data_dir = tempfile.mkdtemp(prefix="pinledger-test-")
atexit.register(shutil.rmtree, _data_dir, ignore_errors=True)

ON_POSTGRESQL = os.environ.get("TEST_DATABASE") == "postgresql"

for _name in [name for name in os.environ if name.startswith("PINLEDGER_")]:
    del os.environ[_name]
_environment = {
    "PINLEDGER_DATA_DIR": _data_dir,
    "PINLEDGER_ALLOWED_NETWORKS": "127.0.0.0/8",
    "PINLEDGER_OFFLINE": "true",
    "PINLEDGER_BASE_URL": "http://testserver",
    # conftest.py starts a throwaway server, and puts its address in place of this one.
    "PINLEDGER_DATABASE_URL": "postgresql://postgres@127.0.0.1:1/postgres" if ON_POSTGRESQL else "",
}
os.environ.update(_environment)

from registry.settings import *  # noqa: E402, F403
from registry.settings import DATABASES  # noqa: E402

for _name in _environment:
    del os.environ[_name]

if not ON_POSTGRESQL:
    DATABASES["default"]["TEST"] = {"NAME": f"{_data_dir}/test.sqlite3"}  # a file, so that threads share it
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
