"""The blocks that MC-SE-BiH and its baselines share. Features are (cases, channels, steps)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from crackecho.learning.design import NetworkDesign

# A pure exponential has the labels' standard deviation over their mean.
_INITIAL_CURVATURE = 0.45


class Convolution(nn.Sequential):
    """A convolution over the steps, batch normalisation, and any `following` layers.

    The input is viewed as a channels-last image of height 1, for which torch has faster kernels.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, *following: nn.Module) -> None:
        layer = nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2))
        super().__init__(layer, nn.BatchNorm2d(outputs), *following)

    def forward(self, features: Tensor) -> Tensor:
        image = features.mT.contiguous().unsqueeze(1).permute(0, 3, 1, 2)
        return super().forward(image).permute(0, 2, 3, 1).squeeze(1).mT


class Multiscale(nn.Module):
    """Parallel branches of different kernel sizes, fused by a 1 × 1 convolution."""

    def __init__(self, inputs: int, design: NetworkDesign) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            Convolution(inputs, filters, kernel, nn.GELU())
            for kernel, filters in zip(design.kernels, design.filters, strict=True)
        )
        self.fuse = Convolution(sum(design.filters), design.fused, 1, nn.GELU())

    def forward(self, features: Tensor) -> Tensor:
        return self.fuse(torch.cat([branch(features).mT for branch in self.branches], dim=2).mT)


class SqueezeExcitation(nn.Module):
    """Weights each channel by a gate computed from all channels' means over time."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features.mean(dim=2))[:, :, None]


class Recurrent(nn.Module):
    """Layers of parallel cells, one of each type. Returns the last layer's final states."""

    def __init__(
        self,
        inputs: int,
        sizes: list[int],
        cell_types: Sequence[type[nn.LSTM | nn.GRU]],
        bidirectional: bool,
    ) -> None:
        super().__init__()
        widths = [inputs, *(size * len(cell_types) * (1 + bidirectional) for size in sizes)]
        self.width = widths[-1]
        self.layers = nn.ModuleList(
            nn.ModuleList(cell(width, size, bidirectional=bidirectional) for cell in cell_types)
            for width, size in zip(widths, sizes, strict=False)
        )

    def forward(self, features: Tensor) -> Tensor:
        steps = features.permute(2, 0, 1).contiguous()
        for cells in self.layers:
            results = [cell(steps) for cell in cells.children()]
            steps = torch.cat([sequence for sequence, _ in results], dim=2)
        # An LSTM also returns its cell state.
        states = [last[0] if isinstance(last, tuple) else last for _, last in results]
        return torch.cat([direction for state in states for direction in state], dim=1)


class ShortcutRegressor(nn.Module):
    """A head that sees the input's channel means beside the `width` features of `body`.

    Each output is exponential in the last layer, with a learned curvature. A distance is a delay
    times a speed, so its logarithm is linear in a logarithmic delay among the channels.
    """

    def __init__(
        self, body: nn.Module, width: int, channels: int, design: NetworkDesign, outputs: int
    ) -> None:
        super().__init__()
        self.body, self.dropout = body, nn.Dropout(design.dropout)
        self.hidden = nn.Sequential(nn.Linear(width + channels, design.head), nn.GELU())
        self.output = nn.Linear(design.head + channels, outputs)
        self.log_curvature = nn.Parameter(torch.zeros(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        means = inputs.mean(dim=2)
        hidden = self.hidden(torch.cat([self.dropout(self.body(inputs)), means], dim=1))
        linear = self.output(torch.cat([hidden, means], dim=1))
        curvature = _INITIAL_CURVATURE * self.log_curvature.exp()
        return ((curvature * linear).exp() - 1) / curvature


def build_single_scale(inputs: int, design: NetworkDesign) -> nn.Sequential:
    """Return the multiscale block's substitute: one convolution of the first kernel size."""
    return Convolution(inputs, design.fused, design.kernels[0], nn.GELU())


def build_pooling_blocks(design: NetworkDesign) -> nn.Sequential:
    """Return the convolution blocks. Each halves the number of steps."""
    return nn.Sequential(
        *(
            Convolution(inputs, filters, 3, nn.MaxPool2d((1, 2)), nn.ReLU())
            for inputs, filters in pairwise([design.fused, *design.blocks])
        )
    )


def head(inputs: int, design: NetworkDesign, outputs: int) -> nn.Sequential:
    """Return the regression head: dropout and two linear layers."""
    hidden = nn.Linear(inputs, design.head)
    return nn.Sequential(
        nn.Dropout(design.dropout), hidden, nn.ReLU(), nn.Linear(design.head, outputs)
    )
