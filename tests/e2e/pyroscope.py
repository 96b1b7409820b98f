"""A strict stand-in for Pyroscope on loopback, with its default limits.

Its checks follow those of Pyroscope's pkg/validation and of its push API."""

import gzip
import re
import ssl
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield value
            value = shift = 0


def fields_of(data):
    """The values of each field of a protobuf message that has only numbers and strings."""
    fields, at = defaultdict(list), 0

    def take_number():
        nonlocal at
        start = at
        while data[at] >= 128:
            at += 1
        at += 1
        return next(varints(data[start:at]))

    while at < len(data):
        tag, value = take_number(), take_number()
        assert tag & 7 in (0, 2), "wire type"
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    assert at == len(data), "cut short"
    return fields


@dataclass
class Pushed:
    labels: dict
    headers: dict
    id: str
    time_ns: int
    types: list
    samples: list  # each has its functions, innermost first, and its values

    def total_ns(self, function, kind="cpu"):
        column = self.types.index(f"{kind}:nanoseconds")
        return sum(values[column] for stack, values in self.samples if function in stack)


def read_labels(series):
    pairs = [(label[1][0].decode(), label[2][0].decode()) for label in map(fields_of, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= 30, "too many labels, or duplicates"
    for name, value in pairs:
        assert re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name, re.ASCII), "invalid label name"
        assert len(value.encode()) <= 2048, "label value too long"
    assert re.fullmatch(r"[a-zA-Z_:][\w:]*", labels["__name__"]) and labels["service_name"]
    return labels


def read_push(body, headers):
    series, = map(fields_of, fields_of(body)[1])
    sample, = map(fields_of, series[2])
    raw = gzip.decompress(sample[1][0])
    assert len(raw) <= 2_000_000, "over the burst size"
    profile = fields_of(raw)
    strings = [text.decode() for text in profile[6]]
    assert strings[0] == "" and len(profile[2]) <= 16_000, "too many samples"
    assert -3600 < profile[9][0] / 1e9 - time.time() < 600, "outside the ingestion window"
    types = [f"{strings[kind[1][0]]}:{strings[kind[2][0]]}" for kind in map(fields_of, profile[1])]
    assert not any("-" in kind for kind in types)
    functions = {row[1][0]: strings[row[2][0]] for row in map(fields_of, profile[5])}
    locations = {row[1][0]: [functions[fields_of(line)[1][0]] for line in row[4]]
                 for row in map(fields_of, profile[4])}
    assert 0 not in functions and 0 not in locations
    samples = []
    for row in map(fields_of, profile[2]):
        values = list(varints(row[2][0]))
        assert len(values) == len(types) and len(row[3]) <= 100
        stack = [name for id in varints(b"".join(row[1])) for name in locations[id]]
        samples.append((stack, values))
    return Pushed(read_labels(series), headers, str(uuid.UUID(sample[2][0].decode())),
                  profile[9][0], types, samples)


class Pyroscope(ThreadingHTTPServer):
    """`answers` are given first, in turn: each a status, or "hang"."""

    def __init__(self, answers=(), certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.answers = list(answers)
        self.tries = []  # the time and the id of each
        self.taken = []
        self.faults = []
        self.is_closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.is_closed.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        store = self.server
        try:
            assert self.path.endswith("/push.v1.PusherService/Push"), self.path
            assert self.headers["Content-Type"] == "application/proto"
            pushed = read_push(self.rfile.read(int(self.headers["Content-Length"])),
                               dict(self.headers))
        except Exception as fault:
            store.faults.append(fault)
            return self.answer(400, repr(fault))
        store.tries.append((time.monotonic(), pushed.id))
        status = store.answers.pop(0) if store.answers else 200
        if status == "hang":
            return store.is_closed.wait()
        if status == 200:
            store.taken.append(pushed)
        # As a careless proxy might.
        self.answer(status, "" if status == 200 else f"refused {self.headers['Authorization']}")

    def answer(self, status, text):
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "2")
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
