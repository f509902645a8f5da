// Prints the sources of a list of kernels as build tools leave them, each with its place in the list:  node through_tools.mjs < LIST
import { readFileSync } from "node:fs";
import { transform } from "esbuild";
import { minify } from "terser";
import ts from "typescript";

// Tools drop what is not exported, and refuse a function without a name. Undefined if it is no JavaScript.
function asModule(source) {
  const file = ts.createSourceFile("kernel.js", source, ts.ScriptTarget.Latest);
  const last = file.statements.at(-1);
  if (/\bexports?\b/.test(source)) {
    return source;
  }
  if (ts.isVariableStatement(last)) {
    return `${source}\nexport default ${last.declarationList.declarations.at(-1).name.text};`;
  }
  const start = last.getStart(file);
  return ts.isBlock(last) ? undefined : `${source.slice(0, start)}export default ${source.slice(start)}`;
}

const tsc = (module, target) => (source) => ts.transpileModule(source, { compilerOptions: { module, target } }).outputText;
const tools = {
  terser: async (source) => (await minify(source, { module: true, compress: { passes: 2 } })).code,
  esbuild: async (source) => (await transform(source, { minify: true })).code,
  "esbuild for ES2015": async (source) => (await transform(source, { format: /\bexports\b/.test(source) ? undefined : "esm", target: "es2015" })).code,
  tsc: tsc(ts.ModuleKind.CommonJS, ts.ScriptTarget.ES2020),
  "tsc for ES5": tsc(ts.ModuleKind.CommonJS, ts.ScriptTarget.ES5),
};

const rewritten = [];
for (const [place, kernel] of JSON.parse(readFileSync(0, "utf8")).entries()) {
  // At float32 a result depends on what a tool works out beforehand, and on which variables it keeps.
  // A source that is already built calls its helpers through a module, so a second tool would drop them.
  const module = kernel.error || kernel.is_built || kernel.precision === "float32" ? undefined : asModule(kernel.source);
  for (const [name, tool] of module ? Object.entries(tools) : []) {
    rewritten.push({ place, name: `${kernel.name}, after ${name}`, source: await tool(module) });
  }
}
console.log(JSON.stringify(rewritten));
