"""The stage that simulates one of the beam paper's datasets."""

from crackecho.datasets.beam.simulation import generate
from crackecho.pipeline.params import Params


def simulate_dataset(params: Params, name: str) -> None:
    """The paper's dataset 1 is `nominal`, and its dataset 2 is `uncertain`.

    `sections` is `uncertain` with rods.
    """
    config, count, uncertain = (
        params.get_beam_config(name),
        params.count_cases(name),
        name != "nominal",
    )
    directory, mesh = params.data / name, params.active.data.mesh
    generate(config, count, params.seed, directory, uncertain, mesh, params.data)
