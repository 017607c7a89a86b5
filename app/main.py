"""Puts the application together."""

import gc
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from pydantic import TypeAdapter
from starlette.types import ASGIApp

from app import VERSION
from app.errors import Problem
from app.gateway import Gateway
from app.logs import logger
from app.routes import classify, insight, metrics, models, pages, probes
from app.service import Service
from app.settings import Settings
from model.inference.classifier import Classifier


class Api(FastAPI):
    needs_key = False

    def build_middleware_stack(self) -> ASGIApp:
        """With no error handling here, every exception reaches the gateway, which answers them all alike."""
        return AsyncExitStackMiddleware(self.router)

    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
        if self.needs_key:
            schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            schema["security"] = [{"key": []}]
        return schema


def create_app(settings: Settings, classifiers: Sequence[Classifier]) -> Gateway:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with closing(Service(settings, classifiers)) as service:
            logger.info("Serving %s with %d thread(s) a lane", ", ".join(service.models), service.threads)
            for name in (each.name for each in classifiers if each.file.stale):
                logger.warning("The weights of %s have changed since it was evaluated", name)
            gc.freeze()  # later collections skip all that start-up made
            gc.enable()
            yield {"service": service}

    api = Api(
        title="Tenfold",
        summary='Classifies pictures, and says "unknown" when it does not know.',
        version=VERSION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.needs_key = settings.api_key is not None
    for routes in (classify, metrics, insight, models, probes, pages):
        api.include_router(routes.router)
    pages.mount_static(api)
    return Gateway(api, settings)
