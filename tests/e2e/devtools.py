"""Drives a headless Chromium over a pipe, by its DevTools protocol."""

import base64
import fcntl
import json
import os
import select
import subprocess
from typing import Any

from browser import TIMEOUT_SECONDS, Browser

OPTIONS = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
           "--disable-component-update", "--no-proxy-server",
           "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
           *(["--no-sandbox"] if os.geteuid() == 0 else [])]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
MODIFIERS = {"": 0, "Control": 2, "Shift": 8}


class Chromium(Browser):
    def __init__(self, program: str) -> None:
        super().__init__()
        its_input, self.commands = os.pipe()
        self.answers, its_output = os.pipe()

        def connect() -> None:
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 5) for fd in (its_input, its_output)]
            os.dup2(copies[0], 3)
            os.dup2(copies[1], 4)

        self.process = subprocess.Popen(
            [program, *OPTIONS, "--remote-debugging-pipe",
             f"--user-data-dir={self.home.name}"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            preexec_fn=connect, close_fds=False)
        os.close(its_input)
        os.close(its_output)
        self.unread = b""
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 900)

    def send(self, command: dict[str, Any]) -> None:
        os.write(self.commands, json.dumps(command | self.session).encode() + b"\0")

    def receive(self) -> bytes:
        while b"\0" not in self.unread:
            is_ready = select.select([self.answers], [], [], TIMEOUT_SECONDS)[0]
            part = os.read(self.answers, 1 << 20) if is_ready else b""
            assert part, "Chromium has ended, or does not answer"
            self.unread += part
        text, self.unread = self.unread.split(b"\0", 1)
        return text

    def ask_to_end(self) -> None:
        os.close(self.commands)
        os.close(self.answers)

    def navigate(self, url: str) -> None:
        assert "errorText" not in self.call("Page.navigate", url=url)

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True,
                           returnByValue=True)
        assert "exceptionDetails" not in answer, answer["result"].get("description")
        return answer["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def mouse(self, kind: str, x: float, y: float, **details: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **details)

    def point_at(self, x: float, y: float) -> None:
        self.mouse("mouseMoved", x, y)

    def press_and_release(self, x: float, y: float, to_x: float) -> None:
        self.mouse("mousePressed", x, y, button="left", buttons=1, clickCount=1)
        if to_x != x:
            self.mouse("mouseMoved", to_x, y, button="left", buttons=1)
        self.mouse("mouseReleased", to_x, y, button="left", clickCount=1)

    def tap(self, x: float, y: float) -> None:
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()

    def press(self, *keys: str) -> None:
        for name in keys:
            modifier, key = name.split("+") if "+" in name[1:] else ("", name)
            text = "\r" if key == "Enter" else key if len(key) == 1 and not modifier else ""
            code = ord(key.upper()) if modifier == "Control" else KEY_CODES.get(key, 0)
            details = {"key": key, "windowsVirtualKeyCode": code, "modifiers": MODIFIERS[modifier]}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **details)
            self.call("Input.dispatchKeyEvent", type="keyUp", **details)
        self.settle()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def requests(self) -> set[str]:
        return {event["request"]["url"] for event in self.seen("Network.requestWillBeSent")}

    def problems(self) -> list[Any]:
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
        return [event for kind in kinds for event in self.seen(kind)]
