"""The exact frequency equations of a rod (Pochhammer-Chree) and of a tube (Gazis).

The unit of length is the outer diameter, and omega = 2π f D / c_s. The dispersion benchmark also
uses them.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import iv, jv, kv, yv


def evaluate_radial_solution(n, squared, r, is_singular):
    """A solution f of Bessel's equation at radial wavenumber² `squared`, and f' at radius `r`.

    The regular solution is divided by the wavenumber^n, which makes it analytic in `squared`.
    """
    q, is_real = np.sqrt(abs(squared)), squared > 0
    oscillating, modified = (yv, kv) if is_singular else (jv, iv)
    if np.ndim(squared):
        value, following = (
            np.where(is_real, oscillating(m, q * r), modified(m, q * r)) for m in (n, n + 1)
        )
    else:
        function = oscillating if is_real else modified
        value, following = function(n, q * r), function(n + 1, q * r)
    sign = 1 if is_singular else 2 * is_real - 1
    scale = q**n * (1 - is_real * (1 + np.pi / 2)) if is_singular else q**-n
    return scale * value, scale * (n / r * value - sign * q * following)


def compute_determinant(k, omega, poisson, wall_ratio, letter, n):
    """The determinant of the surface tractions of the Helmholtz potentials, at wavenumbers `k`."""
    alpha2, beta2 = omega**2 * (1 - 2 * poisson) / (2 - 2 * poisson) - k**2, omega**2 - k**2
    indices = {"L": [0, 2], "T": [1], "F": [0, 1, 2]}[letter]
    rows = []
    for r in (0.5, 0.5 - wall_ratio) if wall_ratio else (0.5,):
        columns = []
        for is_singular in (False, True) if wall_ratio else (False,):
            f, df = evaluate_radial_solution(n, alpha2, r, is_singular)
            g, dg = evaluate_radial_solution(n, beta2, r, is_singular)
            ddg = (n**2 / r**2 - beta2) * g - dg / r
            # Rows rr, rθ and rx, for the dilatational potential and the two shear potentials.
            potentials = [
                [
                    (k**2 - beta2 + 2 * n**2 / r**2) * f - 2 * df / r,
                    2 * n * (f / r - df) / r,
                    2 * k * df,
                ],
                [2 * n * (dg - g / r) / r, -2 * ddg - beta2 * g, k * n * g / r],
                [2 * k * ddg, 2 * k * n * (g / r - dg) / r, (k**2 - beta2) * dg],
            ]
            columns += [[potentials[column][row] for row in indices] for column in indices]
        rows.append(np.array(columns))
    return np.linalg.det(np.concatenate(rows, axis=1).T)


def find_roots(omega, poisson, wall_ratio, letter, n, max_wavenumber, point_count):
    """Every k from a scan for sign changes and `brentq`, in ascending order.

    The potentials are degenerate where k equals a bulk wavenumber, so the scan is split there.
    """
    arguments = omega, poisson, wall_ratio, letter, n
    dilatational = omega * np.sqrt((1 - 2 * poisson) / (2 - 2 * poisson))
    edges = [0, dilatational, omega, max_wavenumber]
    grid = np.linspace(edges[:-1], edges[1:], point_count // 3).T
    grid[:, 0] += 1e-5 * omega
    grid[:, -1] -= 1e-5 * omega
    signs = np.sign(compute_determinant(grid.ravel(), *arguments)).reshape(grid.shape)
    has_root = signs[:, :-1] * signs[:, 1:] < 0
    brackets = zip(grid[:, :-1][has_root], grid[:, 1:][has_root], strict=True)
    roots = [brentq(compute_determinant, *bracket, arguments, rtol=1e-7) for bracket in brackets]
    return np.sort([*roots, omega] if letter == "T" else roots)
