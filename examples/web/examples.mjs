// The kernels that the playground offers, each with a call to start from.

/**
 * @typedef {object} Example
 * @property {string} title
 * @property {string} values
 * @property {string} output
 * @property {string} [constants]
 * @property {string} [steps]
 * @property {[name: string, low: number, high: number][]} [sliders] For the first arguments.
 */

/** By the name of the file in kernels/. @type {Record<string, Example>} */
export const EXAMPLES = {
  julia: {
    title: "Julia set",
    values: "-0.8 0.156",
    output: "640,480",
    sliders: [
      ["cReal", -1.4, 0.6],
      ["cImaginary", -1, 1],
    ],
  },
  mandelbrot: {
    title: "Mandelbrot set",
    values: "-0.625 0 3",
    output: "512,512",
    sliders: [
      ["centreX", -2, 0.5],
      ["centreY", -1.25, 1.25],
      ["side", 0.01, 3],
    ],
  },
  matmul: {
    title: "Matrix multiply",
    values: "random:512x512 random:512x512",
    output: "512,512",
    constants: "size=512",
  },
  blur: { title: "Blur", values: "picture:192x256", output: "256,192" },
  life: { title: "Game of Life", values: "random:128x128", output: "128,128", steps: "100" },
  nbody: { title: "N bodies", values: "random:2048x4", output: "2048" },
  black_scholes: {
    title: "Option prices",
    values: "random:262144 random:262144 random:262144 0.02 0.3",
    output: "262144",
  },
  pi: { title: "Pi from random points", values: "", output: "16384" },
  map: { title: "A formula on each element", values: "random:1048576", output: "1048576" },
  divergent: { title: "Branches that differ", values: "random:1048576", output: "1048576" },
};
