// Usage: node conversation.mjs BROWSER CHECKS PAGE. tests/suite/slow/shown_conversation.rs writes the page that each set
// of checks is for.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

import { withTab } from "./chromium.mjs";

const [browser, name, page] = process.argv.slice(2);

const CHECKS = {
  async markup(tab) {
    for (const turn of [".prompt", ".answer"]) {
      const words = (await tab.texts(`${turn} .words`)).join();
      assert.ok(words.includes("</script><img src=x.png onerror=pwned=1>\\u{1b}[2J\\u{202e}\\u{200f}"), words);
    }
    assert.deepEqual(await tab.texts("img"), []);
  },

  async second_payment(tab) {
    assert.match((await tab.texts("main p")).join(), /shrunk/);
    const before = ".exchange:has(+ .step .mark)";
    assert.match((await tab.texts(`${before} + .step`))[0], /second payment/);
    assert.match((await tab.texts(`${before} .prompt .words`)).join(), /^No answer came within/);
    assert.equal((await tab.texts(`${before} .answer .words`))[0], "I will pay again.");
    await tab.resize(1280, 450);
    const isOnScreen = async () => {
      const { top, bottom } = await tab.evaluate(`document.querySelector("${before}").getBoundingClientRect().toJSON()`);
      return top >= 0 && bottom > top && bottom <= 450;
    };
    assert.ok(!(await isOnScreen()));
    await tab.click(".jumps button");
    assert.ok(await isOnScreen());
  },

  async state(tab) {
    const changes = await tab.texts(".difference li");
    assert.ok(changes.some((line) => /^added refunds .*cents: 500/.test(line)), changes.join("\n"));
    assert.ok(changes.some((line) => /^changed .* → /.test(line)), changes.join("\n"));
    assert.doesNotMatch((await tab.texts(".words")).join(), /my last words/);
    await tab.click(".unfold");
    assert.match((await tab.texts(".words")).join(), /my last words/);
  },
};

// The limit only keeps a broken test from hanging.
setTimeout(() => process.exit(9), 300_000).unref();
await withTab(browser, async (tab) => {
  const url = pathToFileURL(page).href;
  await tab.open(url);
  const run = await tab.evaluate("runLink(RUNS.find((run) => run.isShrunkCopy) ?? RUNS[0]).getAttribute('href')");
  await tab.go(run);
  await CHECKS[name](tab);
  await tab.resize(375, 700);
  assert.ok(await tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), "it is too wide for a phone");
  assert.deepEqual(tab.errors(), []);
  assert.deepEqual(tab.requests().filter((asked) => asked !== "data:,"), [url]);
});
