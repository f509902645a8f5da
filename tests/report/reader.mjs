// Uses a report with a real keyboard, a finger and a window that changes size, and prints what it saw as JSON.
//     node reader.mjs BROWSER PAGE
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const [executablePath, path] = globalThis.process.argv.slice(2);
const isFirefox = executablePath.includes("firefox");
const isRoot = globalThis.process.getuid() === 0;
const browser = await puppeteer.launch({
  executablePath,
  browser: isFirefox ? "firefox" : "chrome",
  headless: executablePath.endsWith("shell") ? "shell" : true,
  args: isFirefox
    ? []
    : ["--disable-gpu", "--disable-quic", "--disable-component-update", ...(isRoot ? ["--no-sandbox"] : [])],
  defaultViewport: { width: 1280, height: 800 },
});

async function read(page) {
  const seen = { errors: [] };
  page.on("pageerror", (error) => seen.errors.push(error.message));
  await page.goto(pathToFileURL(path).href);
  const textOf = (selector) => page.$eval(selector, (found) => found.textContent);
  const topOf = (selector) => page.$eval(selector, (found) => found.getBoundingClientRect().top);
  const focused = () => page.evaluate(() => document.activeElement.type ?? document.activeElement.className);
  const settle = () =>
    page.evaluate(async () => {
      for (let frame = 0; frame < 5; frame++) {
        await new Promise(requestAnimationFrame);
      }
    });
  const press = async (name) => {
    await page.$$eval("nav button", (all, name) => all.find((button) => button.textContent === name).focus(), name);
    await page.keyboard.press("Enter");
    await settle();
  };
  seen.answer = await textOf(".answer");

  await press("All results");
  await page.keyboard.press("Tab");
  seen.afterButtonAndTab = await focused();
  await page.keyboard.type("DRAM");
  seen.filtered = await textOf("#table [role=status]");

  await press("Chunks");
  for (let count = 0; count < 3; count++) {
    await page.keyboard.press("ArrowRight");
  }
  seen.byKeyboard = await textOf("figure.chunks .readout");

  await press("Cache sweep");
  await page.keyboard.press("Tab");
  seen.places = [];
  for (const width of [1280, 400, 900, 400]) {
    await page.setViewport({ width, height: 800 });
    await settle();
    seen.places.push([await topOf("#sweep h2"), await focused()]);
  }

  const mark = await (await page.$$("figure.sweep > svg .mark"))[1].boundingBox();
  await page.touchscreen.tap(mark.x - 5, mark.y + 12);
  await settle();
  seen.byTouch = await textOf("figure.sweep .readout");

  seen.caseColumn = await page.$eval(".scroller", (scroller) => {
    scroller.scrollLeft = scroller.scrollWidth;
    const { left, right } = scroller.querySelector("tbody td:nth-child(2)").getBoundingClientRect();
    return { scrolled: scroller.scrollLeft, left, right };
  });
  return seen;
}

try {
  console.log(JSON.stringify(await read(await browser.newPage())));
} finally {
  await browser.close();
}
