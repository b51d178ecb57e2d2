// The question bank, which the page and the simulator share.

/**
 * @typedef {object} Question
 * @property {string} concept
 * @property {string} item The text that is shown, which also names it.
 * @property {number} solution
 */

/** @type {Record<string, (a: number, b: number) => [string, number]>} */
const CONCEPTS = {
  Addition: (a, b) => [`${7 * a} + ${9 * b}`, 7 * a + 9 * b],
  Subtraction: (a, b) => [`${12 * a + 40} − ${7 * b}`, 12 * a + 40 - 7 * b],
  Multiplication: (a, b) => [`${2 * a} × ${b}`, 2 * a * b],
  Division: (a, b) => [`${(a + 4) * b} ÷ ${b}`, a + 4],
  Percentages: (a, b) => [`${5 * a}% of ${20 * b}`, a * b],
};

/** @type {Question[]} Within a concept, they go from easy to hard. */
export const questions = Object.entries(CONCEPTS).flatMap(([concept, make]) =>
  Array.from({ length: 40 }, (_, index) => {
    const [item, solution] = make(2 + Math.floor(index / 5), 3 + (index % 5));
    return { concept, item, solution };
  }),
);
