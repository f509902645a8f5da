export { GPU } from "./gpu.ts";
export { Input, input } from "./input.ts";
export { Kernel } from "./kernel.ts";
export { Texture } from "./texture.ts";
export { alias, utils } from "./utils.ts";
export type { Pipeline, PipelineFunction, PipelineSettings } from "./pipeline.ts";
export type { Pipeline as IPipelineRunShortcut, PipelineSettings as IPipelineSettings } from "./pipeline.ts";
export type * from "./types.ts";
