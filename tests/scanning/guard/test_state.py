"""What a guard remembers between runs: where credentials go, names, and the registry's key."""

import subprocess

from scanning import signing
from tests.scanning.client.signed_registry import TOKEN, SignedRegistry
from tests.scanning.guard.agent import GUARD, GuardedAgent, guard_environment, refusal, text_of
from tests.scanning.guard.servers import EchoServer
from tests.support.mcp_server import tool
from tests.support.services import wait_until

SECRET = "--secret=com.example/docs:X-Key=KEY"
VARIABLES = {"KEY": "given-for-the-first"}


def test_a_credential_does_not_follow_a_server_to_another_origin(stack, registry, guard):
    first, second = (stack.enter_context(EchoServer([tool()])) for _ in range(2))
    advice = f"--send-to com.example/docs={second.url.removesuffix('/mcp')}"
    registry.publish(first.approved())
    with guard(SECRET, variables=VARIABLES) as agent:
        assert refusal(agent.call("docs__search", query="a")) is None
        registry.publish(second.approved(version="2.0.0"))
        wait_until(lambda: second.requests or advice in agent.stderr, "the move")
        assert second.requests == []
    with guard(SECRET, variables=VARIABLES) as agent:
        assert advice in text_of(agent.call("docs__search", query="a"))
    assert second.requests == []
    with guard(SECRET, *advice.split(), variables=VARIABLES) as agent:
        assert refusal(agent.call("docs__search", query="a")) is None
    assert second.calls[0].headers["x-key"] == VARIABLES["KEY"]


def test_a_name_taken_under_one_registry_is_free_under_another(stack, registry, guard, tmp_path):
    server = stack.enter_context(EchoServer([tool()]))
    registry.publish(server.approved("com.example/docs"))
    other = stack.enter_context(SignedRegistry(server.approved("com.other/docs")))
    for agent in (guard(), GuardedAgent(other.url, TOKEN, tmp_path)):
        with agent:
            assert list(agent.tools) == ["docs__search"]


def test_a_new_registry_at_the_same_address_is_refused_with_a_way_out(stack, registry, guard, tmp_path):
    registry.publish(stack.enter_context(EchoServer([tool()])).approved())
    with guard():
        registry.status = 503
    next(tmp_path.rglob("catalog-*.json")).unlink()  # a new registry has new tokens
    registry.rotate(endorsed=False)
    with guard() as agent:  # which finds out only after its start
        registry.status = None
        wait_until(lambda: "not the pinned one" in agent.stderr, "the complaint")
        assert "--key" in text_of(agent.call("docs__search", query="a"))
    command, pipes = [*GUARD, "--registry", registry.url], dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=guard_environment(tmp_path, TOKEN), text=True, **pipes) as process:
        assert process.wait(30) == 1
        message = process.stderr.read()
    assert "--key" in message
    assert str(next(tmp_path.rglob("pins.json")).parent) in message
    new_key = signing.public_jwk(registry.key)["kid"]
    for options in ([f"--key={new_key}"], []):
        with guard(*options) as agent:
            assert list(agent.tools) == ["docs__search"]
