import contextlib
import http.server
import json
import threading

import pytest

from sweeps.cluster.jobs import Jobs
from sweeps.errors import BadInput
from tests.end_to_end.commands import free_port


@contextlib.contextmanager
def answering(status, body):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "part"),
    [
        (200, json.dumps({"version": "4", "ray_version": "2.50.0"}), "runs Ray 2.50.0"),
        (401, "Unauthorized", "RAY_AUTH_TOKEN"),
        (403, "Forbidden", "RAY_AUTH_TOKEN"),
        (200, "<html>another program</html>", "Jobs API"),
        (404, "", "Jobs API"),
    ],
)
def test_a_server_that_will_not_do_is_explained(status, body, part):
    with answering(status, body) as address, pytest.raises(BadInput, match=part):
        Jobs(address)


@pytest.mark.parametrize(
    ("form", "part"),
    [("{}", "nothing answers"), ("ray://{}", "give the URL"), ("http://me:secret@{}", "token")],
)
def test_an_address_that_will_not_do_is_explained(form, part):
    with pytest.raises(BadInput, match=part) as caught:
        Jobs(form.format(f"127.0.0.1:{free_port()}"))
    assert "secret" not in str(caught.value)
