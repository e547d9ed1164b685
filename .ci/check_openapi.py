"""`spectacular --validate --fail-on-warn`, which manage.py lacks because its app isn't installed."""

import os

import django
from django.core.management import call_command

django.setup()

from drf_spectacular.management.commands.spectacular import Command  # noqa: E402

call_command(Command(), "--validate", "--fail-on-warn", "--file", os.devnull)
print("The OpenAPI description is valid.")
