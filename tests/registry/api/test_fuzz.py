"""No request gives a 5xx or hangs, and every reply is as its OpenAPI file says.

The application runs in this process, behind the fence: even without a worker, it looks up or fetches some
of the addresses that it is sent.
"""

import json
import re
from functools import partial
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
import schemathesis
import yaml
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections
from hypothesis import given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.media_types import YAML_MEDIA_TYPES
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support import routes
from tests.support.fence import fence as fence
from tests.support.fuzzing import damaged, fuzz, mutated, no_hang, run_all
from tests.support.imports import DOCUMENTS
from tests.support.scene import scene as scene
from tests.support.scene import undone

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
roles = st.sampled_from(["admin"] * 6 + ["owner", "reviewer", "bound gateway"])


@schemathesis.deserializer(*YAML_MEDIA_TYPES)
def yaml_documents(_context, response):
    """An export may hold several, and Schemathesis's own reader takes one."""
    return list(yaml.safe_load_all(response.content))


@pytest.fixture
def application(scene):
    """Keeps the test's transaction open from one request to the next, as Django's test client does."""
    ends = (signals.request_started, signals.request_finished)
    for signal in ends:
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in ends:
        signal.connect(close_old_connections)


def valid_requests(operation, calls):
    """The calls that are this operation's, as the arguments of a case."""
    template = operation.path.replace("servers/{name}", "servers/(?P<name>[^/]+/[^/]+)")
    pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
    for call in calls:
        url = urlsplit(call.path)
        if call.method == operation.method.upper() and (match := re.fullmatch(pattern, url.path)):
            parts = {"path_parameters": match.groupdict(), "query": dict(parse_qsl(url.query))}
            yield (
                parts if call.body is None else parts | {"body": call.body, "media_type": "application/json"}
            )


@st.composite
def generated(draw, operation, valid):
    """Schemathesis's own cases, valid or not, and mostly at the address of a row that exists."""
    case = draw(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    if draw(st.sampled_from([True, True, True, False])):
        case.path_parameters = dict(draw(st.sampled_from(valid))["path_parameters"])
    return case


@st.composite
def nearly_valid(draw, operation, valid):
    """A valid request with a part damaged, which gets further than one made from the schema alone."""
    parts = dict(draw(st.sampled_from(valid)))
    if "body" in parts:
        parts["body"] = draw(mutated(parts["body"]))
    elif places := [(place, name) for place in ("query", "path_parameters") for name in parts[place]]:
        place, name = draw(st.sampled_from(places))
        value = draw(damaged(parts[place][name])).encode(errors="replace").decode()
        parts[place] = parts[place] | {name: value if place == "query" else quote(value) or "a"}
    return operation.Case(**parts)


@pytest.mark.parametrize(
    ("file", "calls_of"),
    [("/api/v1/openapi.json", routes.rest_calls), ("/openapi.yaml", routes.standard_calls)],
)
def test_replies_conform_to_the_openapi_file(scene, application, file, calls_of):
    calls = [*calls_of(scene), *routes.open_calls(scene)]

    def check(case, role):
        with no_hang(), undone():
            case.call_and_validate(headers={"Authorization": f"Bearer {scene.tokens[role]}"}, checks=CHECKS)

    trials = []
    for result in schemathesis.openapi.from_wsgi(file, application).get_all_operations():
        operation = result.ok()
        valid = list(valid_requests(operation, calls))
        assert valid, f"Add {operation.label} to tests/support/routes.py"
        trials += [partial(check, operation.Case(**parts), "admin") for parts in valid]
        for examples, cases in ((3, generated(operation, valid)), (6, nearly_valid(operation, valid))):
            trials.append(fuzz(examples)(given(cases, roles)(lambda case, role: check(case, role))))
    run_all(trials)


def test_an_import_with_odd_parts_is_submitted_as_its_preview_said(world, fence):
    world.configure(outbound=fence.policy)
    api = world.api(world.owner)

    @fuzz(15)
    @given(st.sampled_from(DOCUMENTS).flatmap(mutated))
    def run(document):
        body = {"files": [{"content": json.dumps(document)}]}
        with no_hang(), undone():
            preview, reply = (api.post("/imports", body | {"dryRun": dry}) for dry in (True, False))
        assert reply.status_code in (200, 400)
        assert reply.json() == preview.json()

    run()
