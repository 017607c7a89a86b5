"""The network in training, its teacher, and the loss between them. Each gives logits and features."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.errors import ModelError, one_line
from model.file.layer_list import network_of
from model.importers.mobilenet import IMAGENET
from model.inference.classifier import Classifier
from model.network.layers import Softmax
from model.network.network import Network
from model.training.modules import from_torch, to_torch
from model.training.recipe import TeacherSection


class Learner(nn.Module):
    """A network that ends with softmax, which is left off."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network, self.side = network, network.height
        *scoring, _softmax = network.head
        self.body, self.head = to_torch(network.body), to_torch(scoring)
        self.width = network.features

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(_at_side(x, self.side)).flatten(1)
        with torch.autocast(x.device.type, enabled=False):  # a merge layer's small shares need the precision
            return self.head(features.float()), features

    def network(self) -> Network:
        return replace(self._network, layers=[*from_torch(self.body), *from_torch(self.head), Softmax()])


class HubTeacher(nn.Module):
    """A vision transformer, such as DINOv2, under a new head."""

    def __init__(self, name: str, side: int, outputs: int) -> None:
        from transformers import AutoModel

        super().__init__()
        try:
            self.body = AutoModel.from_pretrained(
                name, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
            self.width: int = self.body.config.hidden_size
        except Exception as error:  # the hub's, its HTTP client's and the library's own
            raise ModelError(f"`teacher.hub`: cannot load {name} ({one_line(error)}).") from None
        self.normalize, self.side = to_torch([IMAGENET]), side
        self.head = nn.Linear(2 * self.width, outputs)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.body(self.normalize(_at_side(x, self.side))).last_hidden_state
        return self.head(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)), tokens[:, 0]


def _at_side(x: Tensor, side: int) -> Tensor:
    return x if x.shape[-1] == side else functional.interpolate(x, side, mode="bilinear", antialias=True)


def load_teacher(section: TeacherSection, classes: list[str], outputs: int) -> Learner | HubTeacher:
    if section.hub:
        return HubTeacher(section.hub, section.size, outputs)
    try:
        classifier = Classifier.load(str(section.model))
        network = network_of(classifier.file)
    except ModelError as error:
        raise ModelError(f"`teacher.model`: {error}") from None
    if classifier.classes != classes or network.shape()[0] < outputs:
        raise ModelError("`teacher.model` must have the same classes in the same order, and every output.")
    return Learner(network).eval()


def run(module: nn.Module, x: Tensor, exact: bool = False) -> tuple[Tensor, Tensor]:
    """In bfloat16 on a GPU, unless rounding is being simulated."""
    with torch.autocast(x.device.type, torch.bfloat16, enabled=x.is_cuda and not exact):
        logits, features = module(x)
    return logits.float(), features.float()


def divergence(logits: Tensor, wanted_logits: Tensor, temperature: float) -> Tensor:
    """Between softened answers, scaled so that its gradient does not depend on the temperature."""
    ours, wanted = (logits / temperature).log_softmax(dim=1), (wanted_logits / temperature).softmax(dim=1)
    return temperature**2 * functional.kl_div(ours, wanted, reduction="batchmean")


class Distillation(nn.Module):
    """The student follows the teacher's softened answers, and (through `bridge`) its features."""

    def __init__(self, section: TeacherSection, student_width: int, teacher_width: int) -> None:
        super().__init__()
        self.section = section
        self.bridge = nn.Linear(student_width, teacher_width)

    def forward(self, student: tuple[Tensor, Tensor], teacher: tuple[Tensor, Tensor], targets: Tensor) -> Tensor:
        (logits, features), (their_logits, their_features) = student, teacher
        apart = divergence(logits, their_logits[:, : logits.shape[1]], self.section.temperature)
        unlike = 1 - functional.cosine_similarity(self.bridge(features), their_features).mean()
        wrong = functional.cross_entropy(logits, targets)
        return apart + self.section.feature_weight * unlike + self.section.label_weight * wrong
