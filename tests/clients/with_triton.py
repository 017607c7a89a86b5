"""Calls a server with `tritonclient[http]`, and prints what it saw."""

import base64
import json
import sys
from pathlib import Path

import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException

address, key, *files = sys.argv[1:]
client, headers = InferenceServerClient(address), {"Authorization": f"Bearer {key}"}
pictures = [Path(file).read_bytes() for file in files]


def infer(elements, binary=True, headers=headers, **options):
    image = InferInput("image", [len(elements)], "BYTES")
    image.set_data_from_numpy(np.array(elements, object), binary_data=binary)
    try:
        result = client.infer("default", [image], headers=dict(headers), **options)  # it adds to them
    except InferenceServerException as error:
        return f"{error.status()} {error.message()}"
    outputs = {each["name"]: result.as_numpy(each["name"]).tolist() for each in result.get_response()["outputs"]}
    return outputs | {"id": result.get_response().get("id")}


metadata = client.get_model_metadata("default", headers=headers)
seen = {
    "health": [client.is_server_live(), client.is_server_ready()],
    "ready": [client.is_model_ready(name, headers=headers) for name in ("default", "absent")],
    "server": client.get_server_metadata(headers=headers),
    "model": metadata,
    "binary": infer(pictures, request_id="7", model_version=metadata["versions"][0], priority=1),
    "base64": infer([base64.b64encode(picture) for picture in pictures], binary=False),
    "mixed": infer(
        pictures,
        outputs=[InferRequestedOutput("confidence"), InferRequestedOutput("label", binary_data=False)],
        parameters={"threshold": 1.0},
    ),
    "no key": infer(pictures, headers={}),
    "no picture": infer([pictures[0], b"%PDF-1.4"]),
}
print(json.dumps(seen, default=bytes.decode))
