import sys

import pipeline
import uvicorn
from fastapi import FastAPI, UploadFile

api, network = FastAPI(), pipeline.Network()


@api.post("/classify", response_model=None)
async def classify(file: UploadFile) -> dict[str, object]:
    return network([pipeline.pixels(await file.read())])[0]


uvicorn.run(api, host="127.0.0.1", port=int(sys.argv[1]), access_log=False)
