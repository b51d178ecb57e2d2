import uuid
from pathlib import Path

import cb_kt
import pandas as pd
import pytest


def test_row_joins_back_and_ids_keep_their_text(experiment, answers):
    frame = answers.replace({"student": {"001": "7", "002": "07"}}).set_axis(answers.index[::-1])
    results = cb_kt.run(experiment(), data=frame, set={"data.split": "time"})
    rows = results.predictions("Elo")
    source = frame.iloc[rows.row]
    assert {"7", "07", "007"} <= set(rows.learner)
    assert list(rows.learner) == list(source.student)
    assert list(rows.correct) == list(source.right)


def test_an_equal_frame_is_cached_and_a_changed_one_is_not(experiment, answers, capsys):
    first = cb_kt.run(experiment(), data=answers)
    capsys.readouterr()
    cb_kt.run(experiment(), data=pd.concat([answers[:99], answers[99:]]).astype({"skill": object}))
    assert "Steps: 0 ran" in capsys.readouterr().err
    assert not first.predictions("Elo").empty

    second = cb_kt.run(experiment(), data=answers.assign(right=answers.right[::-1].to_numpy()))
    assert second.scores.auc[0] != first.scores.auc[0]
    with pytest.raises(cb_kt.CbError, match="has changed since"):
        first.predictions("Elo")
    with pytest.raises(cb_kt.CbError, match="has changed since"):
        first.model("Elo")


VARIANTS = {
    "categoricals": lambda it: it.astype({"student": "category", "right": "category"}),
    "nullable types": lambda it: it.convert_dtypes(),
    "arrow types": lambda it: it.convert_dtypes(dtype_backend="pyarrow"),
    "index": lambda it: it.set_index(["student", "when"]),
    "index and column": lambda it: it.set_index("student", drop=False),
    "time zone": lambda it: it.assign(when=it.when.dt.tz_localize("Asia/Tokyo")),
    "seconds": lambda it: it.astype({"when": "datetime64[s]"}),
    "periods": lambda it: it.assign(when=it.when.dt.to_period("min")),
    "durations": lambda it: it.assign(when=it.when - it.when[0]),
    "lists": lambda it: it.assign(skill=[[skill] for skill in it.skill]),
    "some lists": lambda it: it.assign(skill=[(s,) if s < "skill 2" else s for s in it.skill]),
    "unused columns": lambda it: it.assign(
        id=uuid.UUID(int=1),
        bins=pd.cut(it.index, 3),
        mixed=[1, "a"] * (len(it) // 2),
        large=10**30,
        empty=None,
        record=[{}] * len(it),
    ).rename(columns={"empty": 0}),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_pandas_types_give_the_plain_frame_s_result(experiment, answers, variant):
    plain = cb_kt.run(experiment(), data=answers).predictions("Elo")
    changed = cb_kt.run(experiment(), data=VARIANTS[variant](answers)).predictions("Elo")
    pd.testing.assert_frame_equal(changed, plain)


def test_frames_can_be_the_splits(experiment, answers):
    train, test = answers[answers.student < "030"], answers[answers.student >= "030"]
    rows = cb_kt.run(experiment(), data={"train": train, "test": test}).predictions("Elo")
    assert len(rows) == len(test)
    assert list(test.iloc[rows.row].student) == list(rows.learner)


def test_a_model_of_sequence_files_predicts_a_frame(experiment, answers):
    table = answers.set_axis(["learner", "concept", "correct", "when"], axis=1)
    table = table.assign(concept=table.concept.str[-1], correct=table.correct.astype(int))
    with Path("answers.txt").open("w") as file:
        for _, rows in table.groupby("learner"):
            lines = [len(rows), ",".join(rows.concept), ",".join(map(str, rows.correct))]
            print(*lines, sep="\n", file=file)
    data = 'set.data = { format = "sequences", path = "answers.txt" }'
    model = cb_kt.run(experiment(data=data)).model("Elo")
    assert list(model.predict(table).p_correct) == list(model.predict("answers.txt").p_correct)


def test_repeated_columns_are_refused(experiment, answers):
    with pytest.raises(ValueError, match="several columns named 'skill'"):
        cb_kt.run(experiment(), data=pd.concat([answers, answers.skill], axis=1))
