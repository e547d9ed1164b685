"""A loopback listener that keeps what is posted to it."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import standardwebhooks


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/hunter2?key=hunter2"
        self.status, self.secret, self.requests = 204, None, []
        self.accepted = []  # the requests that got a 2xx
        self.called, self.answering = threading.Event(), threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def verified(self):
        return [standardwebhooks.Webhook(self.secret).verify(*request) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = body, dict(self.headers)
        self.server.requests.append(request)
        self.server.called.set()
        self.server.answering.wait()
        if (status := self.server.status) < 300:
            self.server.accepted.append(request)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
