"""Boosted trees from scikit-learn on cb's features, as a `command` model."""

import json
import os
import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

MODEL = Path(os.environ["CB_MODEL_DIR"]) / "trees.pickle"


def read(variable: str) -> pd.DataFrame:
    return pd.read_parquet(os.environ[variable])


def fit() -> None:
    rows, features = read("CB_TRAIN"), read("CB_TRAIN_FEATURES")
    params = json.loads(os.environ["CB_PARAMS"])
    trees = HistGradientBoostingClassifier(random_state=int(os.environ["CB_SEED"]), **params)
    MODEL.write_bytes(pickle.dumps(trees.fit(features, rows["correct"])))


def predict() -> None:
    trees = pickle.loads(MODEL.read_bytes())
    rows = read("CB_INPUT")[["learner", "position"]]
    p_correct = trees.predict_proba(read("CB_INPUT_FEATURES"))[:, 1]
    rows.assign(p_correct=p_correct).to_parquet(os.environ["CB_OUTPUT"])


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]]()
