"""Calls a server with KServe's REST client, and prints what it saw."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

url, key, *files = sys.argv[1:]
pictures = [Path(file).read_bytes() for file in files]


async def infer(client, image, key=key, **parameters):
    request = InferRequest("default", [image], parameters=parameters)
    try:
        response = await client.infer(url, request, "default", headers={"Authorization": f"Bearer {key}"})
    except httpx.HTTPStatusError as error:
        return str(error)
    return {output.name: output.as_numpy().tolist() for output in response.outputs}


async def main():
    text = InferInput("image", [len(pictures)], "BYTES", [base64.b64encode(each).decode() for each in pictures])
    binary = InferInput("image", [len(pictures)], "BYTES")
    binary.set_data_from_numpy(np.array(pictures, object), binary_data=True)
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        return {
            "health": [await client.is_server_live(url), await client.is_server_ready(url)],
            "ready": await client.is_model_ready(url, "default", headers={"Authorization": f"Bearer {key}"}),
            "base64": await infer(client, text),
            "binary": await infer(client, binary, binary_data_output=True),
            "no key": await infer(client, text, "wrong"),
        }


print(json.dumps(asyncio.run(main()), default=bytes.decode))
