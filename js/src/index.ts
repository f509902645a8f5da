import * as names from "./names.ts";

export * from "./names.ts";
/** As in gpu.js's build for browsers, this is both the class and the namespace. */
export default Object.assign(names.GPU, names);
