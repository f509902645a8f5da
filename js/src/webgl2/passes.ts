// The shaders that move data about, beside the kernels' own. Each reads the texture on unit 0.

const HEADING = `#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp usampler2D;
`;

/** One triangle that covers the viewport. */
export const COVER = `#version 300 es
void main() {
  gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1);
}`;

export interface Gathering {
  /** Of the texture that the kernel drew, and of the result's. */
  sourceWidth: number;
  width: number;
  rowCells: number;
  rowTexels: number;
  cellWords: number;
  /** Where the result is among a cell's words. */
  firstWord: number;
  resultWords: number;
  /** What is kept of each word. */
  elementBits: number;
}

/** Some drivers do not see for themselves that a division is a shift. */
const over = (dividend: string, divisor: number): string =>
  Number.isInteger(Math.log2(divisor)) ? `${dividend} >> ${Math.log2(divisor)}` : `${dividend} / ${divisor}u`;

/** Takes one result out of the cells that a kernel drew, and lays it out as it lies in memory. */
export const gather = (shape: Gathering): string => `${HEADING}
${Object.entries(shape)
  .map(([name, value]) => `const uint ${name} = ${value}u;`)
  .join("\n")}
uniform usampler2D source;
out uvec4 result;

uint place_of(uint index) {
  uint cell = ${over("index", shape.resultWords)};
  uint row = ${over("cell", shape.rowCells)};
  return 4u * rowTexels * row + (cell - row * rowCells) * cellWords + firstWord + index - cell * resultWords;
}

uvec4 texel_at(uint place) {
  uint row = ${over("(place >> 2)", shape.sourceWidth)};
  return texelFetch(source, ivec2((place >> 2) - row * sourceWidth, row), 0);
}

uint word_of_result(uint index) {
  uint word = 0u;
  for (uint i = 0u; i < 32u / elementBits; i++) {
    uint place = place_of(index * (32u / elementBits) + i);
    word |= (texel_at(place)[place & 3u] & ~0u >> (32u - elementBits)) << i * elementBits;
  }
  return word;
}

void main() {
  uint index = 4u * (uint(gl_FragCoord.y) * width + uint(gl_FragCoord.x));
  if (elementBits == 32u && cellWords == resultWords && rowCells * cellWords == 4u * rowTexels) {
    result = texel_at(index);
  } else {
    result = uvec4(word_of_result(index), word_of_result(index + 1u), word_of_result(index + 2u),
                   word_of_result(index + 3u));
  }
}`;

/** Fragments run in squares, so a summary of one column would leave half of them idle. */
export const FAULT_PARTS = 4;

/** Each fragment gets the first fault in its part of its row of the source, and that fault's column. */
export const FIND_FAULTS = `${HEADING}
uniform usampler2D source;
out uvec4 result;

void main() {
  int width = textureSize(source, 0).x;
  int first = int(gl_FragCoord.x) * width / ${FAULT_PARTS};
  result = uvec4(0);
  for (int x = (int(gl_FragCoord.x) + 1) * width / ${FAULT_PARTS} - 1; x >= first; x--) {
    uint code = texelFetch(source, ivec2(x, gl_FragCoord.y), 0).x;
    result = code != 0u ? uvec4(code, x, 0, 0) : result;
  }
}`;

/** From a picture to an array of float32 pixels. `sizes` is the picture's width and height, and the array's width. */
export const READ_PICTURE = `${HEADING}
uniform sampler2D source;
uniform ivec3 sizes;
out uvec4 result;

void main() {
  int index = int(gl_FragCoord.y) * sizes.z + int(gl_FragCoord.x);
  ivec2 pixel = ivec2(index % sizes.x, sizes.y - 1 - index / sizes.x);
  uvec4 level = uvec4(round(255.0 * texelFetch(source, pixel * textureSize(source, 0) / sizes.xy, 0)));
  // A driver's division may be inexact. In binary, level / 255 is the level's eight bits over and over.
  uvec4 shift = 4u * uvec4(lessThan(level, uvec4(16)));
  vec4 scaled = vec4((level * 0x01010101u) << shift | min(level, 1u));
  result = floatBitsToUint(scaled * uintBitsToFloat((95u - shift) << 23));
}`;

/** From such an array to the canvas. `sizes` is the picture's width, the logarithm of the array's, and the array's. */
export const SHOW = `${HEADING}
uniform usampler2D source;
uniform ivec3 sizes;
out vec4 color;

void main() {
  int index = int(gl_FragCoord.y) * sizes.x + int(gl_FragCoord.x);
  color = uintBitsToFloat(texelFetch(source, ivec2(index & (sizes.z - 1), index >> sizes.y), 0));
}`;
