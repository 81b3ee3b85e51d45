"""Downloads, from a server on loopback. The publishers' addresses are never contacted."""

import hashlib
import http.server
import signal
import threading

import pytest

from emery.datasets import _texts, load_imdb
from emery.vision.datasets import CIFAR10, EMNIST, MNIST

from .published_files import (
    IMDB_FILES,
    cifar10_files,
    files_under,
    mnist_files,
    tar_bytes,
    write_files,
    zip_bytes,
)

MNIST_FILES = mnist_files("train", 9) | mnist_files("t10k", 4)


class Publisher(http.server.BaseHTTPRequestHandler):
    """Serves /MANNER/NAME, where the manner is "whole" or a way of failing."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, manner, name = self.path.split("/")
        if manner == "absent":
            self.send_error(404)
            return
        content = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"whole": content, "wrong": content[::-1]}.get(manner, content[:20]))
        if manner == "interrupted":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            self.rfile.read()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Publishes small data sets, and points the loaders at them."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        server.files = dict(MNIST_FILES)

        def publish(name, content, algorithm):
            server.files[name] = content
            return f"{server.url}/whole/{name}", hashlib.new(algorithm, content).hexdigest()

        # Members that would lead a careless unpacker out of its folder.
        astray = {"../out.txt": b"", "link": "..", "link/linked.txt": b""}
        cifar = cifar10_files() | astray
        cifar["../../test_batch.bin"] = cifar.pop("cifar-10-batches-bin/test_batch.bin")
        emnist = mnist_files("../emnist-digits-train", 5) | mnist_files("gzip/emnist-mnist-test", 3)
        url, digest = publish("cifar", tar_bytes(cifar), "sha256")
        monkeypatch.setattr(CIFAR10, "url", url)
        monkeypatch.setattr(CIFAR10, "sha256", digest)
        url, digest = publish("emnist", zip_bytes(emnist), "md5")
        monkeypatch.setattr(EMNIST, "url", url)
        monkeypatch.setattr(EMNIST, "md5", digest)
        url, digest = publish("imdb", tar_bytes(IMDB_FILES | astray), "sha256")
        monkeypatch.setattr(_texts, "_IMDB_URL", url)
        monkeypatch.setattr(_texts, "_IMDB_CHECKSUM", f"sha256:{digest}")
        sums = [(name, hashlib.md5(content).hexdigest()) for name, content in MNIST_FILES.items()]
        monkeypatch.setattr(MNIST, "mirrors", [f"{server.url}/whole/"])
        monkeypatch.setattr(MNIST, "resources", sums)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_files_are_fetched_on_request_and_once(tmp_path, server, capsys):
    with pytest.raises(RuntimeError, match="download=True"):
        MNIST(tmp_path)
    assert not server.requests
    assert [len(MNIST(tmp_path, train, download=True)) for train in (True, False)] == [9, 4]
    assert len(server.requests) == 4
    assert files_under(tmp_path) == sorted(f"MNIST/raw/{name}" for name in MNIST_FILES)
    assert "100%" in capsys.readouterr().err
    (tmp_path / "plain").touch()
    assert next(tmp_path.rglob("*.gz")).stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    ("manner", "cause"), [("absent", "404"), ("wrong", "md5 checksum must be"), ("cut", "")]
)
def test_failure_leaves_nothing_and_the_next_mirror_is_tried(tmp_path, server, manner, cause):
    MNIST.mirrors.append(MNIST.mirrors[0].replace("whole", manner))
    working = MNIST.mirrors.pop(0)
    with pytest.raises(RuntimeError, match=f"could not download train-images.*\n.*{cause}"):
        MNIST(tmp_path, download=True)
    assert not files_under(tmp_path)
    MNIST.mirrors.append(working)
    assert len(MNIST(tmp_path, download=True)) == 9


def test_ctrl_c_leaves_nothing(tmp_path, server):
    MNIST.mirrors[0] = f"{server.url}/interrupted/"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            MNIST(tmp_path, download=True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not files_under(tmp_path)


def test_archives_stay_in_their_folder(tmp_path, server):
    root = tmp_path / "a/b/c"
    for _ in range(2):
        assert [len(CIFAR10(root, train, download=True)) for train in (True, False)] == [10, 2]
        assert len(EMNIST(root, "digits", download=True)) == 5
        assert len(EMNIST(root, "mnist", train=False, download=True)) == 3
        assert len(load_imdb(root, download=True).data) == 3
    assert len(server.requests) == 3
    expected = [*cifar10_files(), CIFAR10.filename, "aclImdb_v1.tar.gz", "EMNIST/raw/gzip.zip"]
    for prefix in ("digits-train", "mnist-test"):
        expected += mnist_files(f"EMNIST/raw/emnist-{prefix}", 1)
    assert files_under(tmp_path) == sorted(f"a/b/c/{name}" for name in expected)


def test_damaged_archive_is_fetched_again(tmp_path):
    write_files(tmp_path, {CIFAR10.filename: b"half"})
    assert len(CIFAR10(tmp_path, download=True)) == 10
