"""Prints each concept's slope in an additive factors model that scikit-learn fits.

The argument is a CSV with `learner`, `concept` and `correct`, in the order of the answers.
"""

import sys

import pandas as pd
from sklearn.linear_model import LogisticRegression

rows = pd.read_csv(sys.argv[1])
earlier = rows.groupby(["learner", "concept"]).cumcount()
concepts = pd.get_dummies(rows.concept, dtype=float)
learners = pd.get_dummies(rows.learner, dtype=float)
# Scaling a column up weakens its penalty, which is meant for the learners alone.
inputs = pd.concat([concepts.mul(10 * earlier, axis=0), 10 * concepts, learners], axis=1)
model = LogisticRegression(solver="newton-cholesky").fit(inputs.to_numpy(), rows.correct)
for concept, weight in zip(concepts.columns, model.coef_[0], strict=False):
    print(f"{concept},{10 * weight}")
