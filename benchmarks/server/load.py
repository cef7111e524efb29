"""A load generator light enough to share a machine with the server that it loads."""

import asyncio
import re
import socket
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, takewhile
from typing import Any

import httpx

_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)")


def encode_request(method: str, path: str, **body: Any) -> bytes:
    """The bytes of a request, from the arguments that httpx takes for a body."""
    request = httpx.Request(method, f"http://127.0.0.1{path}", **body)
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    return f"{method} {path} HTTP/1.1\r\n{headers}\r\n".encode() + request.read()


def send_sequentially(port: int, requests: Sequence[bytes]) -> Iterator[tuple[int, float]]:
    """The status and seconds of each. With no event loop, the client adds little of its own."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        responses = connection.makefile("rb")
        for request in requests:
            start = time.perf_counter()
            connection.sendall(request)
            head = b"".join(takewhile(bytes.strip, responses))
            responses.read(int(_CONTENT_LENGTH.findall(head)[0]))
            yield int(head[9:12]), time.perf_counter() - start


class Connection:
    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, request: bytes) -> tuple[int, float]:
        """The status, or 0 where the connection failed, and the seconds taken."""
        start = time.perf_counter()
        try:
            self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
            reader, writer = self._streams
            writer.write(request)
            await writer.drain()
            head = await reader.readuntil(b"\r\n\r\n")
            length = _CONTENT_LENGTH.search(head)
            await reader.readexactly(int(length[1]) if length else 0)
            status = int(head[9:12])
            if b"connection: close" in head:
                self.close()
        except OSError, asyncio.IncompleteReadError:
            self.close()
            status = 0
        return status, time.perf_counter() - start

    def close(self) -> None:
        if self._streams is not None:
            self._streams[1].close()
        self._streams = None


async def saturate_server(
    port: int, requests: Sequence[bytes], connections: int, seconds: float
) -> list[tuple[int, float]]:
    """Keep every connection busy, and give the status and time of each request."""
    deadline, results, upcoming = time.perf_counter() + seconds, [], cycle(requests)

    async def send_until_deadline() -> None:
        connection = Connection(port)
        while time.perf_counter() < deadline:
            results.append(await connection.send(next(upcoming)))
        connection.close()

    await asyncio.gather(*(send_until_deadline() for _ in range(connections)))
    return results
