"""Chromium and Firefox behind the few things that a person does to a page.

Playwright drives only its own build of Firefox, so the installed one is driven through WebDriver BiDi.
"""

import base64
import itertools
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from study_fixtures import browser, needs_browser

DESKTOP, PHONE, PHONE_SIDEWAYS = (1280, 720), (360, 600), (640, 320)
FIREFOX = os.environ.get("FIREFOX_EXECUTABLE") or shutil.which("firefox") or shutil.which("firefox-esr")
BROWSERS = [
    pytest.param("chromium", marks=needs_browser),
    pytest.param("firefox", marks=pytest.mark.skipif(not FIREFOX, reason="there is no Firefox on the PATH")),
]
_SECONDS = 60
_PRECEDING = 2  # of compareDocumentPosition
_WEBDRIVER_KEYS = {"Tab": 4, "Shift": 8, "Enter": 7, "ArrowLeft": 18, "ArrowUp": 19, "ArrowRight": 20, "ArrowDown": 21}
_OFFLINE = {"network.dns.disabled": True, "services.settings.server": "data:,#remote-settings-dummy/v1"}
_FIREFOX_ENVIRONMENT = {
    "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",  # lets that server be replaced
    "MOZ_WEBGL_FORCE_EGL": "1",  # WebGL without a display
    "EGL_PLATFORM": "surfaceless",
}


def until(condition):
    deadline = time.monotonic() + _SECONDS
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return outcome


class Page:
    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def box(self, selector):
        """Its left, top, right and bottom."""
        rectangle = f"document.querySelector({selector!r}).getBoundingClientRect()"
        return self.evaluate(f"['left', 'top', 'right', 'bottom'].map((edge) => {rectangle}[edge])")

    def middle(self, selector):
        left, top, right, bottom = self.box(selector)
        return round((left + right) / 2), round((top + bottom) / 2)

    def tap(self, selector):
        self.touch([self.middle(selector)])

    def tab_to(self, selector):
        """Backwards if it lies before the focus, since past the page's end lie the browser's own controls."""
        for _ in range(40):
            place = self.evaluate(
                f"document.activeElement.compareDocumentPosition(document.querySelector({selector!r}))"
            )
            if place == 0:
                return
            self.press("Shift+Tab" if place == _PRECEDING else "Tab")
        raise AssertionError(f"The keyboard does not reach {selector}.")


class Chromium(Page):
    def __init__(self, page):
        self.page, self._session = page, page.context.new_cdp_session(page)

    def open(self, path, size):
        self.page.set_viewport_size({"width": size[0], "height": size[1]})
        self.page.goto(path.as_uri())

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def press(self, key):
        self.page.keyboard.press(key)

    def touch(self, *fingers):
        """Each finger is the points that it passes."""
        for step, points in enumerate([*zip(*fingers, strict=True), ()]):
            kind = "touchStart" if step == 0 else "touchMove" if points else "touchEnd"
            if kind == "touchEnd" and step > 1:
                time.sleep(0.2)  # a finger that leaves while moving flings, and the next tap only stops that
            touches = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)]
            self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    def download(self, action):
        with self.page.expect_download() as download:
            action()
        return download.value.path().read_text(encoding="utf-8")

    def choose_file(self, action, path):
        with self.page.expect_file_chooser() as chooser:
            action()
        chooser.value.set_files(path)

    def screenshot(self):
        return self.page.screenshot()

    def pdf(self):
        return self.page.pdf()


class Firefox(Page):
    def __init__(self, socket, downloads):
        self._socket, self._downloads, self._numbers, self.events = socket, downloads, itertools.count(), []
        self._send("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": {"file": "dismiss"}}})
        self._send("session.subscribe", events=["log.entryAdded", "input.fileDialogOpened"])
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(_SECONDS))).get("id") != number:
            self.events.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]

    def _perform(self, *sources):
        self._send("input.performActions", context=self._context, actions=sources)

    def open(self, path, size):
        self._send("browsingContext.setViewport", context=self._context, viewport={"width": size[0], "height": size[1]})
        self._send("browsingContext.navigate", context=self._context, url=path.as_uri(), wait="complete")

    def evaluate(self, expression):
        script = f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        outcome = self._send("script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True)
        assert outcome["type"] == "success", outcome
        return json.loads(outcome["result"]["value"])

    def press(self, key):
        values = [chr(0xE000 + _WEBDRIVER_KEYS[name]) if name[1:] else name for name in key.split("+")]
        actions = [{"type": kind, "value": value} for kind in ("keyDown", "keyUp") for value in values]
        self._perform({"type": "key", "id": "keys", "actions": actions})

    def touch(self, *fingers):
        sources = []
        for finger, points in enumerate(fingers):
            first, *moves = [{"type": "pointerMove", "x": x, "y": y} for x, y in points]
            actions = [first, {"type": "pointerDown", "button": 0}, *moves, {"type": "pointerUp", "button": 0}]
            touch = {"pointerType": "touch"}
            sources.append({"type": "pointer", "id": f"finger {finger}", "parameters": touch, "actions": actions})
        self._perform(*sources)

    def download(self, action):
        before = set(self._downloads.iterdir())
        action()
        return until(lambda: "".join(path.read_text("utf-8") for path in set(self._downloads.glob("*.jsonl")) - before))

    def choose_file(self, action, path):
        earlier = len(self.events)
        action()
        (dialog,) = until(lambda: self.evaluate("1") and [e for e in self.events[earlier:] if "element" in e])
        self._send("input.setFiles", context=self._context, element=dialog["element"], files=[str(path)])

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot", context=self._context)["data"])

    def pdf(self):
        return base64.b64decode(self._send("browsingContext.print", context=self._context)["data"])


@contextmanager
def opened(name, folder):
    """A page of that browser, with its profile in `folder`. No script may fail."""
    if name == "chromium":
        with browser(folder, has_touch=True) as page:
            yield Chromium(page)
        return
    from websockets.sync.client import connect

    (downloads := folder / "downloads").mkdir()
    settings = _OFFLINE | {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    settings |= {
        "browser.download.alwaysOpenPanel": False,
        "webgl.force-enabled": True,
        "dom.w3c_touch_events.enabled": 1,
    }
    (folder / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in settings.items()))
    command = [FIREFOX, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port=0", "about:blank"]
    environment = os.environ | _FIREFOX_ENVIRONMENT
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            address = folder / "WebDriverBiDiServer.json"
            port = json.loads(until(lambda: address.exists() and address.read_text()))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", max_size=None, proxy=None) as socket:
                yield (page := Firefox(socket, downloads))
                assert not [
                    event for event in page.events if event.get("type") == "javascript" and event["level"] == "error"
                ]
        finally:
            process.terminate()
