import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.http.room import Rank, Room
from app.service.errors import BusyError


async def upload(room, size, rank=Rank.PHOTO, pause=1, seen=lambda claim: None):
    claim = room.claim(size, rank)
    try:
        while claim.held < size:
            await room.take(claim, 2)
            seen(claim)
            for _ in range(pause):
                await asyncio.sleep(0)
    finally:
        room.release(claim, claim.held)


@given(
    st.lists(st.tuples(st.integers(1, 14), st.sampled_from(Rank), st.integers(0, 3), st.none() | st.integers(0, 40)))
)
def test_every_upload_finishes_within_the_room_whoever_leaves(uploads):
    async def run():
        room, claims = Room(16, max_wait=5), set()

        def seen(claim):
            claims.add(claim)
            assert sum(each.held for each in claims) <= 18

        tasks = [asyncio.create_task(upload(room, size, rank, pause, seen)) for size, rank, pause, _ in uploads]
        for moment in range(41):
            await asyncio.sleep(0)
            for task, (*_, leaves) in zip(tasks, uploads, strict=True):
                if leaves == moment:
                    task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    for outcome, (*_, leaves) in zip(asyncio.run(run()), uploads, strict=True):
        assert outcome is None or (leaves is not None and isinstance(outcome, asyncio.CancelledError))


def test_those_who_wait_go_in_order_but_small_ones_pass():
    async def run():
        room, order = Room(16, max_wait=5), []
        room.adjust(holder := room.claim(12, Rank.PHOTO), 12)
        sizes = [(9, Rank.PHOTO), (2, Rank.PHOTO), (10, Rank.PHOTO), (1, Rank.SMALL)]
        tasks = [asyncio.create_task(upload(room, *each, seen=lambda c: order.append(c.size))) for each in sizes]
        await tasks[-1]
        room.release(holder, 12)
        await asyncio.gather(*tasks)
        return list(dict.fromkeys(order))

    assert asyncio.run(run()) == [1, 9, 2, 10]


def test_one_larger_than_the_whole_room_leaves_small_ones_theirs():
    async def run():
        room = Room(16, max_wait=0.01)
        assert await room.take(room.claim(40, Rank.LARGE), 40) == 40
        assert await room.take(room.claim(2, Rank.SMALL), 2) == 2
        with pytest.raises(BusyError):
            await room.take(room.claim(10, Rank.LARGE), 2)

    asyncio.run(run())


def test_the_wait_is_limited():
    room = Room(16, max_wait=0.01)
    room.adjust(room.claim(16, Rank.PHOTO), 16)
    with pytest.raises(BusyError, match=r"0\.01 seconds"):
        asyncio.run(upload(room, 1))
