"""`python -m crackecho.pipeline STAGE [ARGUMENT] [--profile NAME]`, as dvc.yaml calls it."""

import sys

from crackecho.runtime.startup import tune_process

if __name__ == "__main__":
    tune_process()  # It sets variables that the numerical libraries read on import.

    from crackecho.pipeline.dispatch import run_stage_command

    run_stage_command(sys.argv[1:])
