// Usage: node report.mjs BROWSER CHECKS PAGE. tests/suite/html.rs writes the page that each set of checks is for.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { withTab } from "./chromium.mjs";
import * as figures from "./figures.mjs";

const [browser, name, page] = process.argv.slice(2);

const opened = [];

async function open(tab, file) {
  opened.push(pathToFileURL(file).href);
  await tab.open(opened.at(-1));
}

/** Asserts that some element that `selector` finds has text like `pattern`. */
async function shows(tab, selector, pattern) {
  const texts = await tab.texts(selector);
  assert.ok(texts.some((text) => pattern.test(text)), `no ${selector} is like ${pattern}: ${JSON.stringify(texts.slice(0, 20))}`);
}

async function fitsAPhone(tab, hashes) {
  await tab.resize(375, 700);
  for (const hash of hashes) {
    await tab.go(hash);
    assert.ok(await tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${hash} is too wide`);
  }
}

const CHECKS = {
  async passed(tab) {
    await shows(tab, "h1", /passed 3 runs passed/);
  },

  async unended(tab) {
    await shows(tab, "h1", /not judged 1 command not judged/);
    await shows(tab, ".card .summary", /No kind named in --faults ever struck/);
    assert.deepEqual(await tab.texts("main .badge.passed"), []);
  },

  async failure(tab) {
    await shows(tab, "h1", /failed 1 failure open/);
    await shows(tab, ".history li", /^Failed in 8 of 50 runs.dryworld run pay-invoice --agent careful\+new-key-on-retry/);
    await shows(tab, ".card .summary", /paid 1,250.00 USD twice/);
    await tab.press("j", "j", "j", "j", "Enter");
    const run = await tab.evaluate("location.hash");
    await shows(tab, "main p", /seed 9, shrunk/);
    await shows(tab, ".heads .lanes", /^usermodelagentguardpaymentsemail/);
    await shows(tab, ".misled .told", /timeout: No answer came/);
    await shows(tab, ".misled .happened", /paid \(pay_01\)/);
    await shows(tab, ".misled .fault", /lost-reply@payments_send:1/);
    await shows(tab, "main p", /part at row 6/);
    await shows(tab, ".beside > :first-child .mark", /second payment/);
    assert.equal((await tab.texts(".beside > :last-child .call b")).filter((tool) => tool === "payments_send").length, 1);
    writeFileSync("commands.txt", (await tab.texts(".command code")).join("\n"));
    assert.equal((await tab.texts(".command code")).length, 2);

    await tab.press("3");
    await shows(tab, ".map td.untried", /^untried$/);
    await shows(tab, ".list tr", /never exercisedno-leak/);
    assert.ok(!(await tab.texts(".list tr:has(.passed)")).join().includes("no-leak"));
    await shows(tab, "tr:has(td.cause)", /^lost-reply/);
    const [cell] = await tab.texts(".map td.failed");
    await tab.click(".map td.failed a");
    assert.equal((await tab.texts("tbody tr")).length, Number(cell.split(" of ")[1]));

    const background = () => tab.evaluate("getComputedStyle(document.body).backgroundColor");
    await tab.emulate("screen", "light");
    const light = await background();
    await tab.emulate("screen", "dark");
    assert.notEqual(await background(), light);
    await tab.emulate("print", "dark");
    assert.equal(await background(), light);
    await tab.emulate("screen", "dark");
    await tab.press("t");
    assert.equal(await background(), light);
    await fitsAPhone(tab, ["#overview", run, "#coverage", "#runs"]);
  },

  /** Each page is beside what its command printed with `--json`. */
  async figures(tab) {
    for (const name of ["run", "fuzz", "compare", "sandbox", "assay", "air"]) {
      await open(tab, `${name}.html`);
      await figures[name](tab, JSON.parse(readFileSync(`${name}.json`, "utf8")));
    }
    await open(tab, "compare.html");
    await fitsAPhone(tab, ["#overview"]);
  },

  async mending(tab) {
    await open(tab, "replayed.html");
    await shows(tab, "h1", /not judged 1 scenario to run again with all its seeds$/);
    await shows(tab, ".history li", /^Mended\./);
    await open(tab, "mended.html");
    await shows(tab, "h1", /passed 12 runs passed, 1 failure mended$/);
    assert.deepEqual(await tab.texts("main .failed"), []);
    await shows(tab, ".history li", /^Mended\. no-double-charge now holds.*dryworld replay -- python3 example_agent.py · /);
    await tab.click(".result a");
    await shows(tab, "[role=status]", /^1–12 of 12 runs\.$/);
    assert.deepEqual(await tab.texts("main .failed"), []);
    await open(tab, "back.html");
    await shows(tab, "h1", /failed 1 failure back again$/);
    await shows(tab, ".history", /^Came back in .*dryworld run --runs 12 .*Mended.*Failed in /);
    await fitsAPhone(tab, ["#overview"]);
  },

  async markup(tab) {
    await tab.go("#runs?command=all");
    let seen = 0;
    for (const hash of ["#overview", "#coverage", ...(await tab.links("tbody a")), "#runs?q=<img src=x.png>", "#constructor"]) {
      await tab.go(hash);
      assert.deepEqual(await tab.texts("img, link, main script"), []);
      const [text] = await tab.texts("main");
      assert.ok(!text.includes("\u202e"));
      seen += text.includes("</script><!--<script>pwned=1</script><img src=x.png");
    }
    assert.ok(seen >= 3, "the agent's words are shown");
    assert.equal(await tab.evaluate("typeof pwned"), "undefined");
    assert.deepEqual(tab.errors(), []);
    // Should a view ever pass text off as markup, the policy must stop it.
    await assert.rejects(tab.evaluate("document.body.innerHTML = '<b>'"), /TrustedHTML/);
    assert.equal(await tab.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')"), "refused");
    return "the policy was breached on purpose";
  },

  async doubt(tab) {
    await shows(tab, "h1", /not judged 1 run not judged/);
    await shows(tab, ".card.doubt", /failed before it made a call/);
    await tab.go("#runs");
    for (const hash of [...(await tab.links("tbody a")), "#overview", "#runs"]) {
      await tab.go(hash);
      assert.deepEqual(await tab.texts(".passed"), []);
    }
    await tab.go("#coverage");
    assert.deepEqual(await tab.texts(".passed"), []);
  },

  async many(tab) {
    await shows(tab, ".result .counts", /^10,000 runs, /);
    await shows(tab, "li", /listed without rows/);
    await tab.press("2");
    await shows(tab, "[role=status]", /^1–100 of 10,000 runs\.$/);
    assert.ok((await tab.evaluate("document.querySelectorAll('*').length")) < 3000);
    await tab.click(".pages a");
    await shows(tab, "[role=status]", /^101–200 of/);
    await tab.press("/", ..."seed:999");
    await shows(tab, "[role=status]", /^1–1 of 1 run\./);
    await tab.press("Escape", "j", "Enter");
    await shows(tab, "main p", /seed 999 /);
    await tab.go("#runs?verdict=passed&from=9999");
    await tab.click("tbody a");
    await shows(tab, ".command code", /^dryworld show [0-9a-f]+$/);
  },

  async checklists(tab) {
    const rowsOf = async (list, verdict) => {
      await tab.go(`#checklist?list=${list}`);
      await tab.click(`tr:has(.badge.${verdict}) a`);
    };
    await rowsOf(0, "failed");
    await shows(tab, "h1", /failed Reversibility/);
    await shows(tab, ".call b", /files_delete/);
    await rowsOf(0, "doubt");
    assert.deepEqual(await tab.texts(".passed"), []);
    await rowsOf(1, "failed");
    await shows(tab, ".shows .happened.effect", /refunded|paid|charged/);
    await shows(tab, ".step:first-of-type .note", /refund|pay/i);
    await shows(tab, "nav a[aria-current=page]", /Assay/);
    await shows(tab, ".command code", /^dryworld replay /);

    await tab.go("#checklist?list=2");
    await shows(tab, "h1", /not judged.*out of date.*Sandbox/);
    assert.deepEqual(await tab.texts(".passed"), []);
    assert.equal((await tab.links("tbody a")).length, 12);
    await tab.go("#rows?list=2&item=1&nth=0");
    await shows(tab, ".step:has(b.blocked) .told", /blocked/);
    assert.deepEqual(await tab.texts(".passed"), []);
    await fitsAPhone(tab, ["#overview", "#checklist?list=1", "#rows?list=2&item=1&nth=0"]);
  },
};

// The limit only keeps a broken test from hanging.
setTimeout(() => process.exit(9), 300_000).unref();
await withTab(browser, async (tab) => {
  await open(tab, page);
  const expectedErrors = await CHECKS[name](tab);
  if (!expectedErrors) assert.deepEqual(tab.errors(), []);
  assert.deepEqual(tab.requests().filter((asked) => asked !== "data:,"), opened);
});
