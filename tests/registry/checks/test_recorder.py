"""A report that can't be written holds up no other."""

from dataclasses import replace

import pytest

from registry.checks.recorder import Recorder
from tests.support.mcp_server import tool
from tests.support.worker import wait_for
from tests.support.world import fresh


@pytest.mark.django_db(transaction=True)
def test_a_report_that_breaks_its_batch_loses_no_drift_beside_it(world, server):
    honest, drifting = world.approved(server, name="com.example/honest"), world.approved(server)
    broken = world.begin_check(honest)
    broken = replace(broken, result=replace(broken.result, context=None))
    server.tools.append(tool("late"))
    drift, done = world.begin_check(drifting), []

    recorder = Recorder(done.append)
    recorder.add(broken)
    recorder.add(drift)
    wait_for(lambda: len(done) == 2)
    recorder.stop()
    assert (fresh(honest).state, fresh(drifting).state) == ("approved", "suspended")
