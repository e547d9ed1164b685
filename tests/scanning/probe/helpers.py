import asyncio
import time

import psutil

from scanning.descriptor import Descriptor
from scanning.outbound import OutboundPolicy
from scanning.probe.prober import Prober
from scanning.probe.records import Remote

LOOPBACK = OutboundPolicy.parse("127.0.0.1")


def probe(url, *, timeout=20, known_digest=None, **remote):
    async def run():
        async with Prober(LOOPBACK, timeout=timeout) as prober:
            return await prober.probe(Remote(url, **remote), known_digest=known_digest)

    return asyncio.run(run())


def names(result):
    return [item.name for item in result.descriptor.items]


def assert_read_in_full(result, server):
    assert result.failure is None
    assert result.descriptor.digest == Descriptor.from_json(server.descriptor).digest


def has_ended(pid):
    """A killed orphan takes a moment to die, and stays a zombie where nothing reaps it."""
    for _ in range(500):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False
