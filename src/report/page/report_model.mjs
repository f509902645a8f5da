// The page's data (see survey.h and docs/results.md), and how its numbers are written.

/**
 * @typedef {object} Row
 * @property {Run} run
 * @property {string} suite
 * @property {string} benchmark
 * @property {string} case
 * @property {Record<string, string | number>} params
 * @property {string} variant
 * @property {string} device
 * @property {string} status
 * @property {number} [threads]
 * @property {string} [reason]
 * @property {string[]} [warnings]
 * @property {number} [chunk]
 * @property {boolean} [slow]
 * @property {boolean} [suspect]
 * @property {boolean} [throttled]
 * @property {string} [throttle_reason]
 * @property {number} [median_s]
 * @property {number[]} [interval_s]
 * @property {number[]} [samples_s]
 * @property {number} [cpu_s]
 * @property {number} [cycles]
 * @property {number} [instructions]
 * @property {number} [cache_misses]
 * @property {number} [branch_misses]
 * @property {number} [bytes]
 * @property {number} [flops]
 * @property {number} [gb_per_s]
 * @property {number} [gflop_per_s]
 * @property {number} [ns_per_item]
 * @property {string} [item]
 * @property {string} [ceiling]
 * @property {number} [ceiling_fraction]
 * @property {string} [memory_ceiling]
 * @property {number} [ceiling_gb_per_s]
 * @property {number} [ceiling_gflop_per_s]
 * @property {string} [baseline]
 * @property {number} [speedup]
 * @property {number[]} [speedup_interval]
 * @property {string} [verdict]
 */
/** @typedef {Row & {median_s: number}} TimedRow */
/** @typedef {{name: string, model?: string, driver?: string, cache_bytes?: number}} Device */
/**
 * @typedef {object} Machine
 * @property {string} [host]
 * @property {string} [date]
 * @property {string} [cpu]
 * @property {string} [compiler]
 * @property {string} [ridge_version]
 * @property {number} [rank]
 * @property {number} [ranks]
 * @property {number[]} [cache_bytes]
 * @property {Device[]} [devices]
 */
/**
 * @typedef {object} Winner What `--best` found for one variant of one case.
 * @property {string} suite
 * @property {string} case
 * @property {string} variant
 * @property {string} device
 * @property {string} axis
 * @property {string} winner
 * @property {number} median_s
 * @property {string} ties
 * @property {string} slower
 * @property {boolean} work_differs
 */
/** @typedef {{file: string, name: string, machine: Machine, results: Row[], winners: Winner[]}} Run */
/** @typedef {{host: string, rank: number, ranks: number, device: string, uuid: string, file: string}} Member */
/**
 * @typedef {object} FleetGroup
 * @property {string} model
 * @property {string} name
 * @property {string} unit
 * @property {number} median
 * @property {number[]} members
 * @property {number[]} rates
 * @property {number[]} slow Positions in the other two.
 */
/**
 * @typedef {object} Change One of the cases of `ridge compare --format json`.
 * @property {string} suite
 * @property {string} case
 * @property {string} variant
 * @property {string} device
 * @property {string} verdict
 * @property {boolean} fails
 * @property {number | null} old_s
 * @property {number | null} new_s
 * @property {string | null} reason
 */
/** @typedef {{summary: string, passed: boolean, problems: string[], warnings: string[], cases: Change[]}} Comparison */
/**
 * @typedef {object} Survey
 * @property {Comparison} [comparison] Of the second file with the first.
 * @property {number} files
 * @property {number} threshold
 * @property {{kind: string, text: string, file?: string}[]} findings
 * @property {Member[]} members
 * @property {FleetGroup[]} fleet
 * @property {Run[]} runs
 */

/** @param {string} text @returns {Survey} */
export function readSurvey(text) {
  /** @type {Survey} */
  const survey = JSON.parse(text);
  const shortName = (/** @type {Run} */ run) => run.file.slice(run.file.lastIndexOf("/") + 1);
  const shortNamesDiffer = new Set(survey.runs.map(shortName)).size === survey.runs.length;
  for (const run of survey.runs) {
    run.name = (shortNamesDiffer ? shortName(run) : run.file) || run.machine.host || "this run";
    for (const row of run.results) {
      row.run = run;
      row.params ??= {};
    }
  }
  return survey;
}

/** @param {Row} row @returns {row is TimedRow} */
export const isTimed = (row) => row.status === "ok";

/** @param {Row} row */
export const isChunk = (row) => row.chunk !== undefined;

/** What is amiss with a row, or "". @param {Row} row */
export function troubleOf(row) {
  if (row.status === "wrong" || row.status === "error") {
    return row.status;
  }
  if (isChunk(row)) {
    return row.slow ? "slow" : "";
  }
  return row.suspect ? "suspect" : row.throttled ? "throttled" : "";
}

/** The lower, the sooner a row is shown. @param {Row} row */
export const urgencyOf = (row) => ["wrong", "error", "suspect", "slow", "throttled", ""].indexOf(troubleOf(row));

/** @param {Row} row */
export function explain(row) {
  if (troubleOf(row) === "suspect") {
    return `at ${shareOf(row)}, so its stated work or its timing is in doubt`;
  }
  return row.reason ?? row.throttle_reason ?? (Array.isArray(row.warnings) ? row.warnings.join("; ") : "");
}

/** @template T, K @param {Iterable<T>} items @param {(item: T) => K} keyOf @returns {Map<K, T[]>} */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) {
      groups.set(key, []);
    }
    groups.get(key).push(item);
  }
  return groups;
}

/** @template T @param {T[]} items */
export const distinct = (items) => [...new Set(items)];

/** The rows of each device of each run. @template {Row} T @param {T[]} rows */
export function byPlace(rows) {
  return [...groupBy(rows, (row) => row.run).values()].flatMap((ofRun) => [
    ...groupBy(ofRun, (row) => row.device).values(),
  ]);
}

/** @param {Row} row */
export const deviceOf = (row) => row.run.machine.devices?.find((device) => device.name === row.device);

/** @param {Row} row */
export const placeOf = (row) => `${row.device} · ${row.run.name}`;

/** Three significant digits. @param {number} value */
export const digits = (value) => String(Number(value.toPrecision(3)));

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} count @param {string} thing */
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

/** @param {number} value @param {string[]} units Each a thousand of the one before. */
function scaled(value, units) {
  const step = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(value / 0.9995) / 3)));
  return digits(value / 1000 ** step) + units[step];
}

/** @param {number} seconds */
export const duration = (seconds) => (seconds === 0 ? "0" : scaled(seconds * 1e9, [" ns", " µs", " ms", " s"]));

/** @param {number} value */
export const compact = (value) => (value < 10000 ? digits(value) : scaled(value, ["", "k", "M", "G", "T", "P"]));

/** Such as "76% of 104 GFLOP/s (arithmetic)". @param {Row} row */
export function shareOf(row) {
  const isArithmetic = row.ceiling === "arithmetic";
  const rate = isArithmetic ? row.ceiling_gflop_per_s : row.ceiling_gb_per_s;
  const ceiling = rate ? `${compact(rate)} ${isArithmetic ? "GFLOP/s" : "GB/s"}` : "its ceiling";
  return `${percent(row.ceiling_fraction ?? 0)} of ${ceiling}${row.ceiling ? ` (${row.ceiling})` : ""}`;
}

/** An axis's value, such as 64 or "16KiB", as a number; NaN for a word. @param {string | number} value */
export function magnitudeOf(value) {
  const match = /^(\d+(?:\.\d+)?)(?:([kKMGT])(i?))?B?$/.exec(String(value));
  const power = match?.[2] ? "KMGT".indexOf(match[2].toUpperCase()) + 1 : 0;
  return match ? Number(match[1]) * (match[3] ? 1024 : 1000) ** power : NaN;
}

/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {boolean} isRate
 * @property {(row: Row) => number | undefined} of
 * @property {(value: number) => string} write
 */

/** Those that the rows have, the most telling first. @param {Row[]} rows @returns {Measure[]} */
export function measuresOf(rows) {
  /** @type {Measure[]} */
  const measures = [
    { name: "GFLOP/s", isRate: true, of: (row) => row.gflop_per_s, write: compact },
    { name: "GB/s", isRate: true, of: (row) => row.gb_per_s, write: compact },
    { name: `ns/${rows[0].item}`, isRate: false, of: (row) => row.ns_per_item, write: compact },
    { name: "time", isRate: false, of: (row) => row.median_s, write: duration },
  ];
  if (!rows.some((row) => row.ceiling === "arithmetic")) {
    measures.unshift(...measures.splice(1, 1));
  }
  return measures.filter((measure) => rows.some(measure.of));
}

/** The measure at the row's median, and the least and the most at the given times.
 * @param {TimedRow} row @param {Measure} measure @param {number[] | undefined} times */
export function spreadOf(row, measure, times) {
  const value = measure.of(row) ?? NaN;
  const values = (times ?? []).map((time) => value * (measure.isRate ? row.median_s / time : time / row.median_s));
  return { value, low: Math.min(value, ...values), high: Math.max(value, ...values) };
}
