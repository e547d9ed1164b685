"""What a command does before it touches the registry. Importing this loads no Django."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from registry.cli import BadInput
from registry.errors import Refusal
from scanning.text import visible

if TYPE_CHECKING:
    from registry.cli.database import Upgrade


def load_settings() -> None:
    import django

    from registry.config import ConfigError

    os.environ["DJANGO_SETTINGS_MODULE"] = "registry.settings"  # one in the shell is another project's
    try:
        django.setup()
    except ConfigError as error:
        raise BadInput(str(error)) from None


@contextmanager
def open_registry(upgrade: "Upgrade" = "if-empty") -> Iterator[None]:
    """Loads the settings and checks the database. Any refusal inside becomes a message and exit 2."""
    load_settings()
    from django.db import DatabaseError

    from registry.cli import database

    try:
        database.prepare(upgrade)
        yield
    except Refusal as refusal:
        raise BadInput(visible(str(refusal))) from None
    except DatabaseError as error:
        raise database.unusable(error) from None
    finally:
        database.disconnect()


def one_line(error: BaseException, password: str | None = None) -> str:
    text = str(error).replace(password, "***") if password else str(error)
    return visible(text.strip().partition("\n")[0]).rstrip(".")
