"""The SDK's own client, in either era, as a blocking object."""

import json
import os
import sys
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp_types import ElicitResult

from tests.support.services import wait_until

ERAS = ("legacy", "auto")  # the guard answers `server/discover`, so "auto" is the modern era
GUARD = [str(Path(sys.executable).with_name("pinledger")), "guard"]


def guard_environment(folder, token, **variables):
    homes = {name: str(folder) for name in ("HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")}
    return {"PATH": os.environ["PATH"], "PINLEDGER_TOKEN": token, **homes, **variables}


def text_of(result):
    return "\n".join(block.text for block in result.content)


def refusal(result):
    """The code of the guard's refusal, or None."""
    code = (result.meta or {}).get("pinledger/refusal", {}).get("code")
    assert not code or (result.is_error and code in text_of(result))
    return code


class Agent:
    """`answer` is what its person says to each question, or a function; with None, it can't ask."""

    def __init__(self, server, era="auto", answer=None):
        self.answer, self.questions, self.notices = answer, [], []
        asks = self._ask if answer else None
        self.client = Client(
            server, mode=era, cache=None, elicitation_callback=asks, message_handler=self._hear
        )

    async def _ask(self, _, params):
        self.questions.append(params.message)
        action = await anyio.to_thread.run_sync(self.answer) if callable(self.answer) else self.answer
        return ElicitResult(action=action)

    async def _hear(self, message):
        self.notices.append(getattr(message, "method", message))

    @asynccontextmanager
    async def _connected(self):
        async with self.client:
            yield

    def __enter__(self):
        with ExitStack() as stack:
            self.portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self.portal.wrap_async_context_manager(self._connected()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def listen(self):
        if self.client.protocol_version >= "2026":
            listening = self.client.listen(tools_list_changed=True, prompts_list_changed=True)
            self._stack.enter_context(self.portal.wrap_async_context_manager(listening))

    @property
    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def call(self, name, /, **arguments):
        return self.portal.call(partial(self.client.call_tool, name, arguments, read_timeout_seconds=30))

    def wait_for_tools(self, *names):
        wait_until(lambda: sorted(self.tools) == sorted(names), f"the tools {names}", 15)


class GuardedAgent(Agent):
    def __init__(self, registry, token, folder, *options, variables=None, **more):
        self._errors = folder / f"errors-{id(self)}"
        self._stream = self._errors.open("w")
        command, *arguments = *GUARD, "--registry", registry, *map(str, options)
        env = guard_environment(folder, token, **(variables or {}))
        process = StdioServerParameters(command=command, args=arguments, env=env)
        super().__init__(stdio_client(process, errlog=self._stream), **more)

    def __exit__(self, *_):
        super().__exit__()
        self._stream.close()
        print(self.stderr)  # pytest shows it on a failure
        assert "Traceback" not in self.stderr

    @property
    def stderr(self):
        return self._errors.read_text()

    @property
    def log(self):
        return [json.loads(line) for line in self.stderr.splitlines() if line.startswith("{")]
