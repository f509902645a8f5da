// Getting about the page: its buttons for sections, and keeping the reader's place when the window is resized.
import { element } from "#plot";

/** Takes the keyboard there too, so that the next Tab goes on from it. @param {Element | null} target */
function goTo(target) {
  if (target instanceof HTMLElement) {
    target.closest("details")?.setAttribute("open", "");
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  }
}

/** They are not anchors, which would leave the page when that is a notebook's frame.
 * @param {HTMLElement} contents @param {HTMLElement} main */
export function addSectionButtons(contents, main) {
  // Targets are found again at each press, since charts are drawn anew.
  const selectors = new Map();
  for (const section of main.querySelectorAll("section")) {
    selectors.set(section.querySelector("h2")?.textContent, `#${section.id} h2`);
    if (section.querySelector("figure.chunks")) {
      selectors.set("Chunks", "figure.chunks");
    }
  }
  for (const [name, selector] of selectors) {
    const button = contents.appendChild(element("button", {}, name));
    button.addEventListener("click", () => goTo(main.querySelector(selector)));
  }
}

/** Calls `draw` whenever the width changes, and then puts back what was at the top and what had the focus.
 * @param {HTMLElement} main @param {() => void} draw */
export function redrawOnResize(main, draw) {
  const landmarks = () => [...main.querySelectorAll("h1, h2, summary, figure, li, tr")];
  const controls = () => /** @type {HTMLElement[]} */ ([...main.querySelectorAll("[tabindex], select, summary")]);
  let width = window.innerWidth;
  let drawnWidth = main.clientWidth;
  let place = { number: 0, top: NaN };
  // By the time a resize is heard of, the browser has laid the page out again. So the place is noted beforehand.
  const notePlace = () => {
    if (window.innerWidth === width) {
      const all = landmarks();
      const number = all.findIndex((landmark) => landmark.getBoundingClientRect().top > -1 && landmark.clientHeight);
      place = { number, top: window.scrollY > 0 ? (all[number]?.getBoundingClientRect().top ?? NaN) : NaN };
    }
  };
  const resize = () => {
    if (main.clientWidth !== drawnWidth) {
      const focused = controls().findIndex((control) => control === document.activeElement);
      draw();
      controls()[focused]?.focus({ preventScroll: true });
      const shift = (landmarks()[place.number]?.getBoundingClientRect().top ?? NaN) - place.top;
      window.scrollBy(0, Number.isFinite(shift) ? shift : 0);
    }
    [width, drawnWidth] = [window.innerWidth, main.clientWidth];
  };
  window.addEventListener("scroll", notePlace, { passive: true });
  new ResizeObserver(() => requestAnimationFrame(resize)).observe(document.documentElement);
}
