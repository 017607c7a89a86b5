import base64
import sys

import litserve
import numpy as np
import pipeline


class Api(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.network = pipeline.Network()

    def decode_request(self, request: dict) -> np.ndarray:
        return pipeline.pixels(base64.b64decode(request["picture"]))

    def batch(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        return inputs

    def predict(self, batch: list[np.ndarray]) -> list[dict[str, object]]:
        return self.network(batch)


if __name__ == "__main__":
    api = Api(api_path="/classify", max_batch_size=8, batch_timeout=0.005)
    server = litserve.LitServer(api, accelerator="cpu", fast_queue=True, timeout=60)
    server.run("127.0.0.1", int(sys.argv[1]), log_level="warning", generate_client_file=False)
