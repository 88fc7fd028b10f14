"""Runs a command beside a stand-in for GitHub's list of artifacts, in a new network namespace.

$STORE/listed.json has the artifacts. Without that file, the API answers with an error.
"""

import fcntl
import http.server
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlparse

SET_INTERFACE_FLAGS, UP = 0x8914, 1


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url, listed = urlparse(self.path), Path(os.environ["STORE"], "listed.json")
        is_allowed = self.headers["Authorization"] == "Bearer a-job-token" and listed.exists()
        if not is_allowed or url.path != "/repos/us/repo/actions/artifacts":
            self.send_error(403)
            return
        names = parse_qs(url.query)["name"]
        artifacts = [one for one in json.loads(listed.read_text()) if one["name"] in names]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"artifacts": artifacts}).encode())

    def log_message(self, *_):
        pass


with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"GITHUB_API_URL=http://127.0.0.1:{server.server_port}"
    sys.exit(subprocess.call([*sys.argv[1:], "--env", address]))
