"""The solvers and tables behind `damage.cylinder_notch`."""
