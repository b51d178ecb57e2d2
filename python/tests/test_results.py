import json
import tarfile
import zipfile
from pathlib import Path

import cb_kt
import pandas as pd
import pytest

STORED = Path(__file__).parents[2] / "tests" / "stored"
NAME = "<b>*A*</b> | $x$ & \\"
BENCHMARK = f"""
seeds = [3, 7]
set.data.format = "table"
set.data.columns = {{ learner = "student", concept = "skill", correct = "right" }}

[[dataset]]
name = "Folds"
set.data = {{ path = "answers.csv", fold = [2, 0] }}

[[dataset]]
name = "Few"
set.data = {{ path = "answers.csv", max_learners = 30 }}

[[run]]
name = '{NAME}'
set.model.kind = "elo"

[[run]]
name = "Trees"
set.model = {{ kind = "xgboost", trees = 3 }}
sweep.params."model.depth" = [1, 2]
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory, answers):
    folder = tmp_path_factory.mktemp("benchmark")
    answers.to_csv(folder / "answers.csv", index=False)
    (folder / "benchmark.toml").write_text(BENCHMARK)
    return cb_kt.run(folder / "benchmark.toml", out=folder / "out")


def test_each_score_belongs_to_the_predictions_of_its_fold_and_seed(results):
    scores = results.scores
    assert list(scores.columns[:4]) == ["dataset", "run", "fold", "seed"]
    assert len(scores) == 2 * (4 + 2)
    for score in scores.itertuples():
        rows = results.predictions(
            score.run, dataset=score.dataset, fold=score.fold, seed=score.seed
        )
        assert ((rows.p_correct - rows.correct) ** 2).mean() == pytest.approx(score.brier)
    pd.testing.assert_frame_equal(cb_kt.load(results.folder).scores, scores)


def test_frames_cover_every_data_set_fold_and_seed(results):
    keys = ["dataset", "fold", "seed"]
    expected = set(results.scores.groupby(keys).groups)
    assert set(results.predictions("Trees").groupby(keys).groups) == expected
    assert set(results.curves("Trees").groupby(keys).groups) == expected
    saved = json.loads((results.folder / "few" / "results.json").read_text())["runs"][1]
    curve = results.curves("Trees", dataset="Few", seed=3)
    assert list(curve.val_loss) == saved["curve"]["val_loss"]
    assert curve.epoch[0] == 1


def test_trials_mark_each_winner(results):
    trials = results.trials("Trees")
    assert list(trials["model.depth"]) == [1, 2, 1, 2]
    assert list(trials.index[trials.selected]) == sorted(trials.groupby("dataset").val.idxmax())
    assert results.trials(NAME).empty
    assert results.curves(NAME).empty


def test_an_unknown_or_ambiguous_run_is_explained(results):
    with pytest.raises(LookupError, match="no run 'trees'.*'Trees'"):
        results.predictions("trees")
    with pytest.raises(LookupError, match="no data set 'Many'.*'Few'"):
        results.trials("Trees", dataset="Many")
    with pytest.raises(LookupError, match="dataset='Folds' or 'Few', fold=. or ., seed=3 or 7"):
        results.model("Trees")
    with pytest.raises(LookupError, match="it has fold=0, seed=3 or 7"):
        results.curves("Trees", dataset="Few", seed=0)


def test_it_displays_as_its_table_with_names_as_text(results):
    page = results._repr_html_()
    assert "<td>&lt;b&gt;*A*&lt;/b&gt; | $x$ &amp; \\</td>" in page
    assert "<th>Folds</th><th>Few</th>" in page
    best = results.scores.query("dataset == 'Few'").groupby("run").auc.mean().max()
    assert f"<b>{best:.4f}</b>" in page
    assert f"\n{NAME}  " in repr(results)
    assert f"{best:.4f}" in repr(results)


def test_a_model_repeats_its_test_predictions(results, answers):
    chosen = {"dataset": "Folds", "fold": 2, "seed": 7}
    tested = results.predictions("Trees", **chosen)
    history = answers.iloc[sorted(tested.row)]
    aligned = history.assign(p=results.model("Trees", **chosen).predict(history).p_correct)
    assert list(aligned.p[tested.row]) == pytest.approx(list(tested.p_correct))


def test_a_model_names_a_missing_column(results, answers):
    with pytest.raises(cb_kt.CbError, match="the DataFrame `history` has no column `skill`"):
        results.model(NAME, dataset="Few", seed=3).predict(answers.drop(columns="skill"))


def test_a_candidate_is_scored_as_if_appended_alone(results, answers):
    model, history = results.model(NAME, dataset="Few", seed=3), answers.head(400)
    candidates = answers.iloc[[402, 401, 400]]
    scored = model.predict(history, candidates.drop(columns="right"))
    assert list(scored.index) == list(candidates.index)
    appended = model.predict(answers.head(401))
    assert scored.p_correct.iloc[-1] == pytest.approx(
        appended.p_correct[answers.index[400]], abs=1e-4
    )


def test_a_later_format_and_an_empty_folder_are_refused():
    with pytest.raises(cb_kt.CbError, match="no results.json"):
        cb_kt.load(".")
    Path("benchmark.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(cb_kt.CbError, match="later release"):
        cb_kt.load("benchmark.json")


def test_the_first_release_s_results_open():
    with zipfile.ZipFile(STORED / "1-results.zip") as archive:
        archive.extractall()
    results = cb_kt.load("out")
    assert list(results.scores.run) == ["elo", "tracer"]
    assert "tracer" in repr(results) and "<table" in results._repr_html_()
    assert not results.curves("tracer").empty
    expected = results.predictions("elo").p_correct
    predicted = results.model("elo").predict(pd.read_parquet("answers.parquet")).p_correct
    assert list(predicted) == pytest.approx(list(expected))


def test_the_first_release_s_results_open_for_every_kind():
    with tarfile.open(STORED / "1-experiments.tar.gz") as archive:
        archive.extractall(filter="data")
    for folder in ("binary/out", "choice/out"):
        results = cb_kt.load(folder)
        assert results.scores.run.nunique() > 5
        for score in results.scores.itertuples():
            rows = results.predictions(score.run, fold=score.fold, seed=score.seed)
            assert ((rows.p_correct - rows.correct) ** 2).mean() == pytest.approx(score.brier)
