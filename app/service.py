"""What the routes share while the server runs."""

from collections.abc import Sequence
from typing import Any

from starlette.requests import Request

from app.errors import RefusalError
from app.monitoring import Monitor
from app.scheduler import Job, Scheduler
from app.settings import Settings
from app.sideline import Sideline
from app.uploads import Body, Room
from model.errors import ModelError, PictureError
from model.inference.classifier import Classifier
from model.runtime.cores import available_cores

MAX_THREADS = 8  # more only contend for the interpreter lock: use --workers


def load_models(settings: Settings) -> list[Classifier]:
    classifiers = [Classifier.load(model) for model in settings.model]
    names = [classifier.name for classifier in classifiers]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ModelError(f"Two models are named {repeated[0]!r}. Rename one of the files.")
    return classifiers


class Service:
    def __init__(self, settings: Settings, classifiers: Sequence[Classifier]) -> None:
        self.settings = settings
        self.models = {classifier.name: classifier for classifier in classifiers}
        self.default = classifiers[0]
        self.monitor = Monitor(classifiers)
        # Not divided among the workers: one of them may happen to accept most of the connections.
        self.threads = settings.threads or min(available_cores(), MAX_THREADS)
        self.scheduler = Scheduler(settings, self.threads, self.monitor)
        self.sideline = Sideline()
        self.plots: dict[tuple[str, ...], tuple[bytes, str]] = {}
        self._room = Room(settings)

    def close(self) -> None:
        self.sideline.close()
        self.scheduler.close()

    def model(self, name: str | None) -> Classifier:
        if name is None:
            return self.default
        if name not in self.models:
            raise RefusalError(404, f"There is no model named {name[:100]!r}. Use one of: {', '.join(self.models)}.")
        return self.models[name]

    def threshold(self, classifier: Classifier, asked: float | None = None) -> float:
        """The request's, else the server's, else the model's."""
        if asked is not None:
            return asked
        return classifier.threshold if self.settings.threshold is None else self.settings.threshold

    def job(self, data: bytes, classifier: Classifier, threshold: float | None = None) -> Job:
        return Job(data, classifier.framing, classifier, self.threshold(classifier, threshold))

    def body(self, request: Request) -> Body:
        return Body(request.scope, request.receive, self._room)

    async def run(self, body: Body, job: Job) -> Any:
        try:
            return await self.scheduler.run(job)
        except PictureError as error:
            raise body.advise(error) from None


def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service
