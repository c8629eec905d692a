"""Materials, specimens, bursts and the wave solvers. Everything is SI."""
