"""The fork server's last import: work that every stage would otherwise repeat."""

import atexit
import gc
import importlib
import os
import sys
from contextlib import suppress

from crackecho.pipeline.project import load_project_params
from crackecho.runtime.errors import InputError
from crackecho.runtime.fingerprint import collect_import_closure


def _preload_late_imports() -> None:
    """Also caches the modules' fingerprints, which then describe the code that is loaded."""
    for module in sorted(collect_import_closure(list(sys.modules))):
        importlib.import_module(module)
    if "mlflow" in sys.modules:
        with suppress(ImportError):  # MLflow imports this on connecting, which takes a second.
            importlib.import_module("mlflow.store.tracking.sqlalchemy_store")
    if torch := sys.modules.get("torch"):
        torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports PyTorch's compiler.


gc.disable()
_preload_late_imports()
with suppress(InputError):  # Only the profile that is run need be valid.
    load_project_params()  # The first validation is the slowest.
gc.freeze()  # Collections in a fork then neither scan nor copy the libraries' objects.
gc.enable()
atexit.register(os._exit, 0)  # The server has nothing to finalize. Forks do not inherit this.
