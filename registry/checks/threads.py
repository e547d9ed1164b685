"""Database work in a worker's own threads, which outlive any failure."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import OperationalError, close_old_connections

logger = logging.getLogger(__name__)
_T = TypeVar("_T")


async def off_loop(work: Callable[..., _T], *arguments: object) -> _T:
    """Runs database work on a thread."""

    def run() -> _T:
        try:
            return work(*arguments)
        finally:
            close_old_connections()

    return await asyncio.to_thread(run)


@contextmanager
def surviving(work: str) -> Iterator[None]:
    """Logs a failure in the block, and carries on after it."""
    try:
        yield
    except OperationalError as error:
        logger.warning("%s is waiting for the database: %s", work, " ".join(str(error).split()))
    except Exception:
        logger.exception("%s failed.", work)
    finally:
        close_old_connections()
