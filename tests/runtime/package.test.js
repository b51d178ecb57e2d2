// Runs where the npm package is installed, beside `samples/` from tests/stored/runtime-1.zip.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { Model } from "cb-runtime";

const read = (file) => readFileSync(`samples/${file}`);
const open = (name) => Model.fromBytes(read(`${name}.cbm`));
const rows = (name) => JSON.parse(read(`${name}.json`));

test("every stored model and state predicts what it did", () => {
  const names = readdirSync("samples").filter((file) => file.endsWith(".cbm"));
  assert.ok(names.length >= 12);
  for (const name of names.map((file) => file.replace(".cbm", ""))) {
    const [model, { answers, questions, p_correct }] = [open(name), rows(name)];
    let replayed = model.learner();
    for (const answer of answers) {
      replayed.observe(answer);
      replayed = model.restore(replayed.save());
    }
    for (const learner of [replayed, model.restore(read(`${name}.state`))]) {
      const errors = learner.predict(questions).map((it, at) => it.p_correct - p_correct[at]);
      assert.equal(learner.answers, answers.length);
      assert.equal(errors.filter((error) => Math.abs(error) < 1e-4).length, p_correct.length, name);
    }
  }
});

test("a prediction is a plain object that tells what is unseen", () => {
  const [question] = rows("elo").questions;
  const learner = open("elo").learner();
  const [{ p_correct, ...rest }] = learner.predict([
    { ...question, concept: "?", item: 10n ** 30n },
  ]);
  assert.ok(p_correct > 0 && p_correct < 1);
  assert.deepEqual(rest, { p_options: null, unseen_concept: true, unseen_item: true });
  const [{ p_options }] = open("mlp-options").learner().predict(rows("mlp-options").questions);
  assert.ok(Math.abs(p_options.reduce((a, b) => a + b) - 1) < 1e-5);
});

test("bad input throws its cause, and leaves the learner as they were", () => {
  const [model, [answer]] = [open("tracer"), rows("tracer").answers];
  assert.throws(() => Model.fromBytes(read("elo.cbm").subarray(0, 99)), /damaged/);
  assert.throws(() => Model.fromBytes("model.cbm"), /Uint8Array/);
  assert.throws(() => model.restore(read("elo.state")), { name: "OtherModelError" });
  const learner = model.learner();
  const before = learner.save();
  assert.throws(() => learner.observe({ ...answer, time: 1.7e12 }), /milliseconds/);
  assert.throws(() => learner.observe({ ...answer, time: new Date() }), /`time`/);
  assert.throws(() => learner.observe({ ...answer, correct: undefined }), /`correct`/);
  const unreadable = Object.defineProperty({}, "item", { enumerable: true, get: assert.fail });
  assert.throws(() => learner.observe(unreadable), assert.AssertionError);
  assert.throws(() => learner.observe(null), /a row is an object/);
  assert.throws(() => learner.predict(answer), /an array/);
  assert.deepEqual(learner.save(), before);
});

test("the module is under 500 KB compressed", () => {
  assert.ok(gzipSync(readFileSync("node_modules/cb-runtime/dist/runtime_bg.wasm")).length < 500e3);
});
