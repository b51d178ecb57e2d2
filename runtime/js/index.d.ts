export type { Prediction, Row } from "./dist/runtime.js";
export { Learner, Model } from "./dist/runtime.js";
