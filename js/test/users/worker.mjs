import { sums } from "./bundled.mjs";

postMessage(sums);
