import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

FETCH = """
import time
time.sleep = lambda _: None  # between the library's retries
from shapes.common.hub import ModelFiles
try:
    print(ModelFiles("some/model").find("absent.json"))
    ModelFiles("some/model").find("config.json")
except ValueError as error:
    print(error)
"""


class CutsOff(BaseHTTPRequestHandler):
    """Promises a file, and hangs up before its body. Like a mirror, it sends a bare 404."""

    def do_HEAD(self):
        if "absent" in self.path:
            self.send_error(404)
            return
        self.send_response(200)
        for header in (("X-Repo-Commit", "a" * 40), ("ETag", '"b"'), ("Content-Length", "1000")):
            self.send_header(*header)
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), CutsOff) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_404_means_no_such_file_and_a_download_that_is_cut_off_gives_its_cause(
    endpoint, tmp_path
):
    local = {k: v for k, v in os.environ.items() if "HF_" not in k and "PROXY" not in k.upper()}
    local |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_XET": "1"}
    done = subprocess.run([sys.executable, "-c", FETCH], env=local, capture_output=True, text=True)
    assert done.stdout.startswith("None\n")
    assert "the Hub did not give config.json: peer closed connection" in done.stdout
    assert "Traceback" not in done.stderr
