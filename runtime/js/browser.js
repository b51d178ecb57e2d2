import init from "./dist/runtime.js";

await init();

export { Learner, Model } from "./dist/runtime.js";
