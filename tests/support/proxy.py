"""An HTTP proxy on loopback. Whatever host it is asked for, it connects to that port on loopback."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.asked.append(self.path.rpartition(":")[0])
        allowed = self.headers["Proxy-Authorization"] == self.server.authorization
        self.send_response(self.server.status if allowed else 407)
        self.end_headers()
        if allowed and self.server.status == 200:
            port = int(self.path.rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
                other = {upstream: self.connection, self.connection: upstream}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    def log_message(self, *_):
        pass


@contextmanager
def loopback_proxy():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.asked, proxy.status, proxy.authorization = [], 200, None
        proxy.address = f"127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy
        proxy.shutdown()
