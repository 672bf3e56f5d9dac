"""Fit house prices by gradient descent, and see why the columns must be scaled.

    python examples/house_prices.py [FILE PRICE COLUMN COLUMN]

Without a file, the houses are made up. The picture goes to house_prices.png.
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning

import whyfit
from whyfit.learners import LinearRegression

N_STEPS = 60
SHARES = (0.03, 0.2, 0.9, 1.05)  # of the largest rate at which descent is stable


def houses():
    if len(sys.argv) == 5:
        file, *names = sys.argv[1:]
        rows = whyfit.read_table(file).select(names).drop_nulls().to_numpy().astype(float)
        return rows[:, 1:], rows[:, 0] / 1000, names[1:]
    random = np.random.default_rng(0)
    area = random.lognormal(4.8, 0.3, 500)
    bedrooms = np.round(area / 45 + random.normal(0, 0.8, 500)).clip(1)
    price = 40 + 2.2 * area + 25 * bedrooms + random.normal(0, 35, 500)
    return np.column_stack([area, bedrooms]), price, ["area", "bedrooms"]


def stable_rate(X):
    """Two over the steepest curvature of the cost."""
    return 2 / np.linalg.eigvalsh(X.T @ X / len(X)).max()


def descend(X, y, rate, n_steps):
    return LinearRegression(solver="gd", learning_rate=rate, max_iter=n_steps, fit_intercept=False).fit(X, y)


def plot_costs(axes, X, y):
    for share in SHARES:
        rate = share * stable_rate(X)
        n_steps = N_STEPS if share < 1 else N_STEPS // 4  # any longer, and the fit stops with an error
        axes.semilogy(descend(X, y, rate, n_steps).cost_history_, label=f"rate {rate:.2g}")
    least = np.mean((LinearRegression().fit(X, y).predict(X) - y) ** 2) / 2
    axes.axhline(least, color="grey", linestyle="--", label="least cost")
    axes.set(xlabel="iteration", ylabel="cost")
    axes.legend()


def plot_path(axes, X, y, names):
    rate, best = 0.9 * stable_rate(X), LinearRegression().fit(X, y).coef_
    path = np.array([np.zeros(2)] + [descend(X, y, rate, n_steps).coef_ for n_steps in range(1, N_STEPS)])
    corners = np.vstack([path, best])
    margin = 0.3 * np.ptp(corners, axis=0)
    grid = np.meshgrid(*np.linspace(corners.min(axis=0) - margin, corners.max(axis=0) + margin, 150).T)
    gaps = np.stack(grid, axis=-1) - best
    excess = np.einsum("abi,ij,abj->ab", gaps, X.T @ X / len(X), gaps) / 2
    axes.contour(*grid, excess, excess.max() * np.geomspace(1e-3, 1, 12), colors="lightgrey")
    axes.plot(*path.T, ".-", label=f"{N_STEPS} steps at rate {rate:.2g}")
    axes.plot(*best, "*", markersize=14, label="least cost")
    axes.set(xlabel=f"coefficient of {names[0]}", ylabel=f"coefficient of {names[1]}")
    axes.legend()


warnings.simplefilter("ignore", ConvergenceWarning)  # some of these fits are meant to fall short
X, y, names = houses()
X, y = X - X.mean(axis=0), y - y.mean()  # so the intercept is 0, and the cost has two coefficients to draw
figure, grid_of_axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
for (above, below), title, columns in zip(grid_of_axes.T, ("Unscaled", "Scaled"), (X, X / X.std(axis=0)), strict=True):
    above.set_title(f"{title} columns")
    plot_costs(above, columns, y)
    plot_path(below, columns, y, names)
figure.savefig("house_prices.png", dpi=100)
print("Wrote house_prices.png")
