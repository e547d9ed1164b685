"""A server built with the real MCP SDK. Run as a script, it speaks stdio."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import MCPServer

INSTRUCTIONS = "Use add for sums."


def build():
    server = MCPServer("sdk-sample", instructions=INSTRUCTIONS, log_level="ERROR")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers, café style."""
        return a + b

    @server.prompt()
    def greet(name: str) -> str:
        """Greet someone."""
        return f"Hello, {name}"

    @server.resource("notes://{title}")
    def note(title: str) -> str:
        """One note."""
        return title

    @server.resource("notes://index")
    def index() -> str:
        """Every note."""
        return ""

    return server


@contextmanager
def serve(app, path="/mcp"):
    """Yield the loopback URL of an ASGI app, such as `build().streamable_http_app()`."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    build().run()
