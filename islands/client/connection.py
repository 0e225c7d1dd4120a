"""Requests to a controller, repeated while it restarts."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import httpx

from islands.client.discovery import token_for
from islands.client.proxies import ASKED, choose_proxy, usual_proxy
from islands.errors import JobError, ServiceError, Unreachable
from islands.io.display import printable

log = logging.getLogger("islands")

_PROXY_REFUSAL = 407
_NOT_READY = (502, 503, 504)
_TIMEOUT = httpx.Timeout(120, connect=5)
_DOWNLOAD_TIMEOUT = httpx.Timeout(3600, connect=5)


class Connection:
    def __init__(self, url: str, token: str | None, patience: float, first_patience: float) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or not 0 <= (address.port or 0) < 2**16:
            raise Unreachable(f"{url!r} is not an address; give one such as http://127.0.0.1:8000")
        self._address = address
        self.url = str(address.copy_with(fragment=None, query=None)).rstrip("/")
        self._given_token = self._token = token
        self._patience = patience
        self._allowed = min(first_patience, patience)
        self._lost_at: float | None = None
        self._warned = False
        proxy = choose_proxy(address)
        self._through = f" through the proxy {proxy.rpartition('://')[2].rpartition('@')[2]}" if proxy else ""
        try:
            # Loading certificates takes longer than most requests.
            transport = httpx.HTTPTransport(proxy=proxy, verify=address.scheme == "https")
        except (ValueError, ImportError, httpx.InvalidURL) as error:
            raise Unreachable(f"cannot reach {self.url}{self._through}: {error}") from None
        except OSError as error:
            raise Unreachable(f"cannot load the certificates in SSL_CERT_FILE: {error.strerror}") from None
        self._http = httpx.Client(base_url=self.url, timeout=_TIMEOUT, transport=transport)

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, *, done_if: int | None = None, **options: Any) -> httpx.Response:
        """`done_if` is the refusal which, on a repeat, means that an earlier try took effect and lost its reply."""
        maybe_done = False
        while True:
            try:
                reply = self._send(method, path, **options)
            except httpx.TransportError as error:
                maybe_done |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                self.pause(error)
            except ServiceError as error:
                if not (maybe_done and error.status == done_if):
                    raise
                return httpx.Response(204)
            else:
                return reply

    def get(self, path: str, **params: Any) -> Any:
        reply = self.request("GET", path, params={key: value for key, value in params.items() if value is not None})
        try:
            return reply.json()
        except ValueError:
            raise Unreachable(f"what answers at {self.url} is not Islands; check the address") from None

    @contextmanager
    def lines(self, path: str, headers: dict[str, str]) -> Iterator[Iterator[str]]:
        """A streamed reply. A lost connection raises httpx.TransportError, for the caller to `pause` and go on."""
        reply = self._send("GET", path, headers=headers, stream=True)
        try:
            yield reply.iter_lines()
        finally:
            reply.close()

    def download(self, path: str, file: IO[bytes]) -> httpx.Headers:
        """Writes a reply to a file as it comes. After a lost connection it starts again."""
        start = file.tell()
        while True:
            try:
                # The controller writes all of a table before it sends any.
                with closing(self._send("GET", path, stream=True, timeout=_DOWNLOAD_TIMEOUT)) as reply:
                    file.writelines(reply.iter_bytes())
                    return reply.headers
            except httpx.TransportError as error:
                self.pause(error)
                file.seek(start)
                file.truncate()

    def pause(self, cause: Exception) -> None:
        """Waits before another try, or gives up if the controller has been away for too long."""
        self._token = self._given_token  # a controller that is only now starting may make a new one
        now = time.monotonic()
        if self._lost_at is None:
            self._lost_at = now
            self._warned = False
        away = now - self._lost_at
        route = f"{self.url}{self._through} ({printable(str(cause) or type(cause).__name__)})"
        if away >= self._allowed or _is_bad_certificate(cause):
            self._lost_at = None
            raise Unreachable(f"cannot reach {route}; {self._advice(cause)}") from None
        if away > 1 and not self._warned:
            self._warned = True
            log.warning("Cannot reach %s; trying for up to %.0f s.", route, self._allowed)
        time.sleep(min(0.1 + away / 4, 2))

    def _advice(self, cause: Exception) -> str:
        if _is_bad_certificate(cause):
            return "if you trust whoever signed its certificate, name theirs in SSL_CERT_FILE"
        if self._through:
            return "check the proxy, and that the service is running"
        advice = "start the service with `islands serve`, or give its address in ISLANDS_URL"
        if usual_proxy(self._address):
            advice += f". Your proxy was not used, as it could read the token; use https, or name it in {ASKED}"
        return advice

    def _send(
        self, method: str, path: str, file: Path | None = None, stream: bool = False, **options: Any
    ) -> httpx.Response:
        if file is not None:
            with file.open("rb") as content:
                return self._send(method, path, content=content, **options)
        request = self._http.build_request(method, path, **options)
        self._token = self._token or token_for(self._address.host)
        if self._token:
            if not (self._token.isascii() and self._token.isprintable()):
                raise ServiceError("the token holds characters that no token has; check ISLANDS_TOKEN", 401)
            request.headers["Authorization"] = f"Bearer {self._token}"
        reply = self._http.send(request, stream=stream)
        if not reply.is_success:
            reply.read()
        # A request that a shutdown cuts short gets a bare 500; the controller's own errors are JSON.
        cut_short = reply.status_code == 500 and "json" not in reply.headers.get("content-type", "")
        if cut_short or reply.status_code in (*_NOT_READY, _PROXY_REFUSAL):
            raise httpx.NetworkError(f"it answered {reply.status_code} {reply.reason_phrase}")
        self._allowed, self._lost_at = self._patience, None
        if not reply.is_success:
            raise self._refusal(reply)
        return reply

    def _refusal(self, reply: httpx.Response) -> Exception:
        status = reply.status_code
        if status == 401:
            cause = "refused the token" if self._token else "needs a token"
            return ServiceError(f"{self.url} {cause}; set ISLANDS_TOKEN to what `islands token` prints there", status)
        try:
            error = reply.json()["error"]
            field, message = error["field"], error["message"]
        except (ValueError, KeyError, TypeError):
            return ServiceError(f"{self.url} answered {status} {reply.reason_phrase}; is it Islands?", status)
        return JobError(field or "", message) if status in (413, 422) else ServiceError(message, status)


def _is_bad_certificate(error: Exception) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error)  # httpx keeps only the text of OpenSSL's error
