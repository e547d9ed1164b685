#!/usr/bin/env python
"""Django's own commands, on Pinledger's settings."""

import os
import sys

from django.core.management import execute_from_command_line

from registry.config import ConfigError

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "registry.settings")
    try:
        execute_from_command_line(sys.argv)
    except ConfigError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
