import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { rules: { curly: "error", eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { ignores: ["src/report/**"], languageOptions: { globals: globals.node } },
  { files: ["src/report/**", "tests/report/**"], languageOptions: { globals: globals.browser } },
  { files: ["src/*/wasm/*.mjs", "examples/web/*.mjs"], languageOptions: { globals: globals.browser } },
  // A kernel is a lone function that Ridge calls, written in the style that gpu.js accepts.
  {
    files: ["**/kernels/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-unused-vars": ["error", { vars: "local" }], "no-var": "off", "prefer-const": "off", eqeqeq: "off" },
  },
  // These are joined into one source.
  { files: ["src/compiler/library/kernels/math_*.js"], rules: { "no-undef": "off" } },
];
