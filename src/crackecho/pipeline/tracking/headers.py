"""The name, parameters and tags of a training's run, the same live and rebuilt from outputs."""

from pathlib import Path

from crackecho.learning.record import JobRecord
from crackecho.pipeline.tracking.runs import DatasetReference, RunHeader

FIELD_STUDY = "field"
DIAGNOSIS_EXPERIMENT = "diagnosis"


def build_training_header(profile: str, study: str, record: JobRecord) -> RunHeader:
    tags = {"kind": "training", "profile": profile, "study": study, "model": record.model}
    dataset = None
    if record.dataset_path and record.dataset_digest:
        dataset = DatasetReference(Path(record.dataset_path), record.dataset_digest)
        tags["data_hash"] = record.dataset_digest[:16]
    experiment = DIAGNOSIS_EXPERIMENT if study == FIELD_STUDY else study
    name = f"{record.model}-seed-{record.seed}"
    return RunHeader(experiment, name, record.list_parameters(), tags, dataset)
