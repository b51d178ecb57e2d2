// Asks the question that suits the learner best, and draws what they know.

import { Model } from "cb-runtime";
import { questions } from "./questions.js";
import { forget, load, store } from "./storage.js";

/** A question suits the learner if their chance of a right answer is near this. */
const TARGET = 0.7;
/** A question is not asked again within this many. */
const SPACING = 30;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const reply = /** @type {HTMLInputElement} */ (element("reply"));

const model = Model.fromBytes(await (await fetch("model.cbm")).arrayBuffer());
let { learner, history } = load(model);
let asked = ask();

/** Scores every question, and shows the best one. */
function ask() {
  const time = Date.now() / 1000;
  const predictions = learner.predict(questions.map((question) => ({ ...question, time })));
  const scored = questions.map((question, at) => ({ ...question, p: predictions[at].p_correct }));
  draw(scored);

  const recent = new Set(history.slice(-SPACING).map(({ item }) => item));
  const [best] = scored
    .filter(({ item, concept }) => !recent.has(item) && concept !== history.at(-1)?.concept)
    .sort((a, b) => Math.abs(a.p - TARGET) - Math.abs(b.p - TARGET));
  element("question").textContent = `${best.item} =`;
  element("count").textContent = String(learner.answers);
  return { ...best, time };
}

/** @param {{ concept: string, p: number }[]} scored */
function draw(scored) {
  const rows = [...new Set(scored.map(({ concept }) => concept))].map((concept) => {
    const own = scored.filter((question) => question.concept === concept);
    const value = own.reduce((sum, { p }) => sum + p, 0) / own.length;
    const row = document.createElement("label");
    row.append(
      Object.assign(document.createElement("span"), { textContent: concept }),
      Object.assign(document.createElement("meter"), { value }),
      Object.assign(document.createElement("span"), { textContent: `${Math.round(100 * value)}%` }),
    );
    return row;
  });
  element("knowledge").replaceChildren(...rows);
}

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const { concept, item, time, solution } = asked;
  const answer = { concept, item, time, correct: reply.valueAsNumber === solution };
  learner.observe(answer);
  history.push(answer);
  store(learner, history);
  element("feedback").textContent = answer.correct ? "Right." : `No: ${item} = ${solution}.`;
  reply.value = "";
  asked = ask();
});

element("reset").addEventListener("click", () => {
  forget();
  ({ learner, history } = load(model));
  asked = ask();
});
