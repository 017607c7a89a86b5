"""The stages that need PyTorch: tuning the teacher, training the network, and training its int8 form."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.network.network import Network
from model.network.quantize import quantize
from model.runtime.progress import Progress
from model.training import hold
from model.training.batches import Batch, Batches
from model.training.checkpoint import Checkpoint
from model.training.corpus import Corpus
from model.training.learners import Distillation, HubTeacher, Learner, load_teacher, run
from model.training.loop import STAGES, Trainer
from model.training.merge_head import with_observed_shares
from model.training.modules import add_batch_norms
from model.training.recipe import Recipe, Schedule
from model.training.start import Start
from model.values import Array

SAMPLE_PICTURES = 256  # for starting the batch norms, and for rounding
PICTURES_FOR_SHARES = 16  # of each class, on average


class Stages:
    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        start: Start,
        checkpoint: Checkpoint,
        device: torch.device,
        progress: Progress,
    ) -> None:
        torch.manual_seed(recipe.seed)
        self._recipe, self._start, self._device = recipe, start, device
        self._teacher: Learner | HubTeacher | None = None
        self._distillation: Distillation | None = None
        if recipe.teacher:
            self._teacher = load_teacher(recipe.teacher, corpus.classes, corpus.outputs).to(device)
            self._distillation = Distillation(recipe.teacher, start.network.features, self._teacher.width).to(device)
        self._original = Learner(start.original).to(device).requires_grad_(False) if start.original else None
        self._batches = Batches(recipe, corpus, start.network.height, device, progress)
        self._trainer = Trainer(self._batches, checkpoint, recipe.checkpoint_seconds, progress)

    def run(self) -> Network:
        self._tune_teacher()
        sample = torch.cat([batch.pixels for batch in self._sample(SAMPLE_PICTURES)])[:SAMPLE_PICTURES]
        student = Learner(self._first_network()).to(self._device)
        if self._recipe.training.batch_norm:
            add_batch_norms(student.body, sample, keep_function=self._recipe.network.layers is None)
        network = self._teach("network", student, self._recipe.training)
        if self._recipe.int8 is None:
            return network
        rounded = quantize(network, sample.permute(0, 2, 3, 1).round().byte().cpu().numpy())
        return self._teach("int8", Learner(rounded).to(self._device), self._recipe.int8)

    def _sample(self, pictures: int) -> Iterator[Batch]:
        for number in range(math.ceil(pictures / self._recipe.training.batch)):
            yield self._batches.draw(len(STAGES), number)

    def _tune_teacher(self) -> None:
        teacher, section = self._teacher, self._recipe.teacher
        if teacher and section and section.tuning:

            def loss_of(batch: Batch) -> Tensor:
                logits, _ = run(teacher, batch.pixels)
                return functional.cross_entropy(logits, batch.targets)

            self._trainer.fit("teacher", teacher, loss_of, section.tuning)

    @torch.no_grad()
    def _first_network(self) -> Network:
        """A merge head with no table gets its shares from the pictures."""
        network, section, original = self._start.network, self._recipe.network, self._original
        if original is None or section.head != "merge" or section.fine_classes:
            return network

        def observe(batch: Batch) -> tuple[Array, Array]:
            logits, _ = run(original, batch.pixels)
            return logits.softmax(dim=1).cpu().numpy(), batch.targets.cpu().numpy()

        pictures = max(SAMPLE_PICTURES, PICTURES_FOR_SHARES * network.shape()[0])
        return with_observed_shares(network, map(observe, self._sample(pictures)))

    def _loss(self, student: Learner, batch: Batch, rounded: bool) -> Tensor:
        logits, features = run(student, batch.pixels, exact=rounded)
        if self._teacher and self._distillation:
            with torch.no_grad():
                lesson = run(self._teacher, batch.pixels)
            loss = self._distillation.forward((logits, features), lesson, batch.targets)
        else:
            loss = functional.cross_entropy(logits, batch.targets)
        if self._original and self._recipe.hold.answers:
            loss = loss + self._recipe.hold.answers * hold.forgetting(self._original, batch, features)
        return loss

    def _teach(self, stage: str, student: Learner, plan: Schedule) -> Network:
        corrections = [hold.keep_fine_scores(student)]
        if self._recipe.hold.weights:
            corrections.append(hold.pull_kernels_back(student, self._recipe.hold.weights))
        trained = nn.ModuleList([student, self._distillation or nn.Identity()])
        self._trainer.fit(stage, trained, lambda batch: self._loss(student, batch, stage == "int8"), plan, corrections)
        return student.network()
