// js/bundle.mjs puts the compiler's bytes in place of this module.
declare module "#compiler.wasm" {
  const binary: Uint8Array<ArrayBuffer>;
  export default binary;
}
