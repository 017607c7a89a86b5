import bentoml
import pipeline
from PIL.Image import Image


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Service:
    def __init__(self) -> None:
        self.network = pipeline.Network()

    @bentoml.api(batchable=True, max_batch_size=8)
    def classify(self, file: list[Image]) -> list[dict]:
        return self.network([pipeline.pixels(image) for image in file])
