"""`crackecho run`: the stages of dvc.yaml in parallel, with DVC deciding and recording.

`dvc repro` runs one stage at a time, each in a new interpreter. Here `dvc status` names the stale
stages, they run concurrently in forks of one preloaded process, and `dvc commit` records them.
"""
