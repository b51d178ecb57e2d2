"""Picks each learner's next question: the one whose chance of a right answer is nearest a target.

python choose.py MODEL HISTORY.csv QUESTIONS.csv --learner COLUMN [--target 0.7] > next.csv

QUESTIONS.csv has the columns of the history that describe a question, with the time at which it
would be asked if the model reads one. For tab-separated files, add --sep '\\t'.
"""

import argparse
import sys

import cb_kt
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("model")
parser.add_argument("history")
parser.add_argument("questions")
parser.add_argument("--learner", default="learner", help="the name of the learner column")
parser.add_argument("--sep", default=",", help="the separator of both files")
parser.add_argument("--target", type=float, default=0.7)
arguments = parser.parse_args()

history, questions = (
    pd.read_csv(file, sep=arguments.sep.replace(r"\t", "\t"), dtype=str, keep_default_na=False)
    for file in (arguments.history, arguments.questions)
)
if arguments.learner not in history:
    parser.error(f"--learner must be one of the history's columns: {history.columns.tolist()}")
questions = questions.drop(columns=arguments.learner, errors="ignore")
candidates = history[[arguments.learner]].drop_duplicates().merge(questions, how="cross")
candidates["p_correct"] = cb_kt.Model(arguments.model).predict(history, candidates).p_correct

distance = (candidates.p_correct - arguments.target).abs()
nearest = distance.groupby(candidates[arguments.learner], sort=False).idxmin()
candidates.loc[nearest].to_csv(sys.stdout, index=False)
