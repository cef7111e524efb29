"""Receiving a request body within its size limit, the upload timeout and the memory budget."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from app.api.body import BodyParser
from app.api.body_budget import BodyBudget, Upload
from app.api.pools import make_overloaded_error
from app.errors import TooLarge, UploadTimeout
from app.imaging.limits import MAX_BYTES
from app.settings import Settings


class BodyReceiver:
    def __init__(self, settings: Settings) -> None:
        self._timeout_seconds = settings.upload_seconds
        self._max_bytes = settings.request_megabytes * 10**6
        self._budget = BodyBudget(settings.queue_megabytes * 10**6, self._max_bytes)

    def check_size(self, byte_count: int, max_bytes: int) -> None:
        limit = min(max_bytes, self._max_bytes)
        if byte_count > limit:
            raise TooLarge(
                f"The request is larger than this endpoint's limit of {limit // 10**6} MB. "
                f"An image can have {MAX_BYTES // 10**6} MB."
            )

    @asynccontextmanager
    async def receive_body(self, request: Request, max_bytes: int) -> AsyncIterator[BodyParser]:
        """The body counts against the budget until exit. It takes no entry in a queue."""
        parser = BodyParser(request.headers.get("content-type", ""))
        timeout = asyncio.timeout(self._timeout_seconds)
        upload = Upload(abort=lambda: None if timeout.expired() else timeout.reschedule(0))
        try:
            async with timeout:
                try:
                    async for chunk in request.stream():
                        self.check_size(upload.byte_count + len(chunk), max_bytes)
                        self._budget.reserve_bytes(upload, len(chunk))
                        parser.write_chunk(chunk)
                finally:
                    self._budget.finish_upload(upload)
            yield parser
        except TimeoutError:
            if upload.is_evicted:
                raise make_overloaded_error() from None
            if not timeout.expired():
                raise
            raise UploadTimeout(f"The upload took over {self._timeout_seconds:g} s.") from None
        finally:
            self._budget.release_upload(upload)
            parser.clear_buffers()
