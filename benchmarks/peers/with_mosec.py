"""One stage: on one core that is faster than the two of mosec's example."""

import mosec
import numpy as np
import pipeline


class Stage(mosec.Worker):
    def __init__(self) -> None:
        super().__init__()
        self.network = pipeline.Network()

    def deserialize(self, data: bytes) -> np.ndarray:
        return pipeline.pixels(data)

    def forward(self, data: list[np.ndarray]) -> list[dict[str, object]]:
        return self.network(data)


if __name__ == "__main__":
    server = mosec.Server()
    server.append_worker(Stage, max_batch_size=8, max_wait_time=5, route="/classify")
    server.run()
