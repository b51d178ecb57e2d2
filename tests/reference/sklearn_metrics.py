"""Writes metrics.json: predictions with many ties, and scikit-learn's metrics for them."""

import json
from pathlib import Path

import numpy as np
from sklearn import metrics

rng = np.random.default_rng(0)
ROWS, OPTIONS = 240, 4

# Sixteenths are exact as floats, and they tie: among options, among rows, and at 0, 0.5 and 1.
options = rng.multinomial(16, rng.dirichlet([0.6] * OPTIONS, ROWS)) / 16
label = np.array([rng.choice(OPTIONS, p=0.8 * row + 0.05) for row in options])
key = np.where(rng.random(ROWS) < 0.6, options.argmax(1), rng.integers(OPTIONS, size=ROWS))
p, correct = options[np.arange(ROWS), key], label == key
best_wrong = np.where(np.arange(OPTIONS) == key[:, None], -1, options).argmax(1)
bins = np.minimum((p * 15).astype(int), 14)


def clip(values):
    return np.clip(values, 1e-7, 1 - 1e-7)


expected = {
    "mc_accuracy": metrics.accuracy_score(label, options.argmax(1)),
    "mc_incorrect_accuracy": metrics.accuracy_score(label[~correct], options.argmax(1)[~correct]),
    "mc_distractor_accuracy": metrics.accuracy_score(label[~correct], best_wrong[~correct]),
    "macro_accuracy": metrics.balanced_accuracy_score(correct, p >= 0.5),
    "error_ap": metrics.average_precision_score(~correct, 1 - p),
    "auc": metrics.roc_auc_score(correct, p),
    "accuracy": metrics.accuracy_score(correct, p >= 0.5),
    "brier": metrics.brier_score_loss(correct, p),
    "rmse": metrics.root_mean_squared_error(correct, p),
    "log_loss": metrics.log_loss(correct, clip(p)),
    # scikit-learn has no clipped choice loss and no ECE: these two follow their definitions.
    "mc_log_loss": -np.log(clip(options[np.arange(ROWS), label])).mean(),
    "ece": sum(
        (bins == b).mean() * abs(p[bins == b].mean() - correct[bins == b].mean()) for b in set(bins)
    ),
}
rows = list(zip(options.tolist(), key.tolist(), label.tolist(), strict=True))
text = json.dumps({"rows": rows, "expected": expected})
Path(__file__).with_name("metrics.json").write_text(text + "\n")
