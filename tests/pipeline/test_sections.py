"""Rods in params.yaml, and a profile's own studies."""

import pytest

from crackecho.config import DEFAULT_PARAMS
from crackecho.pipeline.graph.stages import list_stages
from crackecho.pipeline.params import Params
from crackecho.runtime.validation import read_yaml


def test_unseen_section_runs_in_the_full_profile_only(params, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_bytes(DEFAULT_PARAMS.read_bytes())
    full = Params.model_validate(read_yaml(DEFAULT_PARAMS) | {"profile": "full"})
    assert not any("section" in stage.name for stage in list_stages(params))
    stages = {stage.name: stage for stage in list_stages(full)}
    for name in ("train@unseen-section-0", "train@unseen-section-3000"):
        assert stages[name].depends_on(stages["simulate@sections"])
        assert "profiles.full.studies.unseen-section" in stages[name].parameter_keys
    assert stages["report"].depends_on(stages["summarize@unseen-section"])
    assert full.count_cases("sections") == 2 * full.count_cases("uncertain")
    assert full.search_beams == params.search_beams


def test_listed_rods_join_the_datasets_but_not_the_search(params):
    content = read_yaml(DEFAULT_PARAMS)
    content["beams"]["rod_diameters_mm"] = [6]
    content["studies"]["rods"] = {"dataset": "uncertain", "only": [{"section": "rod"}]}
    with_rods = Params.model_validate(content)
    assert with_rods.count_cases("nominal") == with_rods.count_cases("sections") == 15_000
    assert with_rods.search_beams == params.search_beams


@pytest.mark.parametrize(
    ("profile", "name", "study", "cause"),
    [
        ("quick", "rods", {"dataset": "uncertain", "only": [{"section": "rod"}]}, "no beam"),
        ("quick", "noisy", {"dataset": "noisy"}, "already used"),
        ("paper", "rods", {"dataset": "sections"}, "`mesh: paper` does not model"),
        ("quick", "rods", {"dataset": "sections", "init_from": "uncertain"}, "test cases"),
    ],
)
def test_invalid_study_of_a_profile_is_refused(profile, name, study, cause):
    content = read_yaml(DEFAULT_PARAMS) | {"profile": profile}
    content["profiles"][profile]["studies"] = {name: study}
    with pytest.raises(ValueError, match=rf"profiles\.{profile}\.studies\.{name}: .*{cause}"):
        Params.model_validate(content)
