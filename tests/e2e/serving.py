"""Starts a profiler's server on loopback and talks to it; and a stub server of files."""

import contextlib
import functools
import http.client
import http.server
import json
import subprocess
import threading
import urllib.parse

from binaries import library_entry
from harness import TIMEOUT_SECONDS


class Server:
    """The server of sonde or samply, which prints the viewer's URL on stdout."""

    def __init__(self, start, *command, **options):
        self.process = start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        self.url = next((line for line in self.process.stdout if "/from-url/" in line), None)
        assert self.url, self.process.stderr.read()
        self.base = urllib.parse.unquote(self.url.strip().split("?symbolServer=")[1])
        parts = urllib.parse.urlsplit(self.base)
        self.host, self.port, self.prefix = parts.hostname, parts.port, parts.path

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response

    def post(self, route, request):
        response = self.request("POST", self.prefix + route, json.dumps(request),
                                {"Content-Type": "text/plain"})
        assert response.status == 200, response.body
        return json.loads(response.body)

    def symbolicate(self, library, offsets):
        job = {"memoryMap": [[library["debugName"], library["breakpadId"]]],
               "stacks": [[[0, offset] for offset in offsets]]}
        return self.post("/symbolicate/v5", {"jobs": [job]})["results"][0]["stacks"][0]

    def stop(self):
        """Returns what it wrote to stderr."""
        self.process.terminate()
        errors = self.process.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert self.process.returncode == 0, errors
        return errors


def load(sonde, start, path, *options):
    return Server(start, sonde.path, "load", "--no-open", "--port", "0", *options, path)


def serve_binaries(sonde, start, *binaries, options=()):
    """Loads a profile that has no samples, and lists these binaries."""
    path = sonde.directory / "libraries.json"
    path.write_text(json.dumps({"meta": {"preprocessedProfileVersion": 49}, "threads": [],
                                "libs": [library_entry(binary) for binary in binaries]}))
    return load(sonde, start, path, *options)


@contextlib.contextmanager
def file_server(root):
    """Yields its URL, and the list of the paths that it has been asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
