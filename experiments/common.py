"""The options and the output that every experiment shares."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import jaxbandit as jb

FIVE_ARMS = jb.Bernoulli([0.2, 0.35, 0.5, 0.6, 0.7531])
ETA = 0.6789


def options():
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--out", type=Path, help="by default experiments/results, or out if quick")
    chosen = parser.parse_args()
    chosen.out = chosen.out or (Path("out") if chosen.quick else Path(__file__).parent / "results")
    return chosen


def size(full, quick):
    return quick if options().quick else full


def panels(count=1):
    return plt.subplots(1, count, figsize=(5.6 * count + 0.4, 4), layout="constrained")[1]


def style(ax, **settings):
    ax.set(**settings)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.6)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")


def shade_bracket(ax):
    ax.axhspan(
        *jb.bounds.SCALED_BRACKET, color="grey", alpha=0.12, lw=0, label="The paper's bracket"
    )


def gaussian_set(scaled_gap, horizon):
    return jb.Gaussian.within(scaled_gap / np.sqrt(horizon))


def save(script, ax, table):
    """Write the figure and the table under the script's name, and print the table."""
    path = options().out / Path(script).stem
    path.parent.mkdir(parents=True, exist_ok=True)
    ax.figure.savefig(path.with_suffix(".png"), dpi=130)
    plt.close(ax.figure)
    table = pd.DataFrame(table)
    table.to_csv(path.with_suffix(".csv"), index=False, float_format="%.5g")
    print(table.to_string(index=False, max_rows=40))


def tabulate(result, *names):
    return result[list(names)].reset_coords(drop=True).to_dataframe().reset_index()
