"""What the tests and the benchmarks ask of a browser, whichever protocol drives it."""

import abc
import json
import subprocess
import tempfile
from typing import Any

TIMEOUT_SECONDS = 120
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# Asked of the page itself, since a load event could be a late one of the page before.
UNTIL_LOADED = """document.readyState === "complete" ||
  new Promise(done => addEventListener("load", () => setTimeout(done)))"""
UNTIL_NOT_BUSY = """(async () => {
  while (document.querySelector("[aria-busy]")) await new Promise(requestAnimationFrame);
})()"""


class Browser(abc.ABC):
    """One tab that can reach no other host.

    Its input is the user's own: it goes through hit testing and focus. Both protocols are numbered
    JSON commands, with events between the answers.
    """

    process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.home = tempfile.TemporaryDirectory(prefix="sonde-browser-", ignore_cleanup_errors=True)
        self.last_id = 0
        self.events: list[dict[str, Any]] = []

    @abc.abstractmethod
    def send(self, command: dict[str, Any]) -> None: ...

    @abc.abstractmethod
    def receive(self) -> str | bytes: ...

    @abc.abstractmethod
    def ask_to_end(self) -> None: ...

    @abc.abstractmethod
    def navigate(self, url: str) -> None: ...

    @abc.abstractmethod
    def evaluate(self, expression: str) -> Any: ...

    @abc.abstractmethod
    def resize(self, width: int, height: int) -> None: ...

    @abc.abstractmethod
    def point_at(self, x: float, y: float) -> None: ...

    @abc.abstractmethod
    def press_and_release(self, x: float, y: float, to_x: float) -> None:
        """A click, if it goes nowhere. It does not wait for the page, which it may leave."""

    @abc.abstractmethod
    def tap(self, x: float, y: float) -> None: ...

    @abc.abstractmethod
    def press(self, *keys: str) -> None:
        """Each is a character, or a name such as "Enter", perhaps after "Shift+" or "Control+"."""

    @abc.abstractmethod
    def screenshot(self) -> bytes: ...

    @abc.abstractmethod
    def requests(self) -> set[str]:
        """Those since the page was opened."""

    @abc.abstractmethod
    def problems(self) -> list[Any]:
        """Errors, warnings and dialogs since then."""

    def close(self) -> None:
        self.ask_to_end()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.home.cleanup()

    def call(self, method: str, **parameters: Any) -> Any:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": parameters})
        while (message := json.loads(self.receive())).get("id") != self.last_id:
            if "method" in message:
                self.events.append(message)
        assert "error" not in message, (method, message)
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, url: str) -> None:
        """Loads it afresh. Returns once the page is no longer busy, and has been drawn."""
        if "#" in url:
            self.navigate("about:blank")
        self.events.clear()
        self.navigate(url)
        self.wait_for_page()

    def has_document(self, url: str) -> bool:
        try:
            return bool(self.evaluate("location.href").startswith(url))
        except AssertionError:  # it is between two documents
            return False

    def wait_for_page(self) -> None:
        self.evaluate(UNTIL_LOADED)
        self.evaluate(f"{UNTIL_NOT_BUSY}.then(() => {NEXT_FRAME})")

    def drag(self, x: float, y: float, to_x: float) -> None:
        self.press_and_release(x, y, to_x)
        self.settle()

    def settle(self) -> None:
        self.evaluate(NEXT_FRAME)
