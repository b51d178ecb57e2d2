"""Prints one experiment of a server as JSON, as MLflow's own client sees it."""

import json
import sys
import tempfile
from pathlib import Path

from mlflow import MlflowClient

client = MlflowClient(sys.argv[1])


def describe(run):
    run_id = run.info.run_id
    with tempfile.TemporaryDirectory() as folder:
        paths = [entry.path for entry in client.list_artifacts(run_id)]
        artifacts = {
            path: Path(client.download_artifacts(run_id, path, folder)).read_text()
            for path in paths
        }
    curve = client.get_metric_history(run_id, "val_loss")
    return {
        "id": run_id,
        "name": run.info.run_name,
        "status": run.info.status,
        "params": run.data.params,
        "tags": run.data.tags,
        "metrics": run.data.metrics,
        "curve": sorted([point.step, point.value] for point in curve),
        "artifacts": artifacts,
    }


experiment = client.get_experiment_by_name(sys.argv[2])
runs = client.search_runs([experiment.experiment_id])
print(json.dumps(sorted(map(describe, runs), key=lambda run: run["name"])))
