"""One local server for the experiment's files, which also stands in for the CDN, DataPipe and Prolific.

DataPipe's rules are those of `api-data`, `api-condition` and `validate-csv` in its repository, with the
validation that a new experiment has.
"""

import csv
import io
import json
import re
from dataclasses import dataclass, field
from http.server import SimpleHTTPRequestHandler

EXPERIMENT = "abc123"
REQUIRED_FIELDS = ["trial_type"]


def refusal(code):
    return 400, {"error": code, "message": "Refused."}


@dataclass
class DataPipe:
    active: bool = True
    assigns_conditions: bool = True
    conditions: int = 2
    conditions_given: int = 0
    files: dict = field(default_factory=dict)

    def reply(self, endpoint, body):
        needed = ["experimentID", "data", "filename"] if endpoint == "data" else ["experimentID"]
        if not all(map(body.get, needed)):
            return refusal("MISSING_PARAMETER")
        if body["experimentID"] != EXPERIMENT:
            return refusal("EXPERIMENT_NOT_FOUND")
        return self._save(body["filename"], body["data"]) if endpoint == "data" else self._condition()

    def _condition(self):
        if not self.assigns_conditions:
            return refusal("CONDITION_ASSIGNMENT_NOT_ACTIVE")
        condition = self.conditions_given % self.conditions
        self.conditions_given += 1
        return 200, {"message": "Success", "condition": condition}

    def _save(self, filename, data):
        if not self.active:
            return refusal("DATA_COLLECTION_NOT_ACTIVE")
        header = next(csv.reader(io.StringIO(data)))
        if not set(REQUIRED_FIELDS) <= set(header):
            return refusal("INVALID_DATA")
        if filename in self.files:
            return refusal("OSF_FILE_EXISTS")
        self.files[filename] = data
        return 201, {"message": "Success"}


class Handler(SimpleHTTPRequestHandler):
    """Its server has `modules`, a `datapipe`, the paths of its `posts`, and `faults`.

    `faults` says what goes wrong with the paths that end in some way: a status, or "silence". A request to
    DataPipe is carried out all the same, as when a gateway gives up waiting.
    """

    def translate_path(self, path):
        if path.startswith("/cdn/"):
            return str(self.server.modules / re.sub(r"@[\d.]+/", "/", path.removeprefix("/cdn/")))
        return super().translate_path(path)

    def _failed(self):
        for ending, fault in list(self.server.faults.items()):
            if self.path.endswith(ending):
                if fault == "silence":
                    self.rfile.read(1)  # until the browser hangs up
                else:
                    self.send_error(fault)
                return True
        return False

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        if self.path.startswith("/submissions/complete"):
            self._send(200, "text/html", "Submitted")
        elif not self._failed():
            super().do_GET()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(self.path)
        endpoint = re.fullmatch(r"/api/(data|condition)/", self.path)[1]
        status, reply = self.server.datapipe.reply(endpoint, body)
        if not self._failed():
            self._send(status, "application/json", json.dumps(reply))

    def log_message(self, *_):
        pass
