"""Plots for the reports."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tidegate.policy import Policy
from tidegate_training.reports.scored_file import LabelledFile, Scores


def plot_thresholds(path: Path, policy: Policy, labelled: LabelledFile, scores: Scores) -> None:
    """For each judged label: precision and recall by threshold, with the chosen ones marked."""
    across = min(3, len(labelled.truth))
    down = -(-len(labelled.truth) // across)
    figure = Figure(figsize=(4.2 * across, 3.2 * down + 0.4), layout="constrained")
    steps = np.linspace(0.01, 0.99, 99)
    for number, (label, truth) in enumerate(labelled.truth.items(), 1):
        axes = figure.add_subplot(down, across, number)
        over = scores.by_label[label][~np.isnan(truth)] >= steps[:, None]
        right = (over & (truth[~np.isnan(truth)] == 1)).sum(axis=1)
        with np.errstate(invalid="ignore"):
            axes.plot(steps, right / over.sum(axis=1), color="#0f766e", label="precision")
            axes.plot(steps, right / (truth == 1).sum(), color="#4457b0", label="recall")
        limits = policy.labels[label]
        flag = min(limits.flag, 1)
        axes.axvspan(min(limits.review, 1), flag, color="#f6c453", alpha=0.35, label="review")
        axes.axvspan(flag, 1, color="#d9534f", alpha=0.25, label="flag")
        axes.set_title(f"{label} ({int((truth == 1).sum()):,} positive)", parse_math=False)
        axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="threshold")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=120)
