// Keeps the learner in the browser. The history is kept too, since a new model must replay it.

/** @import { Learner, Model, Row } from "cb-runtime" */

const KEY = "arithmetic-quiz";

/**
 * @param {Learner} learner
 * @param {Row[]} history
 */
export function store(learner, history) {
  const state = btoa(Array.from(learner.save(), (byte) => String.fromCharCode(byte)).join(""));
  localStorage.setItem(KEY, JSON.stringify({ state, history }));
}

/**
 * @param {Model} model
 * @returns {{ learner: Learner, history: Row[] }}
 */
export function load(model) {
  const { state, history } = JSON.parse(localStorage.getItem(KEY) ?? '{ "history": [] }');
  try {
    const bytes = Uint8Array.from(atob(state), (character) => character.charCodeAt(0));
    return { learner: model.restore(bytes), history };
  } catch {
    // There is no state yet, or it is another model's.
    const learner = model.learner();
    for (const answer of history) learner.observe(answer);
    return { learner, history };
  }
}

export function forget() {
  localStorage.removeItem(KEY);
}
