import sys
from copy import deepcopy
from unittest.mock import patch

import pytest
from ruamel.yaml import YAML

from crackecho.config import DEFAULT_PARAMS
from crackecho.learning.design import set_dotted_value
from crackecho.pipeline.params import PARAMS, Params, load_params
from crackecho.pipeline.params.migration import migrate_params
from crackecho.pipeline.stages.search import simulate_search_cases
from crackecho.pipeline.study_data import (
    import_project_networks,
    require_known_models,
    resolve_settings,
)
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import write_json
from crackecho.runtime.validation import read_yaml, validate_model
from tests.pipeline.projects import QUICK


@pytest.fixture(scope="module")
def default_content():
    return read_yaml(DEFAULT_PARAMS)


@pytest.fixture
def load_edited(default_content, tmp_path, monkeypatch):
    """Return a function that loads the default params.yaml with changes, by dotted key."""
    monkeypatch.chdir(tmp_path)

    def load_edited_params(changes):
        content = deepcopy(default_content)
        for key, value in changes.items():
            set_dotted_value(content, key, value)
        return validate_model(Params, content, PARAMS)

    return load_edited_params


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("profile", "slow", "not one of quick"),
        ("beams.thickness_mm", [4], "beams.thickness_mm: unknown key"),
        ("beams.materials.steel.youngs_gpa", 195e9, "GPa"),
        ("beams.cracks.depth_percent", [0.1, 0.5], "depth"),
        ("beams.setup.samples", 1000, "900 mm in 4 mm brass needs at least 3[0-9]{3}"),
        ("beams.setup.frequency_khz", 300, "bench: .*thickness_mm must start below 2.4"),
        ("strip.data.notch.position_mm", 800, "strip.data: .*window must hold it"),
        ("noise.snr_db", [70, 30], "lower bound first"),
        ("split.test", 0.9, "leave at least"),
        ("studies.unseen-beam.held_out", [{"material": "gold"}], "unseen-beam: no beam"),
        ("studies.unseen-beam.held_out", [{}], "no beam to train on"),
        ("studies.unseen-beam.tested_on", [{"material": "brass"}], "no held-out beam"),
        ("studies.noisy.rivals", ["transformer"], "studies.noisy.rivals: unknown model"),
        ("searches.cnn", {"network.kernels.0": [4]}, "searches.cnn.network.kernels.0: .*odd"),
        (f"{QUICK}.data.mesh", "paper", "set training.augmented_to to 0"),
        ("searches.cnn", {"network.kernels.7": [3]}, "not a parameter"),
        (f"{QUICK}.training.augmented_to", "search", "augmented_to cannot be searched"),
        (f"{QUICK}.network.head", "search", "network.head is `search`, but .* no entry"),
        ("searches.cnn", {"network.head": {"low": 9, "high": 3}}, "low .9. must be less"),
        ("searches.cnn", {"training.schedule": ["flat"]}, "searches.cnn.training.schedule"),
        ("studies.noisy.network", {"kernel": [3]}, "studies.noisy: network.kernel: unknown key"),
        ("studies.noisy.held_out", [{"material": "aluminium"}, {"material": "brass"}], "leak"),
        ("studies.noisy.profiles", {"slow": {}}, "studies.noisy: profiles: .slow. is not"),
        ("experiment.protocol_study", "none", "one of the studies"),
        (f"{QUICK}.training.epochs", 0, "epochs: Input should be greater than 0"),
        (f"{QUICK}.training.learning_rate", "fast", f"{QUICK}.training.learning_rate"),
    ],
)
def test_invalid_value_is_refused_with_its_key(load_edited, key, value, message):
    with pytest.raises(InputError, match=message) as caught:
        require_known_models(load_edited({key: value}))
    assert "\n" not in str(caught.value)


def test_bench_adapts_to_the_burst_and_the_sensor(load_edited, params):
    assert params.suited_bench == params.bench
    changes = {"setup.frequency_khz": 120, "setup.sensor_mm": 120, "cracks.location_mm": [200, 900]}
    bench = load_edited({f"beams.{key}": value for key, value in changes.items()}).suited_bench
    assert bench.thickness_mm == pytest.approx((3, 6.1), abs=0.05)
    assert bench.location_mm == (170, 900)


def test_experiment_accepts_any_metal(load_edited):
    inconel = {"density_kg_m3": 8440, "youngs_gpa": 208, "poisson": 0.28}
    beams = [["inconel", 6, 350, 30, 350, 30]]
    params = load_edited({"experiment.materials": {"inconel": inconel}, "experiment.beams": beams})
    assert params.experiment.build_specimens().poisson.tolist() == [0.28]


def test_networks_file_may_not_import_project_modules(tmp_path, monkeypatch):
    (tmp_path / "networks.py").write_text("import project_helper\n")
    (tmp_path / "project_helper.py").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with patch.dict(sys.modules):
        sys.modules.pop("networks", None)
        with pytest.raises(InputError, match=r"networks\.py imports project_helper"):
            import_project_networks()


def test_published_figures_match_the_paper(shared):
    rows = (shared / "papers/beam_results.csv").read_text().splitlines()[1:]
    expected = {(s, m): (float(a), float(b)) for s, m, a, b in (row.split(",") for row in rows)}
    published = load_params(DEFAULT_PARAMS).published
    assert {(s, m): pair for s in published for m, pair in published[s].items()} == expected


def test_only_keys_marked_search_take_the_best_trial(load_edited):
    changes = {f"{QUICK}.network.kernels": [21, "search", 41]}
    params = load_edited(changes | {"studies.noisy.training": {"learning_rate": 0.001}})
    assert list(params.get_search_space("mc-se-bih")) == [
        "network.kernels.1",
        "training.learning_rate",
    ]
    best = {"network.kernels.0": 5, "network.kernels.1": 9, "training.learning_rate": 0.02}
    models = {"mc-se-bih": {"best": best}, "cnn": {"best": {"training.learning_rate": 0.004}}}
    write_json(params.search_path, {"models": models})
    assert resolve_settings(params, "noisy", "mc-se-bih").network.kernels == [21, 9, 41]
    rates = [
        resolve_settings(params, study, model).training.learning_rate
        for study, model in [("materials", "gru"), ("materials", "cnn"), ("noisy", "cnn")]
    ]
    assert rates == [0.02, 0.004, 0.001]


def test_study_overrides_for_one_profile_apply_to_no_other(load_edited):
    overrides = {"quick": {"training": {"epochs": 3, "batch_size": 5}}}
    changes = {"studies.noisy.profiles": overrides, "studies.noisy.training": {"batch_size": 7}}
    for profile, expected_epochs in (("quick", 3), ("paper", 200)):
        params = load_edited(changes | {"profile": profile})
        write_json(params.search_path, {"models": {}})
        training = resolve_settings(params, "noisy", "mc-se-bih").training
        assert (training.epochs, training.batch_size) == (expected_epochs, 7)


def test_first_trial_of_the_full_search_is_the_papers_choice(params):
    full, paper = (params.profiles[name].network for name in ("full", "paper"))
    assert (full.kernels, full.filters) == (paper.kernels, paper.filters)


@pytest.mark.usefixtures("one_core")
def test_search_uses_new_cases_of_beams_that_no_study_holds_out(load_edited, noisy, tmp_path):
    held_out = [{"material": "brass", "thickness_mm": 4}, {"thickness_mm": 10}]
    params = load_edited({f"{QUICK}.search.signals": 24, "studies.noisy.held_out": held_out})
    dataset, rows = simulate_search_cases(params, tmp_path / "search")
    cases = dataset.cases.iloc[[*rows["train"], *rows["validation"]]]
    assert cases["case"].nunique() == 30
    beams = set(zip(cases.material, cases.thickness_mm, strict=True))
    assert beams == {("aluminium", 4), ("aluminium", 6), ("brass", 6)}
    assert not cases.location_mm.isin(noisy.cases.location_mm).any()


def test_migration_marks_searched_keys_and_keeps_the_users_values(shared, tmp_path):
    yaml, path = YAML(), tmp_path / "params.yaml"
    released_path = shared / "released/0.1.0/project/params.yaml"
    assert not load_params(released_path).search_models
    document = yaml.load(released_path)
    document["profiles"]["full"]["network"]["kernels"] = [21, 31, 41]
    assert migrate_params(document)
    assert migrate_params(document) == migrate_params(yaml.load(DEFAULT_PARAMS)) == []
    yaml.dump(document, path)
    profiles = load_params(path).profiles
    assert set(profiles["quick"].searched_keys) == set(document["searches"]["mc-se-bih"])
    assert profiles["full"].network.kernels == [21, 31, 41]
    assert not profiles["paper"].searched_keys
    assert path.read_text().count("#") == released_path.read_text().count("#")
