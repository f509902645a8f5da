// The package's public names, from its type declarations. To record them: node js/test/names.mjs
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { PACKAGE, ROOT } from "./support.mjs";

export const RECORD = `${ROOT}/tests/abi/javascript.txt`;
const WITH_MEMBERS = [
  "GPU",
  "Input",
  "Kernel",
  "Pipeline",
  "Texture",
  "GPUSettings",
  "KernelSettings",
  "PipelineSettings",
];

export function listNames() {
  const entry = `${PACKAGE}/types/index.d.ts`;
  const program = ts.createProgram([entry], { noLib: true, types: [], module: ts.ModuleKind.Node16 });
  const checker = program.getTypeChecker();
  const names = checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)))
    .flatMap((symbol) => {
      const { name } = symbol;
      const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      const statics = name === "default" ? [] : checker.getTypeOfSymbol(target).getProperties();
      const members = WITH_MEMBERS.includes(name) ? checker.getDeclaredTypeOfSymbol(target).getProperties() : [];
      return [name, ...statics.map((each) => `${name}.${each.name}`), ...members.map((each) => `${name}#${each.name}`)];
    });
  return names.filter((name) => !/\.prototype$|#private$/.test(name)).sort();
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(RECORD, `${listNames().join("\n")}\n`);
}
