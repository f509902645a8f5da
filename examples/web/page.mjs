// The playground's controls. Kernels run in worker.mjs, and views.mjs draws what comes back.
import { EXAMPLES } from "./examples.mjs";
import { wordsOf } from "./job.mjs";
import { coloured, duration, element, hasPicture, numbersOf, pictureOf, timesOf } from "./views.mjs";

/** @typedef {import("./job.mjs").Job} Job */

const BACK_ENDS = { webgl2: "WebGL2", webgpu: "WebGPU" };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const form = /** @type {HTMLFormElement & Record<keyof Job | "example", HTMLInputElement>} */ (byId("job"));
const tabs = [...document.querySelectorAll("button[role=tab]")].map(({ id }) => byId(id));
const readJob = () => /** @type {Job} */ (Object.fromEntries(new FormData(form)));

/** The last job that ran, and what it gave. @type {{ job: Job, outcome: import("./worker.mjs").Outcome } | undefined} */
let shown;
let tab = "picture";

// ---- The worker ----

const STOPPED = new Error("Stopped.");
/** @type {Worker | undefined} */
let worker;
/** Ends the request that the worker is busy with. @type {((error: Error) => void) | undefined} */
let abandon;

function stop() {
  worker?.terminate();
  worker = undefined;
  abandon?.(STOPPED);
}

/** Any request that is still running is stopped. @param {unknown[]} request @param {(news: any) => void} [onNews] */
function ask(request, onNews) {
  if (abandon) {
    stop();
  }
  const asked = (worker ??= new Worker(new URL("worker.mjs", import.meta.url), { type: "module" }));
  return new Promise((resolve, reject) => {
    /** @param {((error: Error) => void) | undefined} reaction */
    function setBusy(reaction) {
      abandon = reaction;
      byId("stop").toggleAttribute("disabled", !reaction);
    }
    setBusy((error) => (setBusy(undefined), reject(error)));
    asked.onerror = ({ message }) => {
      abandon?.(
        new Error(
          `The playground's worker failed to load or to run: ${message ?? "worker.mjs, job.mjs or race.mjs is missing"}.`,
        ),
      );
      stop();
    };
    asked.onmessage = ({ data }) => {
      if (asked !== worker) {
        return;
      }
      if ("news" in data) {
        onNews?.(data.news);
      } else if ("error" in data) {
        abandon?.(new Error(data.error));
      } else {
        setBusy(undefined);
        resolve(data.done);
      }
    };
    asked.postMessage(request);
  });
}

// ---- Results ----

/** The lines after the first point into the source, so only the first is wrapped. @param {Error} [error] */
function showError(error) {
  const [first, ...others] = error?.message.split(/(?=\n)/) ?? [""];
  byId("error").replaceChildren(element("span", {}, first), ...others);
  byId("error").hidden = !error;
  byId("view").classList.toggle("stale", Boolean(error));
}

/** @param {string} name */
function selectTab(name) {
  tab = name;
  tabs.forEach((each) =>
    Object.assign(each, { ariaSelected: `${each.id === name}`, tabIndex: each.id === name ? 0 : -1 }),
  );
  byId("view").setAttribute("aria-labelledby", name);
}

async function showView() {
  if (!shown) {
    return;
  }
  const { job, outcome } = shown;
  if (tab === "picture" || tab === "numbers") {
    byId("view").replaceChildren(...(tab === "picture" ? pictureOf(outcome) : numbersOf(outcome)));
    return;
  }
  const target = tab;
  const code = element("pre", {}, "Compiling…");
  byId("view").replaceChildren(code);
  // Code is asked for only when the worker is free. Whatever it is busy with shows the view again as it ends.
  if (!abandon) {
    code.replaceChildren(await ask(["emit", job, target]).then(coloured, (error) => error.message));
    if (tab !== target && !abandon) {
      await showView();
    }
  }
}

/** @param {Job} job @param {import("./worker.mjs").Outcome} outcome */
function describe(job, { milliseconds, isWarm, mode, device, reason }) {
  const where = mode === "webasm" ? device : `${Reflect.get(BACK_ENDS, mode)}, ${device}`;
  // Drivers' names, which are in brackets, would swamp the reason.
  const why = job.mode === "async" && mode === "webasm" ? ` ${reason.replace(/ \([^;]*\)/g, "")}.` : "";
  return `${duration(milliseconds)}${isWarm ? "" : ", compiling included,"} on ${where}.${why}`;
}

/** A slider that moves during a run asks for one more, in place of stopping it. */
let isRunning = false;
let runsAgain = false;

async function run() {
  const job = readJob();
  const running = ask(["run", job]);
  isRunning = true;
  byId("status").textContent = shown ? "Running…" : "Loading ridge.js…";
  try {
    const outcome = await running;
    byId("status").textContent = describe(job, outcome);
    if (["picture", "numbers"].includes(tab) && (!shown || hasPicture(shown.outcome) !== hasPicture(outcome))) {
      selectTab(hasPicture(outcome) ? "picture" : "numbers");
    }
    shown = { job, outcome };
    showError();
  } catch (error) {
    if (error === STOPPED && abandon) {
      return; // A newer request has taken its place.
    }
    byId("status").textContent = error === STOPPED ? STOPPED.message : "";
    showError(error === STOPPED ? undefined : /** @type {Error} */ (error));
    runsAgain = false;
  }
  isRunning = false;
  const again = runsAgain;
  runsAgain = false;
  await Promise.all([again && run(), showView()]);
}

async function compare() {
  /** @param {import("./race.mjs").Standings} standings */
  function show({ rows, progress }) {
    byId("times").hidden = false;
    byId("times")
      .querySelector("tbody")
      ?.replaceChildren(...timesOf(rows));
    byId("progress").textContent = progress;
  }
  const comparing = ask(["compare", readJob()], show);
  forgetTimes();
  isRunning = false;
  try {
    show(await comparing);
  } catch (error) {
    byId("times").hidden = true;
    byId("progress").textContent = /** @type {Error} */ (error).message.split("\n")[0];
  }
  if (!abandon) {
    stop(); // That frees every contestant's context and threads.
    await showView();
  }
}

function forgetTimes() {
  byId("times").hidden = true;
  byId("progress").textContent = "";
}

// ---- The form ----

/** The last newline keeps the copy as tall as the textarea. */
const colourSource = () => byId("colours").replaceChildren(coloured(`${form.source.value}\n`));

/** @param {[string, number, number]} slider @param {number} index */
function sliderFor([name, low, high], index) {
  const input = element("input", { type: "range", min: `${low}`, max: `${high}`, step: "0.001" });
  input.oninput = () => {
    form.values.value = Object.assign(wordsOf(form.values.value), { [index]: input.value }).join(" ");
    forgetTimes();
    runsAgain = isRunning;
    void (isRunning || run());
  };
  return element("label", {}, name, input);
}

function placeSliders() {
  const words = wordsOf(form.values.value);
  byId("sliders")
    .querySelectorAll("input")
    .forEach((input, index) => (input.value = words[index]));
}

async function openExample() {
  const name = Object.hasOwn(EXAMPLES, location.hash.slice(1)) ? location.hash.slice(1) : "julia";
  const { values, output, constants = "", steps = "1", sliders = [] } = EXAMPLES[name];
  form.example.value = name;
  const source = await fetch(`kernels/${name}.js`).then(
    (response) => (response.ok ? response.text() : null),
    () => null,
  );
  if (form.example.value !== name) {
    return;
  }
  if (source === null) {
    byId("status").textContent = "";
    showError(new Error(`kernels/${name}.js failed to load. examples/web/build.sh puts it beside this page.`));
    return;
  }
  const fields = { source: source.replace(/^\/\/ ridge .*\n/m, "").trimEnd(), values, output, constants, steps };
  Object.entries(fields).forEach(([field, value]) => (form[field].value = value));
  byId("sliders").replaceChildren(...sliders.map(sliderFor));
  colourSource();
  placeSliders();
  forgetTimes();
  await run();
}

form.example.append(...Object.entries(EXAMPLES).map(([name, { title }]) => new Option(title, name)));
form.example.onchange = () => (location.hash = form.example.value);
form.precision.onchange = form.mode.onchange = run;
form.source.oninput = colourSource;
form.values.oninput = placeSliders;
form.oninput = () => void (abandon || forgetTimes());
form.onsubmit = async (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  await run();
  // On a narrow screen the outcome is below the form.
  if (event.submitter && byId("outcome").offsetTop > form.offsetTop) {
    byId("outcome").scrollIntoView({ block: "nearest" });
  }
};
form.onkeydown = (/** @type {KeyboardEvent} */ event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
};
tabs.forEach((each, index) => {
  each.onclick = () => {
    selectTab(each.id);
    void showView();
  };
  each.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -index, End: -1 - index }[event.key];
    if (step !== undefined) {
      event.preventDefault();
      const next = tabs[(index + step + tabs.length) % tabs.length];
      next.focus();
      next.click();
    }
  };
});
byId("stop").onclick = stop;
byId("compare").onclick = compare;
onhashchange = openExample;
selectTab(tab);
await openExample();
