"""The stage that completes MLflow's runs from the outputs, and registers the models."""

from itertools import chain

from crackecho.pipeline.params import Params
from crackecho.pipeline.tracking import beam_results, runs, stores, strip_results
from crackecho.pipeline.tracking.connection import connect_client, translate_store_errors
from crackecho.pipeline.tracking.results import sync_result


def register_outputs(params: Params) -> None:
    client, origin_tags = connect_client(), runs.get_origin_tags()
    results = chain(beam_results.load_results(params), strip_results.load_results(params))
    # Queued DVC experiments may reach this stage at once, and would register a model twice.
    with stores.build_lock("register"), translate_store_errors():
        runs.mark_killed_runs(client)
        for result in results:
            sync_result(client, result, origin_tags)
            if result.model:
                print(f"Registered {stores.qualify_name(result.model.name)}", flush=True)
