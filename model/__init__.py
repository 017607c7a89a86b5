"""Pictures to predictions. Nothing here imports `app` or FastAPI."""

import os

# ONNX Runtime reads this once, when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
