import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from polycue.corpus.recipes import javanese_emotion
from polycue.corpus.recipes.common import Download
from polycue.corpus.recipes.download import download_dataset
from polycue.errors import InputError


def make_zip(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "")
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """A local HTTP server. `events` collects its requests and a test's log messages, in order.

    The statuses in `failures` answer the next requests.
    """
    files = {"/1.zip": make_zip("a/01-01-01_01.mp4"), "/page.zip": b"<html>"}
    events, failures, user_agents = [], [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            events.append(self.path)
            user_agents.append(self.headers["User-Agent"])
            if failures:
                if status := failures.pop(0):  # None closes the connection without a response
                    self.send_response(status)
                    self.send_header("Retry-After", "30" if status == 429 else "0")
                    self.end_headers()
                return
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    def set_archives(checksums):
        base_url = f"http://127.0.0.1:{http_server.server_port}"
        archives = {base_url + path: checksum for path, checksum in checksums.items()}
        monkeypatch.setattr(javanese_emotion, "DOWNLOAD", Download("1 kB", "CC0", archives))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(
            set_archives=set_archives,
            files=files,
            events=events,
            failures=failures,
            user_agents=user_agents,
        )
        http_server.shutdown()


def test_download_logs_size_and_terms_first_and_runs_only_once(server, tmp_path):
    files, events = server.files, server.events
    server.set_archives({"/1.zip": "sha256:" + hashlib.sha256(files["/1.zip"]).hexdigest()})
    directory = download_dataset("javanese_emotion", tmp_path, events.append)
    assert "1 kB" in events[0] and "CC0" in events[0]
    assert events[-1] == "/1.zip"
    assert len(javanese_emotion.read(directory).recordings) == 1
    events.clear()
    assert download_dataset("javanese_emotion", tmp_path, events.append) == directory
    assert events == []


@pytest.mark.parametrize(
    ("checksums", "message"),
    [
        ({"/1.zip": "sha256:" + "0" * 64}, "checksum"),
        ({"/page.zip": None}, "is not a zip file"),
        ({"/1.zip": None, "/2.zip": None}, "404"),
    ],
)
def test_failed_download_creates_no_data_directory(server, tmp_path, checksums, message):
    server.set_archives(checksums)
    with pytest.raises(InputError, match=message):
        download_dataset("javanese_emotion", tmp_path, print)
    assert not (tmp_path / "javanese_emotion").exists()


def test_retry_reuses_completed_archives(server, tmp_path):
    files, events = server.files, server.events
    server.set_archives({"/1.zip": None, "/2.zip": None})
    with pytest.raises(InputError):
        download_dataset("javanese_emotion", tmp_path, print)
    files["/2.zip"] = make_zip("b/02-01-01_01.mp4")
    assert (
        len(javanese_emotion.read(download_dataset("javanese_emotion", tmp_path, print)).recordings)
        == 2
    )
    assert events == ["/1.zip", "/2.zip", "/2.zip"]


def test_transient_failures_are_retried_with_backoff(server, tmp_path, monkeypatch):
    delays = []
    monkeypatch.setattr("polycue.corpus.file_download.time", SimpleNamespace(sleep=delays.append))
    server.set_archives({"/1.zip": None})
    server.failures += [503] * 4
    with pytest.raises(InputError, match="503"):
        download_dataset("javanese_emotion", tmp_path, print)
    server.failures += [None, 429]
    assert download_dataset("javanese_emotion", tmp_path, print).is_dir()
    assert delays == [1, 4, 16, 1, 30]
    assert all(user_agent.startswith("polycue/") for user_agent in server.user_agents)


def test_recipe_without_download_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="avletters has no direct download"):
        download_dataset("avletters", tmp_path, print)
