import asyncio
import sys

import pytest

from scanning.probe.prober import Prober
from scanning.probe.records import Command, Dialect
from tests.scanning.probe.helpers import LOOPBACK, names, probe
from tests.support import everything, sdk_servers
from tests.support.mcp_server import LEGACY, MODERN, REVISIONS


def probe_stdio(*argv):
    result = asyncio.run(Prober(LOOPBACK).probe_command(Command(argv)))
    assert result.failure is None
    return result


@pytest.fixture(scope="module")
def sdk_on_stdio():
    return probe_stdio(sys.executable, sdk_servers.__file__)


def test_an_sdk_server_is_read_on_stdio(sdk_on_stdio):
    assert names(sdk_on_stdio) == ["add", "greet", "note"]
    assert sdk_on_stdio.descriptor.instructions == sdk_servers.INSTRUCTIONS
    assert sdk_on_stdio.context["serverInfo"]["name"] == "sdk-sample"
    assert [resource["name"] for resource in sdk_on_stdio.context["resources"]] == ["index"]


@pytest.mark.parametrize("options", [{}, {"json_response": True}, {"stateless_http": True}])
def test_an_sdk_server_has_one_digest_in_every_revision(sdk_on_stdio, options):
    with sdk_servers.serve(sdk_servers.build().streamable_http_app(**options)) as url:
        assert probe(url).dialect == Dialect("streamable-http", MODERN)
        for revision in REVISIONS:
            result = probe(url, dialect=Dialect("streamable-http", revision))
            assert (result.failure, result.dialect.protocol_version) == (None, revision)
            assert result.descriptor.digest == sdk_on_stdio.descriptor.digest


def test_an_sdk_server_on_legacy_sse_is_found_without_a_hint(sdk_on_stdio):
    with sdk_servers.serve(sdk_servers.build().sse_app(), "/sse") as url:
        result = probe(url)
    assert (result.failure, result.dialect) == (None, Dialect("sse", LEGACY))
    assert result.descriptor.digest == sdk_on_stdio.descriptor.digest


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_the_reference_server_has_one_digest_on_every_transport(transport):
    on_stdio = probe_stdio(everything.program())
    assert {"echo", "get-roots-list", "trigger-sampling-request"} <= set(names(on_stdio))
    with everything.serve(transport) as url:
        for dialect in (None, *(Dialect(transport, revision) for revision in REVISIONS)):
            result = probe(url, dialect=dialect)
            assert (result.failure, result.dialect.transport) == (None, transport)
            assert result.descriptor.digest == on_stdio.descriptor.digest
