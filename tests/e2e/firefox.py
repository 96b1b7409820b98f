"""Drives a headless Firefox over a local socket, by WebDriver BiDi."""

import base64
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from browser import TIMEOUT_SECONDS, Browser
from harness import wait_until

PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "ui.systemUsesDarkTheme": 0,
               "fission.autostart": False, "dom.ipc.processPrelaunch.enabled": False}
KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008",
        "Control": "\ue009", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011",
        "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


class Firefox(Browser):
    def __init__(self, program):
        websocket = pytest.importorskip("websocket", reason="python3-websocket is not installed")
        super().__init__()
        home = Path(self.home.name)
        (home / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            [program, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port=0"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(home)})
        announcement = home / "WebDriverBiDiServer.json"
        wait_until(lambda: announcement.exists() and "}" in announcement.read_text(), "Firefox")
        port = json.loads(announcement.read_text())["ws_port"]
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session", timeout=TIMEOUT_SECONDS, suppress_origin=True,
            skip_utf8_validation=True)
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", contexts=[self.context], events=[
            "log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"])
        self.resize(1280, 900)

    def send(self, command):
        self.socket.send(json.dumps(command))

    def receive(self):
        return self.socket.recv()

    def ask_to_end(self):
        self.call("browser.close")
        self.socket.shutdown()

    def navigate(self, url):
        self.opened_ms = time.time() * 1000
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self.call("script.evaluate", target={"context": self.context}, awaitPromise=True,
                           expression=f"(async () => JSON.stringify([await ({expression})]))()")
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])[0]

    def resize(self, width, height):
        self.call("browsingContext.setViewport", context=self.context,
                  viewport={"width": width, "height": height})

    def act(self, source, actions):
        self.call("input.performActions", context=self.context,
                  actions=[{**source, "actions": actions}])

    def move_pointer(self, kind, places, presses):
        """It is down from the first place to the last."""
        moves = [{"type": "pointerMove", "x": x, "y": y} for x, y in places]
        down, up = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
        self.act({"type": "pointer", "id": kind, "parameters": {"pointerType": kind}},
                 [moves[0], down, *moves[1:], up] if presses else moves)

    def point_at(self, x, y):
        self.move_pointer("mouse", [(x, y)], presses=False)

    def press_and_release(self, x, y, to_x):
        self.move_pointer("mouse", list(dict.fromkeys([(x, y), (to_x, y)])), presses=True)

    def tap(self, x, y):
        self.move_pointer("touch", [(x, y)], presses=True)
        self.settle()

    def press(self, *keys):
        actions = []
        for name in keys:
            chord = [KEYS.get(key, key) for key in (name.split("+") if "+" in name[1:] else [name])]
            actions += [{"type": "keyDown", "value": key} for key in chord]
            actions += [{"type": "keyUp", "value": key} for key in reversed(chord)]
        self.act({"type": "key", "id": "keys"}, actions)
        self.settle()

    def screenshot(self):
        answer = self.call("browsingContext.captureScreenshot", context=self.context)
        return base64.b64decode(answer["data"])

    def requests(self):
        return {event["request"]["url"] for event in self.seen("network.beforeRequestSent")}

    def problems(self):
        # It tells of earlier pages' errors again, when their process takes on another page.
        errors = [one for one in self.seen("log.entryAdded") if one["timestamp"] >= self.opened_ms]
        return errors + self.seen("browsingContext.userPromptOpened")
