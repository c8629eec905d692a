"""The record of a training job, stored with its model, and the hook for experiment tracking."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from crackecho.learning.design import Settings
from crackecho.runtime.files import read_checksummed_json, write_checksummed_json
from crackecho.runtime.validation import StrictModel, validate_model

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

FORMAT_VERSION = 1
RECORD_FILENAME = "job.json"


class JobRecord(StrictModel):
    """The resolved inputs of one training.

    `design_keys` are the keys of `settings.network` that the model uses. `epochs` is the number
    that is run: 0 for a model that is solved in closed form. The dataset fields are None for
    signals that are simulated during training. `initial_weights_sha256` identifies the model
    that the training started from, if any.
    """

    model: str
    settings: Settings
    design_keys: tuple[str, ...]
    seed: int
    epochs: int
    parameter_count: int
    split_sizes: dict[str, int]
    moved_copies: int = 0
    dataset_digest: str | None = None
    dataset_path: str | None = None
    split_digest: str | None = None
    initial_weights_sha256: str | None = None

    def list_parameters(self) -> dict[str, int | float | str]:
        """Return the parameters that apply to this model, by dotted key."""
        training_keys = None if self.epochs else {"augmented_to"}
        sections = {
            "network": self.settings.network.model_dump(include=set(self.design_keys)),
            "training": self.settings.training.model_dump(include=training_keys, exclude_none=True),
        }
        if self.epochs:
            sections["training"]["epochs"] = self.epochs
        parameters: dict[str, int | float | str] = {"model": self.model, "seed": self.seed}
        for section, values in sections.items():
            for key, value in values.items():
                if isinstance(value, list):
                    parameters |= {f"{section}.{key}.{i}": item for i, item in enumerate(value)}
                else:
                    parameters[f"{section}.{key}"] = value
        parameters |= {f"{split}_signals": size for split, size in self.split_sizes.items()}
        if self.initial_weights_sha256:
            parameters["initial_weights_sha256"] = self.initial_weights_sha256
        counts = {"moved_copies": self.moved_copies, "parameter_count": self.parameter_count}
        return parameters | counts

    def save(self, directory: Path) -> None:
        content = self.model_dump(mode="json")
        write_checksummed_json(directory / RECORD_FILENAME, FORMAT_VERSION, content)

    @classmethod
    def load(cls, directory: Path) -> JobRecord | None:
        """Return the record in a model directory. Models saved by 0.1.0 have none."""
        path = directory / RECORD_FILENAME
        if not path.exists():
            return None
        return validate_model(cls, read_checksummed_json(path, FORMAT_VERSION)[0], path)


# Called once per job with its record, its output directory and its checkpoint path. The context
# encloses both training and saving. The checkpoint's parent directory exists, and is kept for as
# long as the job can be resumed.
type LoggerFactory = Callable[[JobRecord, Path, Path], AbstractContextManager[Sequence[Logger]]]


def open_no_loggers(
    record: JobRecord, output_directory: Path, checkpoint_path: Path
) -> AbstractContextManager[Sequence[Logger]]:
    """The default `LoggerFactory`."""
    return nullcontext(())
