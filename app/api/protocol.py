"""Uvicorn's HTTP protocol, with limits on the request head and errors as problem documents."""

import asyncio
from functools import cache
from typing import override

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.api.problems import Problem
from app.settings import Settings

MAX_HEAD_BYTES = 65_536
HEAD_TIMEOUT_SECONDS = 10


@cache
def _get_upload_seconds() -> float:
    return Settings().upload_seconds


class LimitedHttpProtocol(HttpToolsProtocol):
    """Uvicorn times out a connection only between a response and the next byte."""

    _timer: asyncio.TimerHandle | None = None
    _unparsed_bytes = 0
    """Received since the parser last delivered anything. It holds them, trailers included."""
    _is_reading_head = False
    _is_reading_body = False

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_timer()
        super().connection_lost(exc)

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEAD_BYTES:
            self._send_head_too_large()
        elif self._timer is None and (self.cycle is None or self.cycle.response_complete):
            self._start_timer()

    @override
    def on_message_begin(self) -> None:
        self._is_reading_head = True
        super().on_message_begin()

    @override
    def on_headers_complete(self) -> None:
        head_bytes = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        if head_bytes > MAX_HEAD_BYTES:
            self._send_head_too_large()
            raise ValueError("Stop parsing: the request head exceeds MAX_HEAD_BYTES.")
        super().on_headers_complete()
        self._cancel_timer()
        self._unparsed_bytes, self._is_reading_head, self._is_reading_body = 0, False, True

    @override
    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    @override
    def on_message_complete(self) -> None:
        self._cancel_timer()
        self._is_reading_body = False
        super().on_message_complete()

    @override
    def send_400_response(self, msg: str) -> None:
        detail = "The request is not valid HTTP/1.1. Check its Host and Content-Length headers."
        self._send_problem(400, "bad_request", detail)

    def _start_timer(self) -> None:
        seconds = _get_upload_seconds()
        # The rest of a refused body is discarded, since many clients read only after sending it.
        if not self._is_reading_body:
            seconds = min(seconds, HEAD_TIMEOUT_SECONDS)
        self._timer = self.loop.call_later(seconds, self._handle_timeout, seconds)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _handle_timeout(self, seconds: float) -> None:
        if self._is_reading_head:
            self._send_problem(408, "upload_timeout", f"The headers took over {seconds:g} s.")
        self.transport.close()

    def _send_head_too_large(self) -> None:
        detail = f"The URL and headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes."
        self._send_problem(431, "headers_too_large", detail)

    def _send_problem(self, status: int, code: str, detail: str) -> None:
        if self.transport.is_closing():
            return
        response = Problem.from_status(status, code, detail).to_response({"connection": "close"})
        headers = (*self.server_state.default_headers, *response.raw_headers)
        head = b"".join(b"%s: %s\r\n" % header for header in headers)
        self.transport.write(b"".join((STATUS_LINE[status], head, b"\r\n", response.body)))
        self.transport.close()
