import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { rules: { curly: "error", eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { ignores: ["src/report/**"], languageOptions: { globals: globals.node } },
  { files: ["src/report/**", "tests/report/**"], languageOptions: { globals: globals.browser } },
  { files: ["src/*/wasm/*.mjs", "examples/web/*.mjs"], languageOptions: { globals: globals.browser } },
  { files: ["js/**"], languageOptions: { globals: globals.browser } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["js/**/*.ts"] })),
  {
    files: ["js/**/*.ts"],
    rules: { "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", varsIgnorePattern: "^_" }] },
  },
  // A kernel is a lone function that Ridge calls, written in the style that gpu.js accepts.
  {
    files: ["**/kernels/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-unused-vars": ["error", { vars: "local" }], "no-var": "off", "prefer-const": "off", eqeqeq: "off" },
  },
  // These are joined into one source.
  { files: ["src/compiler/library/kernels/math_*.js"], rules: { "no-undef": "off" } },
];
