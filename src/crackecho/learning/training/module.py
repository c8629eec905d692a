"""The Lightning module: loss, metrics, optimiser and learning-rate schedule."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torchmetrics import MeanSquaredError, Metric

from crackecho.learning.components import Loss, Optimizer
from crackecho.learning.design import TrainingConfig
from crackecho.learning.model import Model

# The logged name of each output's validation RMSE.
RMSE_NAMES = {
    "location_mm": "validation_location_rmse_mm",
    "depth_percent": "validation_depth_rmse_points",
}
METRIC_NAMES = ("train_loss", "validation_loss", *RMSE_NAMES.values(), "learning_rate")

# The learning rate's factor, as a function of the completed fraction of the training.
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "one-cycle": lambda progress: float(np.interp(progress, [0, 0.1, 1], [0.04, 1, 0])),
    "steps": lambda progress: 0.1 ** min(int(4 * progress), 3),
}


class RegressionModule(pl.LightningModule):
    """Fits `model.network` in `step_count` steps. Logs `METRIC_NAMES` every epoch."""

    def __init__(self, model: Model, config: TrainingConfig, step_count: int) -> None:
        super().__init__()
        self.network, self.outputs = model.network, model.card.outputs
        self.config, self.step_count = config, step_count
        self.loss = Loss.get_class(config.loss)(config)
        self.optimizer_factory = Optimizer.get_class(config.optimizer)(config)
        self.rmse = nn.ModuleDict({name: MeanSquaredError(squared=False) for name in RMSE_NAMES})

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs).float()

    def compute_loss(self, predictions: Tensor, targets: Tensor) -> Tensor:
        """A missing (NaN) target is replaced by its prediction, so its error is 0."""
        return self.loss(predictions, targets.where(targets.isfinite(), predictions.detach()))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        inputs, targets = batch
        loss = self.compute_loss(self(inputs), targets)
        self._log_epoch_mean("train_loss", loss, len(targets))
        return loss

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        inputs, targets = batch
        predictions = self(inputs)
        self._log_epoch_mean(
            "validation_loss", self.compute_loss(predictions, targets), len(targets)
        )
        for column, (name, output) in enumerate(self.outputs.items()):
            if name in self.rmse:
                labelled, rmse = targets[:, column].isfinite(), cast(Metric, self.rmse[name])
                rmse(*(output.scale * side[labelled, column] for side in (predictions, targets)))
                self.log(RMSE_NAMES[name], rmse)

    def on_validation_epoch_end(self) -> None:
        self._log_epoch_mean("learning_rate", self.trainer.optimizers[0].param_groups[0]["lr"])
        self._log_epoch_number()

    def on_train_epoch_end(self) -> None:
        self._log_epoch_number()

    def _log_epoch_number(self) -> None:
        # Lightning passes a value logged as "step" to the loggers as their step.
        self._log_epoch_mean("step", self.current_epoch + 1.0)

    def _log_epoch_mean(self, name: str, value: Tensor | float, batch_size: int = 1) -> None:
        self.log(name, value, on_step=False, on_epoch=True, batch_size=batch_size, sync_dist=True)

    def configure_optimizers(self) -> Any:
        config = self.config
        optimizer = self.optimizer_factory.build_optimizer(self.parameters())
        scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: _SCHEDULES[config.schedule](step / self.step_count)
        )
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]
