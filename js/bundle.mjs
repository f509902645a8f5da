// Fills build/js/package from js/src and the compiler's WebAssembly. js/build.sh runs it from the repository's root.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const PACKAGE = "build/js/package";
const version = /RIDGE_VERSION "(.*)"/.exec(readFileSync("include/ridge/base.h", "utf8"))?.[1];

/** @type {import("esbuild").BuildOptions} */
const common = {
  bundle: true,
  target: "es2022",
  logLevel: "warning",
  banner: { js: `/*! ridge.js ${version}, MIT licence */` },
  // The compiler is inside each bundle, so that it needs no fetch, no waiting and no bundler's help.
  loader: { ".wasm": "binary" },
  plugins: [
    {
      name: "compiler",
      setup: (bundler) =>
        bundler.onResolve({ filter: /^#compiler\.wasm$/ }, () => ({ path: `${process.cwd()}/build/js/compiler.wasm` })),
    },
  ],
};

await Promise.all([
  build({ ...common, entryPoints: ["js/src/index.ts"], format: "esm", outfile: `${PACKAGE}/dist/ridge.mjs` }),
  build({ ...common, entryPoints: ["js/src/index.ts"], format: "cjs", outfile: `${PACKAGE}/dist/ridge.cjs` }),
  build({ ...common, entryPoints: ["js/src/script.ts"], minify: true, outfile: `${PACKAGE}/dist/ridge.min.js` }),
]);

// In Node, import and require must give the same classes, or one's Texture would be unknown to the other.
const names = Object.keys(await import(`../${PACKAGE}/dist/ridge.mjs`)).filter((name) => name !== "default");
writeFileSync(
  `${PACKAGE}/dist/node.mjs`,
  `import ridge from "./ridge.cjs";\n\nexport const { ${names.join(", ")} } = ridge;\nexport default ridge.default;\n`,
);

const { name, ...manifest } = JSON.parse(readFileSync("js/package.json", "utf8"));
delete manifest.type; // As CommonJS, the declarations serve both kinds of module.
writeFileSync(`${PACKAGE}/package.json`, `${JSON.stringify({ name, version, ...manifest }, null, 2)}\n`);
copyFileSync("LICENSE", `${PACKAGE}/LICENSE`);
copyFileSync("docs/javascript.md", `${PACKAGE}/README.md`);
