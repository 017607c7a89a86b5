"""Many files in one request, in bounded memory."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Generic, TypeVar

from starlette.requests import Request

from app.http.errors import RefusalError
from app.http.forms import Field, Upload
from app.http.uploads import Uploads
from model.errors import PictureError, bare

Result = TypeVar("Result")
Work = Callable[[bytes], asyncio.Future[Result]]

AHEAD = 0.25  # of what a request may hold: enough files to keep the threads busy


class Batch(Generic[Result]):
    """`prepare` gets the form's fields so far, and returns the work to do on each file.

    A field may follow the files that it is about, so work begins at the end of the form. A form that is larger than
    one request may hold streams instead: each file starts as it arrives, and its memory goes when it is done.
    """

    def __init__(self, uploads: Uploads, request: Request, prepare: Callable[[Sequence[Field]], Work[Result]]) -> None:
        self._uploads = uploads
        self._prepare = prepare
        self._body, self._parts = uploads.open(request, uploads.max_files)
        self._streams = (self._body.declared.length or 0) > uploads.most_held
        self._work: Work[Result] | None = None
        self._names: list[str | None] = []
        self._unstarted: list[Upload] = []
        self._results: list[asyncio.Future[Result]] = []
        self._running: dict[asyncio.Future[Result], int] = {}
        """The size of each file that is being worked on."""

    @property
    def fields(self) -> list[Field]:
        return self._parts.fields

    async def run(self, at_end: Callable[[], None]) -> list[tuple[str | None, Result | PictureError]]:
        """Each file's name and outcome, in order. `at_end` may refuse the form, once all of it is in."""
        with self._body:
            try:
                await self._read()
                self._start()
                at_end()
                return [(name, await _outcome(result)) for name, result in zip(self._names, self._results, strict=True)]
            finally:
                drop(self._results)

    async def _read(self) -> None:
        async with aclosing(self._parts.pieces()) as pieces:
            async for files in pieces:
                self._names += [file.filename for file in files]
                self._unstarted += files
                files.clear()
                self._check_size()
                self._streams |= self._body.held > self._uploads.most_held
                if self._streams and self._names:
                    self._start()
                    while self._is_far_ahead():
                        await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)

    def _is_far_ahead(self) -> bool:
        in_work, most = sum(self._running.values()), self._uploads.most_held
        return in_work > 0 and (in_work > most * AHEAD or self._body.held > most)

    def _check_size(self) -> None:
        if len(self._names) > self._uploads.max_files:
            raise RefusalError(
                413, f"A batch may hold {self._uploads.max_files} files. Split it into several requests."
            )
        if self._body.received > self._uploads.max_files * self._uploads.most_held:
            raise self._uploads.too_large()

    def _start(self) -> None:
        self._work = self._work or self._prepare(self.fields)
        for file in self._unstarted:
            if file.data is None:
                result = asyncio.Future[Result]()
                result.set_exception(self._uploads.too_large())
            else:
                result = self._work(file.data)
                self._running[result] = len(file.data)
                result.add_done_callback(self._finish)
            self._results.append(result)
        self._unstarted = []
        self._release()

    def _finish(self, result: asyncio.Future[Result]) -> None:
        del self._running[result]
        self._release()

    def _release(self) -> None:
        """All but the files in work, and the one that is arriving."""
        if (spent := self._body.held - sum(self._running.values()) - self._parts.unfinished) > 0:
            self._body.release(spent)


def drop(results: Sequence[asyncio.Future[Result]]) -> None:
    """Stops whatever work is left."""
    for result in results:
        if not result.cancel() and not result.cancelled():
            result.exception()  # or asyncio would log it as never retrieved


async def _outcome(result: asyncio.Future[Result]) -> Result | PictureError:
    try:
        return await result
    except PictureError as error:
        return bare(error)
