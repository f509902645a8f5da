// The tests of the public interface.
import "./arguments.mjs";
import "./errors.mjs";
import "./functions.mjs";
import "./kernels.mjs";
import "./modes.mjs";
import "./pictures.mjs";
import "./pipelines.mjs";
import "./textures.mjs";

export { runTests } from "./harness.mjs";
