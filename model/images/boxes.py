"""The little of HEIF's container (ISO/IEC 23008-12) that Pillow does not pass on for an AVIF."""

import struct
from collections.abc import Iterator
from itertools import islice

from model.images.cicp import Cicp

MAX_BOXES = 32_768
VERSION_AND_FLAGS = 4


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8:
        size, kind = struct.unpack_from(">I4s", data)
        start = 16 if size == 1 else 8
        size = int.from_bytes(data[8:16]) if size == 1 else size or len(data)
        yield kind, data[start:size]
        data = data[max(size, start) :]


def _child(data: memoryview, *path: bytes) -> memoryview:
    """Empty if there is none."""
    for name in path:
        data = next((body for kind, body in islice(_boxes(data), MAX_BOXES) if kind == name), data[:0])
    return data


def _properties_of(item: int, associations: memoryview) -> list[int]:
    """Their places in the `ipco` box, counting from 1."""
    id_size = 4 if associations[0] else 2
    entry_size, mask = (2, 0x7FFF) if associations[3] & 1 else (1, 0x7F)
    at = VERSION_AND_FLAGS + 4
    for _ in range(min(int.from_bytes(associations[VERSION_AND_FLAGS:at]), MAX_BOXES)):
        first = at + id_size + 1
        end = first + associations[first - 1] * entry_size
        if int.from_bytes(associations[at : at + id_size]) == item:
            return [int.from_bytes(associations[i : i + entry_size]) & mask for i in range(first, end, entry_size)]
        at = end
    return []


def primary_cicp(file: bytes) -> Cicp | None:
    """That of the main picture. A gain map or a thumbnail has its own."""
    meta = _child(memoryview(file), b"meta")[VERSION_AND_FLAGS:]
    if not (associations := _child(meta, b"iprp", b"ipma")):
        return None
    primary = int.from_bytes(_child(meta, b"pitm")[VERSION_AND_FLAGS:])
    places = _properties_of(primary, associations)
    for place, (kind, body) in enumerate(islice(_boxes(_child(meta, b"iprp", b"ipco")), MAX_BOXES), 1):
        if place in places and kind == b"colr" and bytes(body[:4]) == b"nclx":
            return Cicp(*struct.unpack_from(">HH", body, 4))
    return None
