"""`crackecho train`."""

from typing import Annotated, Any

from typer import Argument, Option

from crackecho.runtime.errors import InputError


def train(
    study: Annotated[str, Argument(help="A key of `studies` in params.yaml.")],
    model: Annotated[
        str, Option(help="The network's name: a built-in one, or one in networks.py.")
    ] = "mc-se-bih",
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="network.KEY, training.KEY or a path in params.yaml; VALUE is YAML. Repeatable.",
        ),
    ] = None,
    more_assignments: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    init_from: Annotated[
        str | None, Option(help="Start from this model's weights: a directory or an MLflow URI.")
    ] = None,
    debug: Annotated[
        bool, Option("--debug", help="Run one batch, and save and track nothing.")
    ] = False,
) -> None:
    """Train one model on one study, without DVC, and track it in MLflow."""
    from crackecho.pipeline import training

    # `--set a=1 b=2` leaves the second assignment as an argument.
    overrides = dict(map(_parse_assignment, [*(assignments or []), *(more_assignments or [])]))
    if result := training.train(study, model, overrides, init_from, debug):
        print("On the test set:")
        for name, value in result.scores.items():
            print(f"  {name:<29}{value:.4g}")
        print(f"Model: {result.directory}")


def _parse_assignment(text: str) -> tuple[str, Any]:
    from ruamel.yaml import YAML, YAMLError

    key, _, value = text.partition("=")
    if not (key and value):
        raise InputError(f"--set {text!r} is not KEY=VALUE, such as training.epochs=3")
    try:
        return key, YAML(typ="safe").load(value)
    except YAMLError:
        raise InputError(f"--set {key}: {value!r} is not valid YAML") from None
