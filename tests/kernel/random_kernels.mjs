// Prints random kernels, one a line, in the form that tests/support/kernel_trial.h reads, each with what plain
// JavaScript makes of it:  node random_kernels.mjs FIRST_SEED COUNT
//
// They use only operations that are exact, so every device must give the same bits. They lean towards what the
// passes rewrite: indices near x, clamps and wrap-arounds, short and long loops, and exits that differ by lane.
// Some are "discrete": all their fractions lead to bit operators, so the auto precision must agree with JavaScript.

function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  const below = (bound) => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) % bound;
  };
  const pick = (...choices) => choices[below(choices.length)];
  const any = (...makers) => pick(...makers)();
  const list = (length, make) => Array.from({ length }, make);

  const isDiscrete = seed % 4 === 2;
  const width = pick(1, 3, 7, 16, 19, 33, 64, 70, 131);
  const output = pick([width], [width, 1 + below(4)], [width, 30 + below(12)], [width, 3, 2]);
  const odd = () => pick(NaN, Infinity, -0, 0, 0.5, -1e10, 2 ** 31, 1e-3);
  const real = () => (below(40) ? Math.fround((below(2001) - 1000) / 250) : Math.fround(odd()));
  const length = width + pick(0, 0, 0, 1, 40, -1);
  const [dtype, low, span] = pick(["int32", -50, 100], ["uint8", 0, 256], ["uint32", 0, 2 ** 32], ["int8", -128, 256]);
  const rowLength = pick(19, 67, 100);
  const inputs = {
    v: list(length, real),
    table: list(Math.max(length, 1), () => list(rowLength, real)),
    m: list(pick(41, 41, 5), () => list(Math.max(length, 1), real)),
    image: list(4, () => list(width, () => list(4, real))),
    w: list(length, () => low + below(span)),
    n: pick(0, 1, 3, 7, 20, 41, -2, width, 2 ** 33),
    t: real(),
  };

  let names = 0;
  let scope = { wholes: ["x", "x", "y", "n"], reals: ["t"], variables: [], arrays: [], helpers: [], exits: [] };
  const within = (additions, make) => {
    const outer = scope;
    scope = Object.fromEntries(Object.entries(outer).map(([key, known]) => [key, [...known, ...(additions[key] ?? [])]]));
    const text = make();
    scope = outer;
    return text;
  };

  const small = () => `(${below(9) - 3})`;
  const index = (depth) =>
    any(
      () => "x",
      () => pick(...scope.wholes),
      () => scope.wholes.at(-1),
      () => `x + ${small()}`,
      () => `x + ${scope.wholes.at(-1)}`,
      () => `${small()} * x + ${pick(0, 1, width - 1, "y")}`,
      () => `(x + ${small()} + ${width}) % ${width}`,
      () => `Math.min(Math.max(x + ${small()}, 0), ${width - 1})`,
      () => number(depth - 1),
    );
  const local = (depth) => {
    const [name, size] = pick(...scope.arrays);
    return `${name}[${below(2) ? below(size) : `(${whole(depth - 1)} >>> 0) % ${size}`}]`;
  };
  const whole = (depth) => {
    if (depth <= 0) {
      return any(small, () => pick(...scope.wholes), () => pick(...scope.wholes), () => pick(...scope.wholes),
        () => pick("v.length", "this.output.y", "this.thread.z", "255", "65537", "2147483647", "4294967296"));
    }
    const next = () => whole(depth - 1 - below(2));
    return any(
      () => `(${next()} ${pick("+", "-", "*", "+", "%")} ${next()})`,
      () => `(${next()} ${pick("+", "-", "*", "%")} ${1 + below(9)})`,
      () => `(${pick(next, () => number(depth - 1))()} ${pick("&", "|", "^", "<<", ">>", ">>>")} ${next()})`,
      () => `${pick("-", "~", "Math.abs", "Math.sign", "Math.clz32")}(${next()})`,
      () => `Math.${pick("min", "max", "imul")}(${next()}, ${next()})`,
      () => `Math.${pick("floor", "ceil", "round", "trunc")}(${next()} / ${any(next, () => 1 + below(5))})`,
      () => `(${condition(depth - 1)} ? ${next()} : ${next()})`,
      () => `w[${index(depth)}]`,
      () => `((x + ${pick(0, 3, "y", small())}) ${pick("% 2", "% 3", "% 7", "% 100", "& 3", "& 5")})`,
      () => `(A - B * Math.floor(A / B))`.replaceAll("A", whole(0)).replaceAll("B", pick(7, whole(0))),
      () => `(+${condition(depth - 1)})`,
    );
  };
  const number = (depth) => {
    if (depth <= 0) {
      return any(() => whole(0), () => pick(...scope.reals), () => pick(...scope.reals), () => pick("0.5", "0.1", "v[x]"));
    }
    const next = () => number(depth - 1 - below(2));
    return any(
      () => whole(depth),
      () => `(${next()} ${pick("+", "-", "*", "/", "%", "+", "&&", "||")} ${next()})`,
      () => `(${next()} ${pick("+", "*")} ${next()})`,
      () => `Math.${pick("abs", "floor", "ceil", "round", "trunc", "sign", "sqrt", "fround")}(${next()})`,
      () => `Math.${pick("min", "max")}(${next()}, ${next()})`,
      () => `(${condition(depth - 1)} ? ${next()} : ${next()})`,
      () => `v[${index(depth)}]`,
      () => `table[${pick("x", index(depth))}][${pick("y", "y + 1")}]`,
      () => `m[${pick("y", scope.wholes.at(-1), whole(depth - 1))}][${index(depth)}]`,
      () => `image[${pick("y", "1")}][${index(depth)}][${pick(below(4), whole(0))}]`,
      () => (scope.arrays.length ? local(depth) : next()),
      () => (scope.helpers.length ? `${pick(...scope.helpers)}(${next()}, ${whole(depth - 1)})` : next()),
    );
  };
  const condition = (depth) => {
    const compare = () => pick("<", "<=", ">", ">=", "===", "!==");
    return any(
      () => `(${whole(depth)} ${compare()} ${whole(0)})`,
      () => `(${number(depth)} ${isDiscrete ? pick("===", "!==") : compare()} ${number(0)})`,
      () => `(${pick(...scope.wholes)} ${compare()} ${pick(below(4), width - 1 - below(3))})`,
      () => (depth > 0 ? `(${condition(depth - 1)} ${pick("&&", "||")} ${condition(depth - 1)})` : `(!${number(0)})`),
    );
  };

  const block = (depth, additions = {}) =>
    within(additions, () => `{\n${list(1 + below(3), () => statement(depth)).join("\n")}\n}`);
  const loop = (depth) => {
    const i = `i${names++}`;
    const label = `loop${names++}`;
    const bound = any(() => below(6), () => pick(20, 41), () => `x % ${2 + below(6)}`, () => `Math.min(${whole(1)}, 24)`,
      () => "Math.min(n, 41)", () => "m.length");
    const exits = [`break ${label};`, `continue ${label};`, "break;", "continue;"];
    const body = block(depth - 1, { wholes: [i], exits });
    return any(
      () => `${label}: for (let ${i} = ${pick(0, 0, -2, "x - 3")}, end = ${bound}; ${i} < end; ${i} += ${pick(1, 1, 2)}) ${body}`,
      () => `${label}: for (let ${i} = 0; ${i} < ${pick(3, 18, 41)}; ${i}++) ${body}`,
      () => `${label}: for (let ${i} = ${pick("0; I !== 20; I++", "5; I; I--", "0; I !== x % 5; I++").replaceAll("I", i)}) ${body}`,
      () => `{ let ${i} = ${bound}; ${label}: while (${i}-- > 0) ${body} }`,
      () => `{ let ${i} = 0; ${label}: do ${body} while (++${i} < 9 && ${condition(1)}); }`,
    );
  };
  const sumOfProducts = () => {
    const i = `i${names++}`;
    const term = within({ wholes: [i] }, () => `m[y][${i}] * m[${i}][${index(1)}] + ${number(below(2))}`);
    return `for (let ${i} = 0; ${i} < ${pick(23, "m.length")}; ${i}++) ${pick(...scope.variables.filter((name) => !isDiscrete || scope.reals.includes(name)))} += ${term};`;
  };
  // Along a row of the cell's own, or one that cells share.
  const walk = () => {
    const i = `i${names++}`;
    const row = pick("x", "x", "y", "1", `x + ${small()}`, `(x * 7) % ${width}`);
    const element = `table[${row}][${pick(i, i, `${i} + 1`)}]`;
    const term = within({ wholes: [i] }, () => pick(element, `${element} * ${number(below(2))}`));
    const total = declare("reals", pick("0", "t"));
    const name = scope.variables.at(-1);
    const step = pick(`${name} += ${term}`, `${name} = Math.${pick("min", "max")}(${name}, ${term})`, `${name} = (${name} + (${term} | 0)) | 0`);
    const test = pick(`< ${rowLength - 1}`, `<= ${rowLength - 2}`, "< table[0].length", `< Math.min(n, ${rowLength - 1})`, `< x % ${rowLength}`);
    return `${total}\nfor (let ${i} = ${pick(0, 0, 1)}; ${i} ${test}; ${i}++) ${step};`;
  };
  const declare = (kind, value) => {
    const name = `a${names++}`;
    scope[kind].push(name);
    scope.variables.push(name);
    return `let ${name} = ${value};`;
  };
  const declareArray = () => {
    const [name, size] = [`list${names++}`, pick(2, 3, 40)];
    const element = size > 3 ? () => pick(below(100), below(100), "0.5", "-0") : () => number(1);
    const value = size > 3 && below(2) ? `new Array(${size}).fill(${number(1)})` : `[${list(size, element).join(", ")}]`;
    scope.arrays.push([name, size]);
    return `const ${name} = ${value};`;
  };
  const assign = () => {
    const target = scope.arrays.length && below(3) === 0 ? local(2) : pick(...scope.variables);
    const value = scope.wholes.includes(target) ? whole(below(3)) : below(6) ? number(below(4)) : pick("0.25", "-0", "0");
    return `${target} ${pick("=", "+=", "+=", "-=")} ${value};`;
  };
  const statement = (depth) => {
    if (depth <= 0) {
      return assign();
    }
    const clause = (_, value) => `case ${value}: ${block(depth - 1)} ${pick("break;", "")}`;
    return any(
      assign,
      () => any(() => declare("wholes", whole(2)), () => declare("reals", number(2)), declareArray),
      () => `if (${condition(1)}) ${block(depth - 1)}${below(2) ? ` else ${block(depth - 1)}` : ""}`,
      () => `if (${condition(1)}) { ${pick("", assign())} ${pick(`return ${isDiscrete ? `(${number(1)} * 65537) & 0xffffff` : number(1)};`, ...scope.exits)} }`,
      () => loop(depth),
      () => any(() => loop(depth), sumOfProducts, walk,
        () => `switch (${whole(1)} % 4) { ${list(below(4), clause).join(" ")} default: ${block(depth - 1)} }`),
    );
  };
  const helper = () => {
    const name = `helper${names++}`;
    const body = within({ reals: ["p"], wholes: ["q"], variables: ["p", "q"] }, () => `${statement(2)}\nreturn ${number(2)};`);
    scope.helpers.push(name);
    return `function ${name}(p, q) {\n${body}\n}`;
  };

  // The same sum on each channel of an image, as in a blur.
  const pixel = () => {
    const term = within({ wholes: ["tap"] }, () =>
      `image[${pick("y", "tap")}][${pick("x", "x + tap", index(1))}][CHANNEL] ${pick("*", "+", "%")} ${number(below(2))}`);
    const step = pick(`sumCHANNEL += ${term};`, `sumCHANNEL = Math.max(sumCHANNEL, ${term});`);
    const each = (text) => list(4, (_, channel) => text.replaceAll("CHANNEL", channel)).join("\n");
    const body = pick(each(step), `if (${condition(0)}) {\n${each(step)}\n}`);
    return `${each("let sumCHANNEL = t;")}\nfor (let tap = -1; tap < ${pick(2, 20)}; tap++) {\n${body}\n}
      return [sum0, sum1, sum2, ${pick("sum3", "sum3", "1", "x")}];`;
  };

  const lines = ["const { x, y } = this.thread;", ...list(below(3), helper), declare("reals", number(1)), declare("wholes", whole(1))];
  const isPixel = below(5) === 0 && !isDiscrete;
  const isWalk = below(3) === 0;
  lines.push(...list(isWalk ? 1 + below(2) : 0, walk));
  lines.push(...list(isPixel ? 0 : isWalk ? below(2) : 1 + below(3), () => (below(6) ? statement(1 + below(3)) : sumOfProducts())));
  const total = () => (below(3) ? scope.variables.map((name) => `(${name} || 0)`).join(" + ") : pick(...scope.variables));
  const digest = scope.variables.map((name) => `(${name} * 65537)`).join(" ^ ");
  lines.push(isPixel ? pixel() : `return ${isDiscrete ? `(${digest}) & 0xffffff` : total()};`);
  return { source: `function (${Object.keys(inputs).join(", ")}) {\n${lines.join("\n")}\n}`, output, inputs, dtype, isDiscrete };
}

// The two rules that kernels add to JavaScript's arrays: an index is truncated, and outside an array is 0.
class KernelArray {
  constructor(array, outside) {
    this.items = array.map((item) => (Array.isArray(item) ? new KernelArray(item) : item));
    this.length = array.length;
    this.outside = outside ?? (Array.isArray(array[0]) ? new KernelArray([], this.items[0].outside) : 0);
  }

  at(index) {
    const place = Math.trunc(index);
    return place >= 0 && place < this.length ? this.items[place] : this.outside;
  }
}

// Turns m[y][x] into m.at(y).at(x). A Proxy would spare this, but takes a minute over the longest kernels.
function withCheckedReads(source) {
  const closers = [];
  return source.replace(/(?<=\b(?:v|m|image|w|table)|\])(\[)|[[\]]/g, (bracket, isRead) => {
    if (bracket === "]") {
      return closers.pop();
    }
    closers.push(isRead ? ")" : "]");
    return isRead ? ".at(" : "[";
  });
}

function evaluate({ source, output, inputs }) {
  const text = withCheckedReads(source).replaceAll("this.", "self.").replace("{", "{ const self = this;");
  const kernel = new Function(`return ${text}`)();
  const values = Object.values(inputs).map((value) => (Array.isArray(value) ? new KernelArray(value) : value));
  const [width, height = 1, depth = 1] = output;
  return Array.from({ length: width * height * depth }, (_, cell) => {
    const thread = { x: cell % width, y: Math.floor(cell / width) % height, z: Math.floor(cell / width / height) };
    return kernel.apply({ thread, output: { x: width, y: height, z: depth } }, values);
  });
}

// Strings keep what JSON would lose: NaN, the infinities, -0, and that a number is not to be taken as whole.
const spell = (value) => (Array.isArray(value) ? value.map(spell) : Object.is(value, -0) ? "-0" : String(value));

const [first, count] = process.argv.slice(2).map(Number);
for (let seed = first; seed < first + count; seed++) {
  const kernel = generator(seed);
  const { v, table, m, image, w, n, t } = kernel.inputs;
  const values = [spell(v), spell(table), spell(m), spell(image), { dtype: kernel.dtype, data: w }, n, spell(t)];
  const { source, output, isDiscrete } = kernel;
  const expect = spell(evaluate(kernel));
  const line = JSON.stringify({ name: `seed ${seed}`, source, output, arguments: values, discrete: isDiscrete, expect });
  await new Promise((resolve) => process.stdout.write(`${line}\n`, resolve));
}
