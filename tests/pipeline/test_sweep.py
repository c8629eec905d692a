"""The sweep in docs/pipeline.md, run with DVC's own experiment commands."""

import json
import re
import shlex
from pathlib import Path

from tests.pipeline.projects import list_executed_stages, query_database, run_command

MANUAL = Path(__file__).parents[2] / "docs/pipeline.md"
MODEL = "models/quick/studies/uncertain/mc-se-bih/seed-0"
LOGGED_KERNELS = """
SELECT tags.value, params.value, runs.status FROM runs
JOIN tags ON tags.run_uuid = runs.run_uuid AND tags.key = 'dvc_experiment'
JOIN params ON params.run_uuid = runs.run_uuid AND params.key = 'network.kernels.2'
ORDER BY runs.start_time
"""


def read_documented_commands():
    section = MANUAL.read_text(encoding="utf-8").partition("## Sweeps")[2]
    script = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].replace("\\\n", "")
    return [shlex.split(line) for line in script.splitlines()]


def test_sweep_retrains_one_study_per_kernel_size(project):
    # DVC cannot run a temporary experiment in a directory with an accent in its path.
    project = project.rename(project.with_name("a project"))
    *experiments, show = read_documented_commands()
    expected, weights = [], set()
    for command in experiments:
        # The first runs as documented. The others skip the report and registration, to save time.
        targets = ["evaluate"] if expected else []
        result = run_command(project, *command, *targets)
        study_stages = {"train@uncertain", "evaluate@uncertain"}
        assert list_executed_stages(result) == study_stages | (set() if targets else {"report"})
        name = command[command.index("--name") + 1]
        if "--temp" in command:
            run_command(project, "dvc", "exp", "apply", name)
        kernels = json.loads(command[-1].partition("=")[2])
        card = json.loads((project / MODEL / "model.json").read_bytes())
        assert card["design"]["kernels"] == kernels
        weights.add((project / MODEL / "weights.safetensors").read_bytes())
        expected.append((name, str(kernels[2]), "FINISHED"))
    assert len(weights) == 3
    assert query_database(project / "tracking/mlflow.db", LOGGED_KERNELS) == expected

    table = run_command(project, *show, COLUMNS="500").stdout
    lines = [line.rstrip() for line in table.splitlines()]
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 120
    for name, largest_kernel, _ in expected:
        (row,) = (line for line in lines if f"[{name}]" in line)
        assert f"{largest_kernel}]" in row.partition(f"[{name}]")[2]
        assert len(re.findall(r"\d+\.\d+", row)) == 2
