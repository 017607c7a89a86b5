"""The Open Inference Protocol over REST, as KServe and Triton speak it, with Triton's extension for binary data."""

from app.routes.open_inference.requests import InferenceRequest
from app.routes.open_inference.routes import Error, router

__all__ = ["Error", "InferenceRequest", "router"]
