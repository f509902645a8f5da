// Serves folders to a headless browser, on the loopback interface.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";
import puppeteer from "puppeteer-core";

/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css" };
const ISOLATED = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };
const EMPTY_PAGE = '<!doctype html><link rel="icon" href="data:,">';

// WebGL2 and WebGPU on SwiftShader, which comes with Chromium and needs no GPU.
const SOFTWARE_GPU = [
  "--use-angle=swiftshader",
  "--enable-unsafe-swiftshader",
  "--enable-unsafe-webgpu",
  "--use-webgpu-adapter=swiftshader",
  "--enable-features=Vulkan",
  "--use-vulkan=swiftshader",
];

/**
 * `folders` maps the start of a path, such as "/dist/", to a folder. "/" itself is an empty page.
 * @param {Record<string, string>} folders
 */
export async function serve(folders, { isolated = true } = {}) {
  const server = createServer(async (request, response) => {
    const path = normalize(new URL(request.url ?? "/", "http://127.0.0.1").pathname);
    const prefix = Object.keys(folders).find((start) => path.startsWith(start));
    const file = prefix && join(folders[prefix], path.slice(prefix.length));
    const body = path === "/" ? EMPTY_PAGE : file && (await readFile(file).catch(() => null));
    const type = path === "/" ? "text/html" : (TYPES[extname(path)] ?? "application/octet-stream");
    response.writeHead(body ? 200 : 404, { "Content-Type": type, ...(isolated ? ISOLATED : {}) }).end(body);
  });
  await new Promise((resolve) => server.listen({ port: 0, host: "127.0.0.1" }, () => resolve(null)));
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}

/** `hasGpu` gives Chromium its software adapters. @param {string} name */
export function launch(name, { hasGpu = false } = {}) {
  const common = { protocolTimeout: 600_000, defaultViewport: { width: 1280, height: 800 } };
  if (name === "firefox") {
    return puppeteer.launch({ ...common, browser: "firefox", executablePath: "/usr/bin/firefox-esr" });
  }
  const args = ["--disable-quic", "--disable-component-update", ...(hasGpu ? SOFTWARE_GPU : ["--disable-3d-apis"])];
  return puppeteer.launch({
    ...common,
    headless: "shell",
    executablePath: "/usr/bin/chromium-headless-shell",
    args: process.getuid?.() === 0 ? [...args, "--no-sandbox"] : args,
  });
}
