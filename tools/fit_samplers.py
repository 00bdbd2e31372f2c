"""Fit the polynomials of jaxbandit/numerics/samplers.py and print them.

Each fit minimises the largest error, weighted by the density so that it is an error of the CDF.
A floor under the weight keeps the far tails in shape too.
"""

import numpy as np
from scipy import optimize, special, stats


def minimax_fit(basis, target, weight):
    """Coefficients that minimise max |weight (basis @ coefficients - target)|, and that maximum."""
    orthonormal, triangle = np.linalg.qr(basis * weight[:, None])
    start = orthonormal.T @ (target * weight)
    # The solver's tolerances are absolute, so it corrects the least-squares fit in millionths.
    residual = (target * weight - orthonormal @ start) * 1e6
    slack = -np.ones((len(target), 1))
    solution = optimize.linprog(
        c=np.r_[np.zeros(len(start)), 1],
        A_ub=np.block([[orthonormal, slack], [-orthonormal, slack]]),
        b_ub=np.r_[residual, -residual],
        bounds=(None, None),
    ).x
    return np.linalg.solve(triangle, start + solution[:-1] / 1e6), solution[-1] / 1e6


def rounded(coefficients):
    return tuple(float(f"{value:.9g}") for value in coefficients)


def fit_normal(degree=10):
    z = np.linspace(1e-3, 6.4, 2000)
    tail = special.ndtr(-z)
    root = np.sqrt(10 - np.log(4 * tail * (1 - tail))) - 4
    basis = (1 - 2 * tail)[:, None] * root[:, None] ** np.arange(degree + 1)
    coefficients, error = minimax_fit(basis, z, stats.norm.pdf(z) + 1e-4)
    print(f"# CDF error {error:.1e}\n_NORMAL = {rounded(coefficients)}")


def fit_gamma(degree=9, terms=3):
    z, spread = np.meshgrid(np.linspace(-6.4, 6.4, 161), np.linspace(0.02, 1, 40))
    z, spread = z.ravel(), spread.ravel()
    shape = spread**-2
    quantile = special.gammainccinv(shape, special.ndtr(-z))
    log_ratio = np.log(quantile / shape)
    density = stats.gamma.pdf(quantile, shape) * quantile
    powers = [(i, (i if i > 1 else i + 2) + 2 * j) for i in range(degree + 1) for j in range(terms)]
    basis = np.stack([z**i * spread**j for i, j in powers], axis=1)
    coefficients, error = minimax_fit(
        basis, log_ratio - z * spread, density + np.where(z > 0, 3e-5, 2e-6) / spread
    )
    print(f"# CDF error {error:.1e}\n_GAMMA = (")
    for row in coefficients.reshape(degree + 1, terms):
        print(f"    {rounded(row)},")
    print(")")


def fit_poisson(degree=8, terms=3, least_mean=2):
    """The real count whose floor is the variate. Below 1 it need only stay below 1."""
    mean, z = np.meshgrid(least_mean / np.linspace(0.02, 1, 60) ** 2, np.linspace(-6.5, 11, 240))
    mean, count = mean.ravel(), np.maximum(mean + z * np.sqrt(mean), 0.5).ravel()
    z = -special.ndtri(special.gammainc(count, mean))
    z, mean, count = (each[np.abs(z) < 6.4] for each in (z, mean, count))
    spread = mean**-0.5
    powers = [(i, (i - 2 if i > 1 else i) + 2 * j) for i in range(degree + 1) for j in range(terms)]
    basis = np.stack([z**i * spread**j for i, j in powers], axis=1)
    density = np.where(count < 1, 0, stats.norm.pdf(z)) + 3e-5
    coefficients, error = minimax_fit(basis, count - mean - z / spread, density * spread)
    print(f"# CDF error {error:.1e}\n_POISSON = (")
    for row in coefficients.reshape(degree + 1, terms):
        print(f"    {rounded(row)},")
    print(")")


def fit_scaled_tail(degree=7):
    t = np.linspace(1e-4, 1, 1000)
    target = special.erfcx((1 / t - 1) * 3 / np.sqrt(2)) / 2 / t
    coefficients, error = minimax_fit(t[:, None] ** np.arange(degree + 1), target, 1 / target)
    print(f"# relative error {error:.1e}\n_SCALED_TAIL = {rounded(coefficients)}")


if __name__ == "__main__":
    fit_scaled_tail()
    fit_normal()
    fit_gamma()
    fit_poisson()
