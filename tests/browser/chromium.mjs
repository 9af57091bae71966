// Drives a headless Chromium over the DevTools protocol, on a pipe, so that the tests need no package and no port.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const FLAGS = [
  "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--disable-sync", "--remote-debugging-pipe",
];

/**
 * Gives `use` a tab, and closes the browser afterwards.
 * @param {string} executable
 * @param {(tab: object) => Promise<void>} use
 */
export async function withTab(executable, use) {
  const profile = mkdtempSync(join(tmpdir(), "dryworld-browser-"));
  // As root, Chromium starts only without its sandbox.
  const flags = [...FLAGS, `--user-data-dir=${profile}`, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
  const browser = spawn(executable, flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const ended = once(browser, "exit");
  const [waiting, events] = [new Map(), []];
  let [unread, count, loaded, sessionId] = ["", 0, () => {}, undefined];
  browser.stdio[4].setEncoding("utf8").on("data", (chunk) => {
    const messages = (unread + chunk).split("\0");
    unread = messages.pop();
    for (const message of messages.map((text) => JSON.parse(text))) {
      if (message.id) waiting.get(message.id)(message);
      else if (message.method === "Page.loadEventFired") loaded();
      else events.push(message);
    }
  });
  const send = async (method, params = {}) => {
    browser.stdio[3].write(`${JSON.stringify({ id: ++count, method, params, sessionId })}\0`);
    const { result, error } = await new Promise((resolve) => waiting.set(count, resolve));
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  };
  const evaluate = async (expression) => {
    const { result, exceptionDetails } = await send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true });
    if (exceptionDetails) throw new Error(`${expression}: ${exceptionDetails.exception.description}`);
    return result.value;
  };
  const settle = () => evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
  const of = (method) => events.filter((event) => event.method === method).map((event) => event.params);
  const all = (selector) => `[...document.querySelectorAll(${JSON.stringify(selector)})]`;
  const tab = {
    send,
    evaluate,
    async open(url) {
      await Promise.all([new Promise((resolve) => (loaded = resolve)), send("Page.navigate", { url })]);
    },
    /** Follows an address within the page. */
    go: (hash) => evaluate(`location.hash = ${JSON.stringify(hash)}`).then(settle),
    click: (selector) => evaluate(`${all(selector)}[0].click()`).then(settle),
    texts: (selector) => evaluate(`${all(selector)}.map((node) => node.textContent)`),
    links: (selector) => evaluate(`${all(selector)}.map((node) => node.getAttribute("href"))`),
    async press(...keys) {
      for (const key of keys) {
        const [text, windowsVirtualKeyCode] = { Enter: ["\r", 13], Escape: ["", 27] }[key] ?? [key];
        await send("Input.dispatchKeyEvent", { type: "keyDown", key, text, windowsVirtualKeyCode });
        await send("Input.dispatchKeyEvent", { type: "keyUp", key, windowsVirtualKeyCode });
        await settle();
      }
    },
    resize: (width, height) => send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false }),
    emulate: (media, scheme) => send("Emulation.setEmulatedMedia", { media, features: [{ name: "prefers-color-scheme", value: scheme }] }),
    /** Every URL asked for, even one that the page's policy refused. */
    requests: () => of("Network.requestWillBeSent").map(({ request }) => request.url),
    /** Uncaught errors, and what the browser logged, such as a breach of the page's policy. */
    errors: () => [
      ...of("Runtime.exceptionThrown").map(({ exceptionDetails }) => exceptionDetails.exception?.description),
      ...of("Log.entryAdded").filter(({ entry }) => entry.level === "error").map(({ entry }) => entry.text),
    ],
  };
  try {
    const { targetId } = await send("Target.createTarget", { url: "about:blank" });
    ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
    for (const domain of ["Page", "Network", "Runtime", "Log"]) await send(`${domain}.enable`);
    await tab.resize(1280, 800);
    await use(tab);
  } finally {
    sessionId = undefined;
    void send("Browser.close");
    await ended;
    rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
  }
}
