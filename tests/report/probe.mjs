// Appended to a report by cli/test_report.py. It uses the page as a reader would, and then replaces it with
// what it saw, as JSON.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((found) => found.textContent);
const column = (name) => texts(`tbody td:nth-child(${texts("thead th").indexOf(name) + 1})`);
const sortBy = (name) =>
  all("th button")
    .find((button) => button.textContent === name)
    ?.click();

function type(text) {
  const search = document.querySelector("input[type=search]");
  search.value = text;
  search.dispatchEvent(new Event("input"));
}

function choose(select, position) {
  select.selectedIndex = position;
  select.dispatchEvent(new Event("change"));
}

const brokenShapes = () =>
  all("svg *").filter((shape) => [...shape.attributes].some(({ value }) => /NaN|Infinity|undefined/.test(value)))
    .length;

const seen = {
  background: getComputedStyle(document.body).backgroundColor,
  overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
  sections: all("section").map((section) => section.id),
  alerts: texts("#attention li"),
  answer: texts(".answer")[0],
  changes: texts("#changes li"),
  best: texts("#best li"),
  furthest: texts("#furthest li"),
  cards: texts(".card"),
  shares: column("of ceiling"),
  speedups: column("speed-up"),
  figures: all("figure").map((figure) => ({
    kind: figure.className,
    caption: figure.querySelector("figcaption").textContent,
    text: figure.textContent,
    marks: all(":scope > svg .mark", figure).map((mark) =>
      mark
        .getAttribute("d")
        .match(/^M([^,]+),([^m]+)/)
        .slice(1)
        .map(Number),
    ),
    bars: all("rect", figure).map((bar) => Number(bar.getAttribute("height"))),
  })),
  elements: all("main *").length,
  injected: all("main img, main script, main a").length,
  checks: column("check"),
  variants: column("variant"),
  count: texts("#table [role=status]")[0],
  brokenShapes: brokenShapes(),
};

sortBy("time");
seen.ascending = column("time");
sortBy("time");
seen.descending = column("time");
type("TUNED n=4");
seen.filtered = texts("#table [role=status]")[0];

const show = () => all("select[name=show]").pop();
if (show()) {
  choose(show(), show().length - 1);
  seen.barsByTime = all("figure.chunks rect").map((bar) => Number(bar.getAttribute("height")));
}
for (let menu = 0; menu < Math.min(all("select").length, 12); menu++) {
  const select = all("select")[menu];
  choose(select, select.length - 1);
  seen.brokenShapes += brokenShapes();
}

document.documentElement.replaceChildren(
  Object.assign(document.createElement("pre"), { textContent: JSON.stringify(seen) }),
);
