"""Writes bert.json and t5.json: hidden states from Python's transformers, for cb's to match.

Needs torch and transformers. The texts are long enough to reach every relative-position bucket.
"""

import json
import random
from pathlib import Path

import torch
from transformers import BertModel, T5Model

LENGTH, SHORTER, DECODED = 150, 90, 24
draw = random.Random(0)


def ids(length, below):
    return [[draw.randrange(below) for _ in range(length)] for _ in range(2)]


def some(states, places):
    return [[text, at, [round(x, 6) for x in states[text, at].tolist()]] for text, at in places]


def write(name, model, second, run):
    tokens = ids(LENGTH, 30_000)
    present = [[1] * LENGTH, [1] * SHORTER + [0] * (LENGTH - SHORTER)]
    with torch.no_grad():
        states = run(*map(torch.tensor, (tokens, present, second)))
    inputs = {"model": model, "tokens": tokens, "present": present, "second": second}
    Path(__file__).with_name(name).write_text(json.dumps(inputs | {"states": states}) + "\n")


ENDS = [(0, 0), (0, LENGTH - 1), (1, SHORTER - 1)]
BERT, T5 = "google/bert_uncased_L-2_H-128_A-2", "google-t5/t5-small"


def bert(tokens, present, segments):
    output = BertModel.from_pretrained(BERT)(tokens, present, token_type_ids=segments)
    return {"encoder": some(output.last_hidden_state, ENDS)}


def t5(tokens, present, decoded):
    output = T5Model.from_pretrained(T5)(tokens, present, decoder_input_ids=decoded)
    return {
        "encoder": some(output.encoder_last_hidden_state, ENDS),
        "decoder": some(output.last_hidden_state, [(0, 0), (1, DECODED - 1)]),
    }


write("bert.json", BERT, ids(LENGTH, 2), bert)
write("t5.json", T5, ids(DECODED, 30_000), t5)
