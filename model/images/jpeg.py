"""JPEG: telling a whole picture from a cut one, and decoding no more of it than a small input needs.

libjpeg fills in whatever is missing once it meets an end marker, and never finishes without one.
So the marker says nothing about whether the data is all there, and is dealt with here.
"""

import io
import math
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from PIL.JpegImagePlugin import JpegImageFile

from model.errors import OversizedPictureError, UnsupportedPictureError

END = b"\xff\xd9"
START_OF_SCAN = 0xDA
HUFFMAN_SEQUENTIAL = {0xC0, 0xC1}
PROGRESSIVE = {0xC2, 0xCA}
SCALABLE = {*HUFFMAN_SEQUENTIAL, *PROGRESSIVE, 0xC9}  # lossless JPEG has no reduced sizes
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")  # not a stuffed byte, a restart or padding

LOOKAHEAD = bytes(16)  # lets the Huffman decoder read past the last block
BLOCK = 1 << 18
MAX_SEGMENTS = 4096
MAX_SCANS = 100  # each one is a pass over the whole picture; encoders write about ten
MAX_JUNK = 1 << 16
WHOLE_BLOCK = (1 << 64) - 1


class Segment(NamedTuple):
    marker: int
    start: int
    end: int


class Scan(NamedTuple):
    start: int
    end: int
    components: bytes
    first: int
    last: int
    dropped_bits: int


def _segments(data: bytes, position: int) -> Iterator[Segment]:
    """Up to and including the end marker. A scan's coded data lies between its `end` and the next `start`."""
    for _ in range(MAX_SEGMENTS):
        if not (found := MARKER.search(data, position)):
            return
        start = found.start()
        if found[0] == END:
            yield Segment(END[1], start, start + 2)
            return
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        yield Segment(data[start + 1], start, position)
    raise OversizedPictureError(f"The JPEG has over {MAX_SEGMENTS} segments. Save it again without metadata.")


class Jpeg(JpegImageFile):
    """The first picture of a JPEG or MPO file."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.coding = 0
        junk = position = 0
        for segment in _segments(data, 2):
            junk, position = junk + segment.start - position, segment.end
            if segment.marker in FRAMES:
                self.coding = segment.marker
                if (bits := data[segment.start + 4]) in {12, 16}:
                    raise UnsupportedPictureError(f"This is a {bits}-bit JPEG. Send it as PNG, TIFF or 8-bit JPEG.")
            if segment.marker == START_OF_SCAN and junk < MAX_JUNK:
                break
        else:
            raise EOFError("it has no picture data")
        super().__init__(io.BytesIO(data))
        self._first_scan = segment
        self._tail = b""
        self._end = len(data)
        self._full_size = self.size
        self.single_pass = self.coding in HUFFMAN_SEQUENTIAL and data[segment.start + 4] == self.layers

    def reduce_to(self, size: tuple[int, int]) -> None:
        """Chooses the smallest of the scales 1, 1/2, 1/4 and 1/8 that is at least `size`."""
        if self.coding in SCALABLE:
            self.draft(None, size)

    def working_memory(self) -> int:
        """Several passes need every coefficient at once, whatever the scale."""
        if self.single_pass:
            return 0
        samples = [across * down for _, across, down, _ in self.layer]
        return 2 * math.prod(self._full_size) * sum(samples) // max(*samples, 1)

    def load_prepare(self) -> None:
        if self.single_pass:
            self._end, self._tail = self._coded_end(), LOOKAHEAD
        elif self.coding in SCALABLE:
            self.fp = io.BytesIO(whole := self._whole_passes())
            self._end = len(whole)
        super().load_prepare()

    def load_read(self, read_bytes: int) -> bytes:
        assert self.fp is not None
        left = self._end - self.fp.tell()
        if left > 0:
            return self.fp.read(min(left, BLOCK) if self.single_pass else left)
        tail, self._tail = self._tail, b""
        return tail

    def _coded_end(self) -> int:
        """Without its end marker, a single pass that lacks data makes the decoder run out and fail."""
        if self.data.endswith(END):
            return len(self.data) - 2
        trailer = MARKER.search(self.data, self._first_scan.end)
        return trailer.start() if trailer else len(self.data.rstrip(b"\0").removesuffix(END[:1]))

    def _whole_passes(self) -> bytes:
        """The file up to an end marker, once it is known that no pass is missing."""
        scans, closed = self._scans()
        body = self.data[: scans[-1].end].removesuffix(END[:1])
        # An encoder may leave out the finest passes, so a closed file needs only every component, with detail.
        present = {component for scan in scans for component in scan.components}
        plausible = closed and len(present) == self.layers and any(scan.last for scan in scans)
        if not plausible and not (self._complete(scans) and self._ends_cleanly(body)):
            raise EOFError("some of its passes are missing")
        return body + END

    def _scans(self) -> tuple[list[Scan], bool]:
        """The scans, and whether an end marker follows them."""
        data, scans = self.data, list[Scan]()
        beyond = Segment(0, len(data), len(data))
        for segment, following in pairwise(chain(_segments(data, self._first_scan.start), [beyond])):
            if segment.marker == START_OF_SCAN:
                *selectors, first, last, bits = data[segment.start + 5 : segment.end]
                scans.append(Scan(segment.start, following.start, bytes(selectors[::2]), first, last, bits & 15))
                if len(scans) > MAX_SCANS:
                    raise OversizedPictureError(f"The JPEG has over {MAX_SCANS} scans. Save it as a baseline JPEG.")
                if self._complete(scans):  # whatever follows may be a trailer
                    break
            if following.marker == END[1]:
                break
        return scans, following.marker == END[1]

    def _complete(self, scans: list[Scan]) -> bool:
        """Whether every coefficient of every component has come, to its last bit."""
        known = dict.fromkeys((component for component, *_ in self.layer), 0)
        for scan in scans:
            band = (2 << scan.last) - (1 << scan.first) if self.coding in PROGRESSIVE else WHOLE_BLOCK
            for component in scan.components if not scan.dropped_bits else b"":
                known[component] |= band
        return all(bits == WHOLE_BLOCK for bits in known.values())

    @staticmethod
    def _ends_cleanly(body: bytes) -> bool:
        """Whether the last pass is whole: only then do bytes after it make no difference."""

        def pixels(padding: bytes) -> bytes:
            image = JpegImageFile(io.BytesIO(body + padding + END))
            image.draft("L", (max(image.width // 2, 1), max(image.height // 2, 1)))
            return image.tobytes()

        return pixels(bytes(4096)) == pixels(b"\x55\xaa\x33" * 1365)
