"""Pictures and phrases through a backbone, each only once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from model.datasets import Dataset, Sample
from model.datasets.copies import content_key
from model.datasets.reading import Reading
from model.errors import DataError
from model.images.framing import Framing
from model.inference.session import Session
from model.learning.backbones import Backbone, Siglip
from model.learning.cache import FeatureCache
from model.learning.examples import Examples
from model.network.compile import compile_network
from model.runtime.progress import Progress
from model.values import Array

BATCH = 2
TEMPLATE = "a photo of a {}."


class Features:
    def __init__(self, backbone: Backbone, cache: FeatureCache, progress: Progress) -> None:
        self._backbone, self._cache, self._progress = backbone, cache, progress
        self.unreadable = 0
        """In the latest call of `of_pictures`."""

    @cached_property
    def framing(self) -> Framing:
        return Framing(height=self._backbone.network.height, width=self._backbone.network.width)

    @cached_property
    def _session(self) -> Session:
        graph, _ = compile_network(self._backbone.network)
        return Session(graph.SerializeToString())

    def of_pictures(self, datasets: Sequence[Dataset], places: Mapping[str, int]) -> Examples:
        views = 2 if self._backbone.mirrors else 1
        rows: list[tuple[str, int, Array]] = []
        new = [self._less_cached(dataset, rows, places) for dataset in datasets]
        self.unreadable = 0
        if any(dataset.counts.total() for dataset in new):
            session, reading = self._session, Reading(new, self._progress)

            def work(batch: list[Array]) -> list[Array]:
                return [session([pixels, pixels[:, ::-1]][:views]).ravel() for pixels in batch]

            for sample, features in reading.each(self.framing, work, BATCH, "Reading"):
                rows.append((sample.name, places[sample.label], features))
                self._cache.put(content_key(sample) or b"", features)
            self.unreadable = reading.unreadable
        if not rows:
            raise DataError(f"No picture in {' + '.join(dataset.name for dataset in datasets)} could be read.")
        names, truth, vectors = zip(*sorted(rows, key=lambda row: row[:2]), strict=True)
        return Examples(list(names), np.array(truth), np.stack(vectors).reshape(len(rows), views, -1))

    def _less_cached(self, dataset: Dataset, rows: list[tuple[str, int, Array]], places: Mapping[str, int]) -> Dataset:
        """Those that the cache has go into `rows`."""
        missing: dict[int, str] = {}
        for number, sample in enumerate(dataset.samples()):
            key = content_key(sample)
            if key and (features := self._cache.get(key)) is not None:
                rows.append((sample.name, places[sample.label], features))
            else:
                missing[number] = sample.label

        def samples() -> Iterator[Sample]:
            return (sample for number, sample in enumerate(dataset.samples()) if number in missing)

        return Dataset(dataset.name, Counter(missing.values()), samples)

    def of_phrases(self, backbone: Siglip, phrases: Sequence[str]) -> Array:
        texts = [TEMPLATE.format(phrase.replace("_", " ").replace("-", " ")) for phrase in phrases]
        found = {text: self._cache.get(text.encode()) for text in texts}
        if new := [text for text, vector in found.items() if vector is None]:
            vectors = self._progress.track(backbone.embed(new), "Reading the names", len(new))
            for text, vector in zip(new, vectors, strict=True):
                found[text] = vector
                self._cache.put(text.encode(), vector)
        return np.array([found[text] for text in texts])
