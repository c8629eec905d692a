"""The stages that have completed, including those that dvc.lock does not record yet."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from crackecho.pipeline.graph.stages import Stage, get_dotted_value
from crackecho.pipeline.project import read_params_content
from crackecho.runtime.files import write_json
from crackecho.runtime.fingerprint import hash_text


class Journal:
    """Maps the digest of a stage's inputs to that of its outputs, and keeps its duration."""

    def __init__(self, path: Path) -> None:
        self._path = path
        content = json.loads(path.read_bytes()) if path.is_file() else {}
        self._output_digests: dict[str, str] = content.get("output_digests", {})
        # Path: [size, modification time, digest], so that an unchanged file is read only once.
        self._file_digests: dict[str, list[Any]] = content.get("file_digests", {})
        self.durations_s: dict[str, float] = content.get("durations_s", {})

    def compute_input_digest(self, stage: Stage) -> str:
        content = read_params_content()
        values = {key: get_dotted_value(content, key) for key in stage.parameter_keys}
        return hash_text(repr([stage.command_line, values, self._hash_paths(stage.dependencies)]))

    def has_completed(self, input_digest: str) -> bool:
        return input_digest in self._output_digests

    def is_current(self, stage: Stage, input_digest: str) -> bool:
        """Whether the outputs on disk are those that `stage` made from these inputs."""
        expected = self._output_digests.get(input_digest)
        return expected is not None and expected == self._hash_paths(stage.outputs)

    def record_outputs(self, stage: Stage, input_digest: str) -> None:
        if not stage.is_always_changed:
            self._output_digests[input_digest] = self._hash_paths(stage.outputs)

    def save(self) -> None:
        files = {name: entry for name, entry in self._file_digests.items() if Path(name).exists()}
        content = {"output_digests": self._output_digests, "durations_s": self.durations_s}
        write_json(self._path, content | {"file_digests": files})

    def _hash_paths(self, paths: Iterable[Path]) -> str:
        files = [
            file
            for path in paths
            for file in (path, *sorted(path.rglob("*")))
            if file.is_file() and not any(part.startswith(".partial-") for part in file.parts)
        ]
        return hash_text(repr([(file.as_posix(), self._hash_file(file)) for file in files]))

    def _hash_file(self, path: Path) -> str:
        status, entry = path.stat(), self._file_digests.get(str(path), [])
        signature = [status.st_size, status.st_mtime_ns]
        if entry[:2] != signature:
            with path.open("rb") as stream:
                entry = [*signature, hashlib.file_digest(stream, "sha256").hexdigest()[:16]]
            self._file_digests[str(path)] = entry
        return entry[2]
