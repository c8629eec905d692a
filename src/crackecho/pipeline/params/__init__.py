"""The schema of params.yaml."""

from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, TypeAdapter, model_validator

from crackecho.datasets.beam.bench import MeasurementConfig
from crackecho.datasets.beam.cases import draw_cases
from crackecho.datasets.beam.config import BeamDatasetConfig, Name, NoiseConfig
from crackecho.datasets.beam.wavenumbers import compute_wavenumbers
from crackecho.datasets.splits import SplitConfig
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.tuning.space import Domain, Space, list_boundary_values
from crackecho.pipeline.params.experiment import ExperimentConfig
from crackecho.pipeline.params.profiles import (
    RECORDED_DATASETS,
    SHIPPED_MODEL_NAME,
    Profile,
    Study,
    prefix_errors,
    resolve_search_markers,
)
from crackecho.pipeline.params.series import SeriesMembership, expand_series
from crackecho.pipeline.params.strip import StripParams
from crackecho.pipeline.params.verification import VerificationCase
from crackecho.runtime.validation import StrictModel, read_yaml, validate_model

PARAMS = Path("params.yaml")


class Params(StrictModel):
    profile: Name
    seed: Annotated[int, Field(ge=0, lt=2**31)]
    beams: BeamDatasetConfig
    noise: NoiseConfig
    bench: MeasurementConfig
    split: SplitConfig
    strip: StripParams
    verification: VerificationCase
    shared_studies: Annotated[dict[Name, Study], Field(min_length=1, alias="studies")]
    searches: dict[Name, dict[str, Domain]]
    published: dict[Name, dict[Name, tuple[float, float]]]
    experiment: ExperimentConfig
    profiles: dict[Name, Profile]

    @model_validator(mode="before")
    @classmethod
    def _resolve_search_markers(cls, content: Any) -> Any:
        match content := deepcopy(content):
            case {"searches": dict(searches), "profiles": dict(profiles)}:
                with prefix_errors(f"searches.{MAIN_MODEL}"):
                    space = TypeAdapter(Space).validate_python(searches.get(MAIN_MODEL, {}))
                for name, profile in profiles.items():
                    if isinstance(profile, dict):
                        with prefix_errors(f"profiles.{name}"):
                            resolve_search_markers(profile, space)
        return content

    @model_validator(mode="before")
    @classmethod
    def _expand_series(cls, content: Any) -> Any:
        def expand_studies(section: Any) -> Any:
            match section:
                case {"studies": dict(studies)}:
                    return section | {"studies": expand_series(studies)}
            return section

        match content := expand_studies(content):
            case {"profiles": dict(profiles)}:
                profiles = {name: expand_studies(profile) for name, profile in profiles.items()}
                return content | {"profiles": profiles}
        return content

    @model_validator(mode="after")
    def _validate_profile_name(self) -> Self:
        if self.profile not in self.profiles:
            raise ValueError(f"profile {self.profile!r} is not one of {', '.join(self.profiles)}")
        return self

    @model_validator(mode="after")
    def _validate_studies(self) -> Self:
        for name, study in self.studies.items():
            with prefix_errors(f"{self.get_studies_key(name)}.{name}"):
                if name in self.shared_studies and name in self.active.studies:
                    raise ValueError("that name is already used in `studies`")
                if name in ("field", "diagnosis") or name.partition("-")[0] == "strip":
                    raise ValueError("MLflow uses that name for other runs; choose another")
                if study.dataset == "bench":  # Its thicknesses are continuous, so none matches.
                    metals = pd.DataFrame({"material": self.bench.metals, "thickness_mm": np.nan})
                    study.validate_beams(metals)
                elif study.dataset != "experimental":
                    config = self.get_beam_config(study.dataset)
                    study.validate_beams(_build_beam_table(config))
                    if config.rod_diameters_mm and self.active.data.mesh == "paper":
                        raise ValueError("its dataset has rods, which `mesh: paper` does not model")
                self._validate_initial_model(name)
                if unknown := set(study.profiles) - set(self.profiles):
                    raise ValueError(f"profiles: {min(unknown)!r} is not a profile")
                settings = self.active.settings.with_choices(study.list_overrides(self.profile))
                if settings.training.augmented_to and self.active.data.mesh == "paper":
                    raise ValueError(
                        "moved copies use the converged mesh's wavenumbers, so with `mesh: paper` "
                        "set training.augmented_to to 0"
                    )
        if self.experiment.protocol_study not in self.studies:
            raise ValueError("experiment.protocol_study: it must be one of the studies")
        return self

    @model_validator(mode="after")
    def _validate_setup(self) -> Self:
        with prefix_errors("bench"):
            self.bench.suited_to(self.beams.setup.build_setup())
        has_sections = any(study.dataset == "sections" for study in self.studies.values())
        _require_whole_echoes(self.get_beam_config("sections") if has_sections else self.beams)
        return self

    @model_validator(mode="after")
    def _validate_searches(self) -> Self:
        for model, space in self.searches.items():
            for key, domain in space.items():
                with prefix_errors(f"searches.{model}.{key}"):
                    for value in list_boundary_values(domain):
                        self.active.settings.with_choices({key: value})
        if self.search_models and not self.search_beams:
            raise ValueError(
                f"profiles.{self.profile}.search: every beam is held out by some study, so a "
                "search would leak test data; set trials and baseline_trials to 0"
            )
        return self

    def _validate_initial_model(self, name: str) -> None:
        study, names = self.studies[name], list(self.studies)
        if study.init_from in names[names.index(name) :]:
            raise ValueError(f"init_from: {study.init_from} must be listed before {name}")
        if study.init_from and study.network:
            raise ValueError(f"`network` cannot be set: the design is that of {study.init_from}")
        source = self.studies.get(study.init_from or "")
        if source is None:
            return
        # These share the cases of `uncertain`. Equal filters on equal cases give equal splits.
        datasets = {source.dataset, study.dataset}
        if len(datasets) > 1 and not datasets <= {"uncertain", "noisy", "sections"}:
            return
        if len(datasets) > 1 and "sections" in datasets and not self.beams.rod_diameters_mm:
            raise ValueError(
                f"init_from: {study.init_from} may train on this study's test cases, as `sections` "
                "splits the same rectangles differently; give both the same dataset"
            )
        if source.added_cases or (source.only, source.held_out) != (study.only, study.held_out):
            raise ValueError(
                f"init_from: {study.init_from} may train on this study's test cases; it needs the "
                "same `only` and `held_out`, and no added_cases"
            )

    @property
    def studies(self) -> dict[str, Study]:
        """The shared studies, then the profile's own."""
        return self.shared_studies | self._profile_studies

    @property
    def _profile_studies(self) -> dict[str, Study]:
        profile = self.profiles.get(self.profile)  # A removed profile's pipeline is still rendered.
        return profile.studies if profile else {}

    def get_studies_key(self, study: str) -> str:
        """Return the dotted key of the mapping in params.yaml that defines `study`."""
        return f"profiles.{self.profile}.studies" if study in self._profile_studies else "studies"

    def get_beam_config(self, dataset: str) -> BeamDatasetConfig:
        """Return the beams of `dataset`. `sections` always has rods, and the bench has none."""
        if dataset in RECORDED_DATASETS:
            return self.recording_config
        return self.beams.add_default_rods() if dataset == "sections" else self.beams

    def count_cases(self, dataset: str) -> int:
        """Return the number of cases in a simulated `dataset`."""
        return self.active.data.cases_per_beam * len(self.get_beam_config(dataset).list_beams())

    def list_study_models(self, study: str) -> list[str]:
        """Return MC-SE-BiH, then the study's rivals that the profile does not skip."""
        skipped = self.active.list_skipped_models(study)
        baselines = [model for model in self.studies[study].rivals if model not in skipped]
        return list(dict.fromkeys([MAIN_MODEL, *baselines]))

    def get_model_directories(self, study: str) -> dict[tuple[str, int], Path]:
        """Return the directory of each (model, seed). MC-SE-BiH with the first seed is first."""
        seed_count = self.active.seeds if self.studies[study].headline else 1
        return {
            (model, seed): self._get_model_directory(study, model, seed)
            for model in self.list_study_models(study)
            for seed in range(self.seed, self.seed + (seed_count if model == MAIN_MODEL else 1))
        }

    def _get_model_directory(self, study: str, model: str, seed: int) -> Path:
        return self.models / "studies" / study / model / f"seed-{seed}"

    def get_dataset_directory(self, name: str) -> Path:
        return Path("data/imported", self.profile) if name == "experimental" else self.data / name

    def get_initial_model_directory(self, study: str) -> Path | None:
        """Return the directory that `init_from` names, unless that is the shipped model."""
        source = self.studies[study].init_from
        if source is None or source == SHIPPED_MODEL_NAME:
            return None
        if source in self.studies:
            return self._get_model_directory(source, MAIN_MODEL, self.seed)
        return Path(source)

    @property
    def series(self) -> dict[str, dict[str, SeriesMembership]]:
        """The member studies of each series."""
        series: dict[str, dict[str, SeriesMembership]] = {}
        for name, study in self.studies.items():
            if study.series:
                series.setdefault(study.series.name, {})[name] = study.series
        return series

    @property
    def recording_config(self) -> BeamDatasetConfig:
        """`beams`, sampled as the field model's input is."""
        sampling = self.active.field.compute_sampling(self.beams.setup.frequency_khz)
        setup = self.beams.setup.model_copy(update=sampling)
        return self.beams.drop_rods().model_copy(update={"setup": setup})

    def get_search_space(self, model: str) -> Space:
        """Return the model's entries in `searches` whose keys the profile marks `search`."""
        space = self.searches.get(model, {})
        return {key: space[key] for key in space if key in self.active.searched_keys}

    @property
    def search_models(self) -> list[str]:
        """The models whose settings are searched, MC-SE-BiH first."""
        search = self.active.search
        studies = (name for name, study in self.studies.items() if study.uses_search)
        trained = (model for study in studies for model in self.list_study_models(study))
        return [
            model
            for model in dict.fromkeys(trained)
            if self.get_search_space(model)
            and (search.trials if model == MAIN_MODEL else search.baseline_trials)
        ]

    @property
    def search_beams(self) -> list[tuple[str, float]]:
        """The (material, thickness in mm) of the rectangles that no searched study holds out."""
        beams = _build_beam_table(self.beams.drop_rods()).drop(columns="section")
        studies = (study for study in self.studies.values() if study.uses_search)
        for held_out in (item for study in studies for item in study.held_out):
            beams = beams[~held_out.match_cases(beams)]
        return list(beams.itertuples(index=False, name=None))

    @property
    def search_path(self) -> Path:
        return self.models / "search.json"

    @property
    def suited_bench(self) -> MeasurementConfig:
        return self.bench.suited_to(self.beams.setup.build_setup())

    @property
    def active(self) -> Profile:
        return self.profiles[self.profile]

    @property
    def data(self) -> Path:
        return Path("data/simulated", self.profile)

    @property
    def models(self) -> Path:
        return Path("models", self.profile)

    @property
    def reports(self) -> Path:
        return Path("reports", self.profile)


def _build_beam_table(config: BeamDatasetConfig) -> pd.DataFrame:
    return pd.DataFrame(config.list_beams(), columns=["material", "thickness_mm", "section"])


def _require_whole_echoes(config: BeamDatasetConfig) -> None:
    """Raise ValueError if the record ends before the farthest echo in the slowest beam."""
    beams = draw_cases(config, len(config.list_beams()), 0, uncertain=False)
    setup, farthest_mm = config.setup.build_setup(), config.cracks.location_mm[1]
    slownesses = compute_wavenumbers(beams, np.array([setup.burst.frequency])).slownesses[0]
    duration = (2 * farthest_mm / 1e3 - setup.sensor) * slownesses.max() + setup.burst.duration
    if duration > setup.duration:
        slowest = beams.iloc[slownesses.argmax()]
        rod_label = " rod" * (slowest.get("section") == "rod")
        raise ValueError(
            f"beams.setup.samples is {setup.samples}, but the echo from {farthest_mm:g} mm in "
            f"{slowest.thickness_mm:g} mm {slowest.material}{rod_label} needs at least "
            f"{np.ceil(duration / setup.dt):.0f}"
        )


def load_params(path: Path = PARAMS) -> Params:
    return validate_model(Params, read_yaml(path), path)
