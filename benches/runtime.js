// The first case of runtime/examples/steps.rs, on WebAssembly. It runs beside `model.cbm`.

import { readFileSync } from "node:fs";
import { Model } from "cb-runtime";

const ITEMS = 200;
const model = Model.fromBytes(readFileSync("model.cbm"));

/**
 * @param {number} item
 * @param {number} step
 */
function row(item, step) {
  return { concept: Math.floor(item / 10), item, time: 1.7e9 + 60 * step, correct: step % 3 > 0 };
}

const times = Array.from({ length: 9 }, () => {
  const learner = model.learner();
  for (let step = 0; step < 100; step++) learner.observe(row((7 * step) % ITEMS, step));
  const start = performance.now();
  for (let step = 100; step < 200; step++) {
    learner.observe(row((7 * step) % ITEMS, step));
    learner.predict(Array.from({ length: ITEMS }, (_, item) => row(item, step + 1)));
  }
  return (performance.now() - start) / 1000 / 100;
});
console.log(times.sort((a, b) => a - b)[4]);
