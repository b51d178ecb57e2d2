import { readFileSync } from "node:fs";
import { initSync } from "./dist/runtime.js";

initSync({ module: readFileSync(new URL("./dist/runtime_bg.wasm", import.meta.url)) });

export { Learner, Model } from "./dist/runtime.js";
