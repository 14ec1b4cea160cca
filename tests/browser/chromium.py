"""Headless Chromium on a page served from loopback, running whatever scripts a test sends it."""

import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
from base64 import b64decode, b64encode
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

_FLAGS = """--headless --enable-unsafe-webgpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server""".split()
_PAGE = Path(__file__).with_name("driver.html").read_bytes()
_PATIENCE = 300
_READ_PAGE = """
const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: page }));
let fault;
frame.contentWindow.onerror = (message) => (fault = message);
while (!fault && !frame.contentDocument.body?.innerText.match(until)) await new Promise((wake) => setTimeout(wake, 50));
if (fault) throw new Error(fault);
return frame.contentDocument.body.innerText;
"""


class ScriptError(Exception):
    """What a script threw, as `Name: message`."""


class Chromium:
    def __init__(self):
        self.fetched = []
        """The path of each file that the page has asked for."""
        self.scripts = queue.Queue()
        self.answers = queue.Queue()

    def run(self, script, **names):
        """Runs the body of an async function. A NumPy array is `{dtype, shape, data}` there, in either direction."""
        self.scripts.put(json.dumps({"script": script, "names": names}, default=_from_array).encode())
        answer = json.loads(self.answers.get(timeout=_PATIENCE), object_hook=_to_array)
        if "error" in answer:
            raise ScriptError(answer["error"])
        return answer.get("result")

    def read_page(self, page, until=r"\S"):
        """The text of a page, once it matches `until`."""
        return self.run(_READ_PAGE, page=page, until=until)


def _from_array(array):
    return {"dtype": array.dtype.name, "shape": array.shape, "data": b64encode(array.tobytes()).decode()}


def _to_array(entry):
    if entry.keys() != {"dtype", "shape", "data"}:
        return entry
    return np.frombuffer(b64decode(entry["data"]), entry["dtype"]).reshape(entry["shape"])


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, browser, *arguments, **options):
        self.browser = browser
        super().__init__(*arguments, **options)

    def do_GET(self):
        if self.path == "/":
            return self._send(_PAGE, "text/html")
        self.browser.fetched.append(self.path)
        return super().do_GET()

    def do_POST(self):
        """The page hands in its answer, if it has one, and waits for its next script."""
        if answer := self.rfile.read(int(self.headers["Content-Length"])):
            self.browser.answers.put(answer)
        if script := self.browser.scripts.get():
            self._send(script, "application/json")

    def _send(self, body, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def chromium(folder):
    """Serves `folder`, and gives a `Chromium` whose page is at its root."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "the tests need Chromium on PATH; scripts/test installs it"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium brings its own software adapter, and must not find the Vulkan driver that the other tests use.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("VK_", "LD_LIBRARY"))}
    browser = Chromium()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, browser, directory=folder)) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [program, *_FLAGS, *as_root, f"--user-data-dir={profile}", f"http://127.0.0.1:{server.server_port}/"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, start_new_session=True, **quiet) as process:
            try:
                yield browser
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                browser.scripts.put(None)
                server.shutdown()
