// Prints a CSV of simulated learners, who get better at a concept as they practise it.

import { questions } from "./questions.js";

let seed = 1;

/** A seeded number between 0 and 1. */
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

/** @param {number} spread */
function normal(spread) {
  return spread * Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
}

const concepts = [...new Set(questions.map(({ concept }) => concept))];
const perConcept = questions.length / concepts.length;
const lines = ["learner,concept,item,time,correct"];
for (let learner = 0; learner < 400; learner++) {
  const ability = normal(1);
  const skills = concepts.map((_, index) => ability + 1 - 0.5 * index + normal(0.8));
  let time = 1.7e9 + 1e6 * random();
  for (let step = 0; step < 80; step++) {
    const index = Math.floor(random() * questions.length);
    const { concept, item } = questions[index];
    const skill = concepts.indexOf(concept);
    const difficulty = (2.5 * (index % perConcept)) / perConcept - 1.25;
    const correct = random() < 1 / (1 + Math.exp(difficulty - skills[skill]));
    time += step % 20 === 0 ? 2e5 * random() : 1 + 40 * random() ** 2;
    lines.push([learner, concept, item, Math.ceil(time), Number(correct)].join());
    skills[skill] += 0.06;
  }
}
console.log(lines.join("\n"));
