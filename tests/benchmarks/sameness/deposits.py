"""A made-up deposit, served on the loopback interface."""

import hashlib
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(served, downloads, monkeypatch):
    """Point each of a dataset's downloads at the file in `served` that has its key as a name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        for part, one in list(downloads.items()):
            content = (served / part).read_bytes()
            url = f"http://127.0.0.1:{http.server_port}/{part}"
            checksum = f"md5:{hashlib.md5(content).hexdigest()}"
            monkeypatch.setitem(downloads, part, one._replace(url=url, checksum=checksum, size=len(content)))
        monkeypatch.setenv("READOUTBENCH_DATA", str(served.parent / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        http.shutdown()
