"""Logs the package functions that each stage calls, and the package data that it opens.

Python imports this at start-up when its directory is on PYTHONPATH. Logging starts with the
stage's entry point, so the validation of params.yaml is not included.
"""

import importlib.util
import multiprocessing
import os
import sys
from pathlib import Path

PACKAGE_DIRECTORY = importlib.util.find_spec("crackecho").submodule_search_locations[0]
# What these call or open cannot change an output.
IGNORED_CALLERS = (
    f"{PACKAGE_DIRECTORY}/pipeline/tracking/",
    f"{PACKAGE_DIRECTORY}/runtime/fingerprint.py",
)
UNTRACED_PROCESSES = ("MainProcess", "check", "register")
is_logging = False


def log_access(path, function_name=""):
    """Returns whether the access was logged."""
    frame = sys._getframe()
    while frame := frame.f_back:
        if frame.f_code.co_filename.startswith(IGNORED_CALLERS):
            return False
    log_path = Path(os.environ["TRACE_DIRECTORY"], multiprocessing.current_process().name)
    with log_path.open("a") as log:
        print(os.path.relpath(path, Path(PACKAGE_DIRECTORY).parent), function_name, file=log)
    return True


def on_function_start(code, _offset):
    global is_logging
    if not code.co_filename.startswith(PACKAGE_DIRECTORY):
        return sys.monitoring.DISABLE
    is_stage_code = code.co_filename.startswith(f"{PACKAGE_DIRECTORY}/pipeline/stages/")
    process_name = multiprocessing.current_process().name  # the stage's, in `crackecho run`
    if is_stage_code and not is_logging and process_name not in UNTRACED_PROCESSES:
        is_logging = True
        sys.monitoring.restart_events()
    if not is_logging or log_access(code.co_filename, code.co_qualname):
        return sys.monitoring.DISABLE
    return None


def on_audit_event(event, arguments):
    if event == "open" and is_logging:
        path = str(arguments[0])
        if path.startswith(PACKAGE_DIRECTORY) and "__pycache__" not in path and ".py" not in path:
            log_access(path)


sys.monitoring.use_tool_id(sys.monitoring.PROFILER_ID, "stage tracing")
sys.monitoring.register_callback(
    sys.monitoring.PROFILER_ID, sys.monitoring.events.PY_START, on_function_start
)
sys.monitoring.set_events(sys.monitoring.PROFILER_ID, sys.monitoring.events.PY_START)
sys.addaudithook(on_audit_event)
