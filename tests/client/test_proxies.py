"""Every name here resolves to loopback, where the proxy and the controller are."""

import http.server
import os
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest

import islands
from islands.errors import Unreachable
from tests.servers import ISLANDS, free_port


class Refuser(http.server.BaseHTTPRequestHandler):
    def refuse(self):
        self.server.seen.append(f"{self.requestline}\n{self.headers}")
        self.send_response_only(407)
        self.end_headers()

    do_GET = do_CONNECT = refuse


@contextmanager
def refusing_server(tls=None):
    with http.server.HTTPServer(("127.0.0.1", 0), Refuser) as server:
        server.seen = []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def proxy(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with refusing_server() as server:
        for name in ("http_proxy", "https_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://me:password@127.0.0.1:{server.server_port}")
        yield server


def failure(url):
    with pytest.raises(Unreachable) as fault:
        islands.Client(url, "the-token", first_patience=0).workers()
    return str(fault.value)


@pytest.mark.parametrize("host", ["127.0.0.1", "10.0.0.5", "controller.test"])
def test_plain_http_goes_through_no_proxy_unasked(proxy, service, host):
    assert islands.Client(service.url.replace("127.0.0.1", host), service.token).workers()["total"] == 3
    assert ("ISLANDS_PROXY" in failure(f"http://{host}:{free_port()}")) == (host != "127.0.0.1")
    assert proxy.seen == []


def test_a_proxy_can_be_asked_for(proxy, monkeypatch):
    monkeypatch.setenv("ISLANDS_PROXY", f"127.0.0.1:{proxy.server_port}")
    assert "407 Proxy Authentication Required" in failure("http://controller.test")
    assert "the-token" in proxy.seen[0]


def test_https_is_tunnelled_and_a_refusal_names_the_proxy(proxy):
    message = failure("https://controller.test")
    assert f"through the proxy 127.0.0.1:{proxy.server_port} (407" in message and "password" not in message
    assert proxy.seen[0].startswith("CONNECT controller.test:443") and "the-token" not in proxy.seen[0]


@pytest.mark.parametrize(
    ("host", "exempt", "proxied"),
    [
        ("10.1.2.3", "localhost, 10.0.0.0/8", False),
        ("11.1.2.3", "10.0.0.0/8,fd00::/8", True),
        ("[fd00::5]", "10.0.0.0/8,fd00::/8", False),
        ("a.lab.test", ".lab.test", False),
        ("alab.test", "lab.test", True),
        ("a.test", "b.test,*", False),
    ],
)
def test_no_proxy_takes_domains_and_networks(proxy, monkeypatch, host, exempt, proxied):
    monkeypatch.setenv("no_proxy", exempt)
    failure(f"https://{host}:{free_port()}")
    assert bool(proxy.seen) == proxied


def test_a_bad_setting_is_named(proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("https_proxy", "gopher://me:password@127.0.0.1:1")
    message = failure("https://controller.test")
    assert "through the proxy 127.0.0.1:1" in message and "password" not in message
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
    assert "SSL_CERT_FILE: No such file" in failure(f"https://localhost:{free_port()}")


def test_an_untrusted_certificate_is_named_at_once(monkeypatch, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with refusing_server(tls) as server:
        url = f"https://127.0.0.1:{server.server_port}"
        with pytest.raises(Unreachable, match=r"self.signed certificate.*SSL_CERT_FILE"):
            islands.Client(url, "the-token", patience=1e9, first_patience=1e9).workers()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "answered 407" in failure(url)


def test_a_worker_says_why_it_waits(proxy):
    command = [*ISLANDS, "worker", "https://controller.test"]
    with subprocess.Popen(
        command, env=os.environ | {"ISLANDS_TOKEN": "t"}, stderr=subprocess.PIPE, text=True
    ) as worker:
        said = worker.stderr.readline()
        worker.terminate()
    assert "Waiting for a controller" in said and "through the proxy" in said and "407" in said
