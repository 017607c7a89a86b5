"""The network in training, its teacher, and the loss between them. Each gives logits and features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.backbone import IMAGENET
from model.classifier import Classifier
from model.errors import ModelError, one_line
from model.layers import Layer, Softmax
from model.modelfile import network_of
from model.training.modules import from_torch, to_torch
from model.training.recipe import TeacherSection


class Learner(nn.Module):
    """A layer list that ends with fullconnect and softmax."""

    def __init__(self, layers: Sequence[Layer], side: int) -> None:
        super().__init__()
        self.body, self.head, self.side = to_torch(layers[:-2]), to_torch(layers[-2:-1]), side
        self.width: int = next(self.head.parameters()).shape[1]

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(_at_side(x, self.side)).flatten(1)
        return self.head(features), features

    def layers(self) -> list[Layer]:
        return [*from_torch(self.body), *from_torch(self.head), Softmax()]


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
        network = network_of(classifier)
    except ModelError as error:
        raise ModelError(f"`teacher.model`: {error}") from None
    if classifier.classes != classes or network.shape()[0] < outputs:
        raise ModelError("`teacher.model` must have the same classes in the same order, and every output.")
    return Learner(network.layers, network.height).eval()


def run(module: nn.Module, x: Tensor, exact: bool = False) -> tuple[Tensor, Tensor]:
    """In bfloat16 on a GPU, unless rounding is being simulated."""
    with torch.autocast(x.device.type, torch.bfloat16, enabled=x.is_cuda and not exact):
        logits, features = module(x)
    return logits.float(), features.float()


class Distillation(nn.Module):
    """The student follows the teacher's softened answers, and (through `bridge`) its features."""

    def __init__(self, section: TeacherSection, student_width: int, teacher_width: int) -> None:
        super().__init__()
        self.section = section
        self.bridge = nn.Linear(student_width, teacher_width)

    def forward(self, student: tuple[Tensor, Tensor], teacher: tuple[Tensor, Tensor], targets: Tensor) -> Tensor:
        (logits, features), (their_logits, their_features) = student, teacher
        temperature = self.section.temperature
        soft = (their_logits[:, : logits.shape[1]] / temperature).softmax(dim=1)
        apart = functional.kl_div((logits / temperature).log_softmax(dim=1), soft, reduction="batchmean")
        unlike = 1 - functional.cosine_similarity(self.bridge(features), their_features).mean()
        wrong = functional.cross_entropy(logits, targets)
        return temperature**2 * apart + self.section.feature_weight * unlike + self.section.label_weight * wrong
