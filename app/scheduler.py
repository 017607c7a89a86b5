"""Bounded queues, worker threads and batches.

Work is sorted into lanes by the memory that decoding will take, which also stands for its time. Each lane
has its own threads and memory, so a small picture never waits behind a huge one.
"""

import asyncio
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from app.errors import BusyError
from app.monitoring import Monitor
from app.settings import Settings
from model.errors import OversizedPictureError, PictureError
from model.images import Picture
from model.images.framing import Framing
from model.inference.classifier import Classifier
from model.runtime.memory import MIB, Budget
from model.values import Array

SMALL = 2 * MIB
MEDIUM = 48 * MIB
BACKLOG = 8192 * MIB  # for each thread of a lane: about twenty seconds of decoding
BATCH_SECONDS = 0.02


@dataclass(slots=True, eq=False)
class Job:
    """With a classifier the result is a prediction; without, it is `read(picture)`."""

    data: bytes
    framing: Framing
    classifier: Classifier | None = None
    threshold: float = 0
    read: Callable[[Picture], Any] = Picture.pixels
    memory: int = 0
    admitted: bool = False
    """Part of a request that was accepted whole, so no lane may turn it away."""
    result: Any = None


Ticket = tuple[Job, asyncio.Future[Any]]


class Lane:
    def __init__(self, ceiling: float, memory: int | None, threads: int) -> None:
        self.ceiling = ceiling
        self.budget = Budget(memory) if memory else None
        self.queue: SimpleQueue[Ticket | None] = SimpleQueue()
        self.threads = threads
        self._backlog = 0
        self._lock = threading.Lock()

    def put(self, ticket: Ticket) -> None:
        job = ticket[0]
        if self.budget:
            with self._lock:
                if self._backlog > BACKLOG * self.threads and not job.admitted:
                    raise BusyError("decoding", "Too many large pictures are waiting.")
                self._backlog += job.memory
        self.queue.put(ticket)

    def taken(self, job: Job) -> None:
        if self.budget:
            with self._lock:
                self._backlog -= job.memory


class Scheduler:
    def __init__(self, settings: Settings, threads: int, monitor: Monitor) -> None:
        self._loop = asyncio.get_running_loop()
        self._max_queue, self._max_pixels, self._monitor = settings.max_queue, settings.max_pixels, monitor
        self._waiting = 0
        memory = settings.decode_memory_mib * MIB
        self._most_memory = memory - memory // 10
        self._lanes = (
            Lane(SMALL, None, threads),
            Lane(MEDIUM, memory // 10, threads),
            Lane(math.inf, self._most_memory, threads),
        )
        self._threads = [
            threading.Thread(target=self._work, args=[lane], daemon=True) for lane in self._lanes * threads
        ]
        for thread in self._threads:
            thread.start()

    async def run(self, job: Job) -> Any:
        self._admit(1)
        try:
            return await self._submit(job)
        finally:
            self._leave([job])

    async def run_all(self, jobs: list[Job]) -> list[Any]:
        """Each job's result or exception."""
        self._admit(len(jobs))
        try:
            for job in jobs:
                job.admitted = True
            return await asyncio.gather(*map(self._submit, jobs), return_exceptions=True)
        finally:
            self._leave(jobs)

    def close(self, timeout: float = 1) -> None:
        for lane in self._lanes * self._lanes[0].threads:
            lane.queue.put(None)
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _admit(self, count: int) -> None:
        if self._waiting and self._waiting + count > self._max_queue:
            raise BusyError("queue", "The queue is full.")
        self._waiting += count
        self._monitor.queue_depth.set(self._waiting)

    def _leave(self, jobs: list[Job]) -> None:
        for job in jobs:  # if the client has gone, the job may sit in a lane for a while yet
            job.data, job.result = b"", None
        self._waiting -= len(jobs)
        self._monitor.queue_depth.set(self._waiting)

    def _submit(self, job: Job) -> asyncio.Future[Any]:
        future = self._loop.create_future()
        job.memory = len(job.data)  # a first guess; the header will say more
        self._route((job, future))
        return future

    def _route(self, ticket: Ticket) -> None:
        next(lane for lane in self._lanes if ticket[0].memory <= lane.ceiling).put(ticket)

    # The rest runs on worker threads, but for `_deliver`.

    def _work(self, lane: Lane) -> None:
        while self._batch(lane):
            pass

    def _batch(self, lane: Lane) -> bool:
        """Takes what is waiting, and never waits for more. False once the lane is closed."""
        ticket, done = lane.queue.get(), list[Ticket]()
        deadline = time.monotonic() + BATCH_SECONDS
        while ticket:
            if self._decode(lane, ticket):
                done.append(ticket)
            classifier = ticket[0].classifier
            if lane.budget or not classifier or len(done) >= classifier.batch_size or time.monotonic() > deadline:
                break
            try:
                ticket = lane.queue.get_nowait()
            except Empty:
                break
        self._infer([job for job, _ in done])
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(_deliver, done)
        return ticket is not None

    def _decode(self, lane: Lane, ticket: Ticket) -> bool:
        """False if the job was dropped, or passed on to a larger lane."""
        job, future = ticket
        lane.taken(job)
        try:
            while not future.cancelled():
                # Opening copies the file, so it too waits for memory. The header then says how much more it takes.
                with lane.budget.claim(job.memory) if lane.budget else nullcontext():
                    if future.cancelled():
                        break
                    picture = Picture(job.data, job.framing, self._max_pixels)
                    if picture.memory <= (job.memory if lane.budget else lane.ceiling):
                        job.result = job.read(picture)
                        return True
                    job.memory = picture.memory
                    del picture
                if job.memory > self._most_memory:
                    needs = f"{job.memory // MIB} MiB to decode, and the limit is {self._most_memory // MIB}"
                    raise OversizedPictureError(f"The picture needs {needs}. Send a smaller copy, or a JPEG.")
                if job.memory > min(lane.ceiling, MEDIUM):
                    self._route(ticket)
                    break
            return False
        except (PictureError, BusyError) as error:
            job.result = _bare(error)
        except Exception as error:
            job.result = error
        return True

    def _infer(self, jobs: list[Job]) -> None:
        groups = defaultdict[Classifier, list[tuple[Job, Array]]](list)
        for job in jobs:
            if job.classifier and isinstance(pixels := job.result, np.ndarray):
                groups[job.classifier].append((job, pixels))
        for classifier, group in groups.items():
            results: list[Any]
            try:
                results = classifier.predict([pixels for _, pixels in group], [job.threshold for job, _ in group])
                self._monitor.predicted(classifier.name, [result["label"] for result in results])
            except Exception as error:
                results = [error] * len(group)
            for (job, _), result in zip(group, results, strict=True):
                job.result = result


def _bare(error: Exception) -> Exception:
    """Without the frames, which hold the picture's memory."""
    error.__context__ = None
    return error.with_traceback(None)


def _deliver(tickets: list[Ticket]) -> None:
    for job, future in tickets:
        if not future.done():
            (future.set_exception if isinstance(job.result, Exception) else future.set_result)(job.result)
