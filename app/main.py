"""Puts the application together. Any ASGI server runs it: `uvicorn --factory app.main:create_app`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from app import VERSION
from app.http.endings import Endings
from app.http.errors import add_handlers
from app.http.guard import Guard
from app.http.logs import log_of, logger
from app.http.observe import Observe
from app.http.prometheus import Monitor
from app.http.uploads import Uploads
from app.routes import classify, hugging_face, insight, metrics, models, pages, probes
from app.routes.context import Context
from app.routes.openapi import complete_schema
from app.service.inference import Inference
from app.service.insight import Insight
from app.service.registry import Registry
from app.service.scheduler import Scheduler
from app.settings import Settings, read_settings
from model.runtime.memory import MIB, spare_memory

ROUTERS = [module.router for module in (classify, metrics, insight, models, hugging_face, probes, pages)]
EXPOSED_HEADERS = ["X-Request-ID", "Retry-After", "ETag", "X-Label"]


def _middleware(settings: Settings, monitor: Monitor) -> list[Middleware]:
    """Outermost first."""
    log = log_of(settings.log_format)
    log.on_drop = monitor.dropped_log_line
    paths = frozenset(getattr(route, "path", "") for router in ROUTERS for route in router.routes)
    stack = [Middleware(Observe, monitor, log if settings.access_log else None, paths)]
    if origins := [origin.rstrip("/") for origin in settings.cors_origins]:
        stack.append(Middleware(CORSMiddleware, origins, ["GET", "POST"], ["*"], expose_headers=EXPOSED_HEADERS))
    return [*stack, Middleware(Guard, settings), Middleware(Endings)]


def _announce(registry: Registry, settings: Settings) -> None:
    logger.info(
        "Serving %s with %d thread(s) a lane, %d MiB for uploads and %d MiB for decoding",
        ", ".join(model.name for model in registry),
        settings.threads,
        settings.upload_memory_mib,
        settings.decode_memory_mib,
    )
    for model in registry:
        if model.classifier.file.stale:
            logger.warning("The weights of %s have changed since it was evaluated", model.name)


def create_app(settings: Settings | None = None) -> FastAPI:
    """Loads the models, so a bad one fails here. Without `settings`, they come from the environment."""
    settings = settings or read_settings()
    registry = Registry.load(settings.model, settings.threshold)
    settings = settings.within(spare_memory(settings.workers))
    monitor = Monitor(registry)
    memory = settings.decode_memory_mib * MIB
    scheduler = Scheduler(settings.threads, memory, settings.max_pixels, settings.max_wait, monitor)
    inference = Inference(scheduler)
    context = Context(registry, inference, Insight(inference, settings.max_wait), Uploads(settings), monitor)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(scheduler), closing(context.insight):
            _announce(registry, settings)
            yield

    app = FastAPI(
        title="Tenfold",
        summary='Classifies pictures, and says "unknown" when it does not know.',
        version=VERSION,
        lifespan=lifespan,
        middleware=_middleware(settings, monitor),
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.context = context
    app.state.monitor = monitor
    add_handlers(app)
    for router in ROUTERS:
        app.include_router(router)
    pages.mount_static(app)
    complete_schema(app, needs_key=settings.api_key is not None)
    return app
