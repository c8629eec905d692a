"""The stage that checks the solvers against each other on the paper's validation case."""

from crackecho.pipeline.params import Params
from crackecho.reporting.verification import write_verification
from crackecho.waves.hobm.verification import verify_solvers


def verify_solver_agreement(params: Params) -> None:
    case = params.verification
    beam, slot = case.build_specimen()
    result = verify_solvers(beam, slot, case.setup.build_setup(), case.depths_percent)
    write_verification(result, params.reports / "verification")
