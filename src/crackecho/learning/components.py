"""The replaceable parts of a training. Subclass one in networks.py, and name it in params.yaml."""

from collections.abc import Iterable
from typing import Any, ClassVar

import pytorch_lightning as pl
import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn

from crackecho.learning.design import TrainingConfig
from crackecho.learning.registry import Registered


class Component(Registered):
    """Each training constructs its own instance, with its `training` settings."""

    def __init__(self, config: TrainingConfig) -> None:
        super().__init__()
        self.config = config


class Loss(Component, nn.Module):
    """Named by `training.loss`. It is also the validation loss, which selects the best epoch."""

    kind = "loss"
    registry: ClassVar[dict[str, Any]] = {}

    def forward(self, predictions: Tensor, targets: Tensor) -> Tensor:
        """Return a scalar. Both arguments are (cases, outputs), standardised by the labels.

        Where a label is missing, the target equals the prediction.
        """
        raise NotImplementedError


class Callback(Component, pl.Callback):
    """A Lightning callback, named in `training.callbacks`. It may set `trainer.should_stop`."""

    kind = "callback"
    registry: ClassVar[dict[str, Any]] = {}


class Optimizer(Component):
    """Named by `training.optimizer`. `training.schedule` scales its learning rate."""

    kind = "optimizer"
    registry: ClassVar[dict[str, Any]] = {}

    def build_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        raise NotImplementedError


def list_component_classes(config: TrainingConfig) -> list[type[Component]]:
    """Return the classes that `config` names. An unknown name raises InputError."""
    callbacks = map(Callback.get_class, config.callbacks)
    return [Loss.get_class(config.loss), Optimizer.get_class(config.optimizer), *callbacks]


def read_component_sources(config: TrainingConfig) -> list[bytes]:
    return [component.read_source() for component in list_component_classes(config)]


class HuberLoss(Loss, name="huber"):
    """Scaled to approach the absolute error."""

    def forward(self, predictions: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.smooth_l1_loss(predictions, targets, beta=self.config.huber_delta)


class Adam(Optimizer, name="adam"):
    def build_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.AdamW(parameters, config.learning_rate, weight_decay=config.weight_decay)


class Soap(Optimizer, name="soap"):
    """Adam in the eigenbasis of the gradients' covariance, which needs far fewer steps."""

    def build_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        return SOAP(
            parameters,
            lr=self.config.learning_rate,
            weight_decay=self.config.weight_decay,
            betas=(0.95, 0.99),
            precondition_frequency=20,
            max_precondition_dim=400,
        )
