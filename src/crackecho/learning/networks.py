"""MC-SE-BiH, its ablations and its baselines, each under the name that params.yaml uses."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from crackecho.learning import blocks
from crackecho.learning.design import MAIN_MODEL, NetworkDesign
from crackecho.learning.registry import Registered

type Cells = tuple[type[nn.LSTM | nn.GRU], ...]


@dataclass(frozen=True)
class Shape:
    """A network takes (cases, `channels`, `steps`) and returns (cases, `outputs`)."""

    channels: int
    steps: int
    outputs: int


class Network(Registered, nn.Sequential):
    """Subclass this with a name, and implement `layers` or override `forward`."""

    kind = "model"
    registry: ClassVar[dict[str, Any]] = {}

    def __init__(self, design: NetworkDesign, shape: Shape) -> None:
        super().__init__(*self.layers(design, shape))

    def layers(self, design: NetworkDesign, shape: Shape) -> list[nn.Module]:
        return []

    @classmethod
    def adapt_design(cls, design: NetworkDesign) -> NetworkDesign:
        """Return the design to build from. Override it to require a particular front end."""
        return design


def get_network_class(name: str) -> type[Network]:
    return Network.get_class(name)


def append_head(
    body: list[nn.Module], width: int, design: NetworkDesign, shape: Shape
) -> list[nn.Module]:
    """Return the layers of a network whose `body` gives `width` features to the design's head."""
    if not design.shortcut:
        return [*body, blocks.head(width, design, shape.outputs)]
    sizes = (width, shape.channels, design, shape.outputs)
    return [blocks.ShortcutRegressor(nn.Sequential(*body), *sizes)]


class McSeBiH(Network, name=MAIN_MODEL):
    """Multiscale convolution, squeeze-and-excitation, and a Bi-LSTM beside a Bi-GRU."""

    multiscale, gated, bidirectional = True, True, True
    cells: Cells = (nn.LSTM, nn.GRU)

    def layers(self, design: NetworkDesign, shape: Shape) -> list[nn.Module]:
        first_block = blocks.Multiscale if self.multiscale else blocks.build_single_scale
        width = design.blocks[-1]
        body: list[nn.Module] = [
            first_block(shape.channels, design),
            blocks.build_pooling_blocks(design),
            blocks.SqueezeExcitation(width, design.se_hidden) if self.gated else nn.Identity(),
            recurrent := blocks.Recurrent(width, design.recurrent, self.cells, self.bidirectional),
        ]
        return append_head(body, recurrent.width, design, shape)


class WithoutMultiscale(McSeBiH, name="no-multiscale"):
    multiscale = False


class WithoutSe(McSeBiH, name="no-se"):
    gated = False


class CnnLstm(McSeBiH, name="cnn-lstm"):
    multiscale, gated, bidirectional = False, False, False
    cells: Cells = (nn.LSTM,)


class CnnGru(CnnLstm, name="cnn-gru"):
    cells = (nn.GRU,)


class Cnn(Network, name="cnn"):
    def layers(self, design: NetworkDesign, shape: Shape) -> list[nn.Module]:
        width = design.blocks[-1] * (shape.steps >> len(design.blocks))
        body = [
            blocks.build_single_scale(shape.channels, design),
            blocks.build_pooling_blocks(design),
            nn.Flatten(),
        ]
        return append_head(body, width, design, shape)


class Lstm(Network, name="lstm"):
    cell: type[nn.LSTM | nn.GRU] = nn.LSTM

    def layers(self, design: NetworkDesign, shape: Shape) -> list[nn.Module]:
        recurrent = blocks.Recurrent(shape.channels, design.recurrent, [self.cell], False)
        return append_head([recurrent], recurrent.width, design, shape)


class Gru(Lstm, name="gru"):
    cell = nn.GRU


class Ridge(Network, name="ridge"):
    """A linear model that is solved in closed form. Its features are the flattened input."""

    def layers(self, design: NetworkDesign, shape: Shape) -> list[nn.Module]:
        features = self.build_features()
        width = features(torch.ones(1, shape.channels, shape.steps)).shape[1]
        return [features, nn.Linear(width, shape.outputs)]

    def build_features(self) -> nn.Module:
        return nn.Flatten()


class TimeOfFlight(Ridge, name="time-of-flight"):
    """A polynomial in the strongest echo's delay and amplitude, and the direct pulse's arrival."""

    @classmethod
    def adapt_design(cls, design: NetworkDesign) -> NetworkDesign:
        return design.model_copy(update={"front_end": "baseband", "envelope_samples": 96})

    def build_features(self) -> nn.Module:
        return _EchoPolynomial()


class _EchoPolynomial(nn.Module):
    """Quartic terms from the first channel and the last three of the "baseband" front end."""

    def forward(self, inputs: Tensor) -> Tensor:
        envelope = inputs[:, 0]
        peak = envelope.amax(dim=1, keepdim=True)
        peak_region = (envelope - 0.8 * peak).clamp(min=1e-9)
        delay = peak_region @ torch.linspace(-1, 1, peak_region.shape[1]) / peak_region.sum(dim=1)
        terms = torch.column_stack([torch.ones_like(delay), delay, peak - 1, inputs[:, -3:, 0]])
        quartic = torch.combinations(torch.arange(terms.shape[1]), 4, with_replacement=True)
        return terms[:, quartic].prod(dim=2)
