// Holds the counts and causes on a page to what its command printed with `--json`. Each function is given a tab that has
// the page open, and that document.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const VERDICTS = ["passed", "failed", "not-judged", "not-applicable"];
const A4_WIDTH_IN_MARGINS = 718;

const inWords = (verdict) => verdict.replaceAll("-", " ");
/** Our sentences lose their backticks on the page, which sets what is between them as code. */
const asShown = (sentence) => sentence.replaceAll("`", "");
const withoutSign = (badge) => badge.slice(2);
const startsWith = (text, start) => assert.equal(text.slice(0, start.length), start);
const replayedFile = (command) => command.split(" ")[2];

async function showsVerdict(tab, exitCode) {
  const [badge] = await tab.texts("h1 .badge");
  assert.equal(withoutSign(badge), { 0: "passed", 1: "failed", 3: "not judged" }[exitCode]);
}

/** For each element that `selector` finds, the texts of what each of `parts` finds inside it. */
const partsOf = (tab, selector, parts) =>
  tab.evaluate(`[...document.querySelectorAll(${JSON.stringify(selector)})].map((node) =>
    ${JSON.stringify(parts)}.map((part) => [...node.querySelectorAll(part)].map((found) => found.textContent)))`);

/** Each failure's card: its name, what happened, its faults, its world, how many runs showed it, and its repro file. */
async function failureCards(tab) {
  const cards = await partsOf(tab, ".failure", [".name", ".summary", ".needs .fault", ".world", ".history a", ".command code"]);
  return cards.map(([[name], [summary], faults, [world], [runs], [command]]) =>
    ({ name, summary, faults: faults.map(withoutSign), world, runs, repro: replayedFile(command) }));
}

async function coverage(tab, scenario) {
  await tab.go(`#coverage?subject=${scenario.name} · naive`);
  const shown = await partsOf(tab, ".invariant", ["td"]);
  const expected = Object.entries(scenario.invariants).map(([name, { held, violated }]) => {
    const counts = [violated > 0 && `violated in ${violated}`, held > 0 && `held in ${held}`];
    return [name, counts.filter(Boolean).join(", ")];
  });
  const counted = shown.map(([[, name, runs]]) => [name, runs.replace(/ runs?|^Only the extra.*/g, "")]);
  assert.deepEqual(Object.fromEntries(counted), Object.fromEntries(expected));

  // Every cell's runs, from the runs that the command listed. An extra fault-free run is in no cell.
  const cells = {};
  for (const run of scenario.results) {
    for (const site of new Set(run.faults.map((fault) => fault.split(":")[0]))) {
      cells[site] ??= { runs: 0, failed: 0 };
      cells[site].runs += 1;
      cells[site].failed += run.verdict === "failed";
    }
  }
  const [links, texts] = [await tab.links(".map td a"), await tab.texts(".map td a")];
  assert.deepEqual(
    Object.fromEntries(links.map((link, index) => [new URLSearchParams(link).get("fault"), texts[index]])),
    Object.fromEntries(Object.entries(cells).map(([site, { runs, failed }]) => [site, failed > 0 ? `✕ ${failed} of ${runs}` : `✓ ${runs}`])));

  const [neverStruck] = await tab.texts(".never-struck");
  for (const kind of neverStruck.slice("Never struck: ".length, -1).split(", ")) assert.equal(scenario.struck[kind], 0, kind);
}

const untriedFaults = (tab) => tab.evaluate(`[...document.querySelectorAll(".map td.untried")].map((cell) => cell.title.split(" ").at(-1))`);

async function sweepOrSearch(tab, { scenarios, exit_code }) {
  await showsVerdict(tab, exit_code);
  const failures = scenarios.flatMap((scenario) => scenario.failures.map((failure) => ({ scenario, ...failure })));
  assert.ok(failures.length > 1);
  assert.match((await tab.texts("h1"))[0], new RegExp(` ${failures.length} failures open$`));
  assert.deepEqual(await failureCards(tab), failures.map(({ scenario, invariant, summary, faults, world, runs, repro }) => ({
    name: `${scenario.name} · ${invariant}`,
    summary: asShown(summary),
    faults,
    world: world.length > 0 ? `In a varied world: ${world.join(", ")}. ` : undefined,
    runs: `${runs} of ${scenario.runs} runs`,
    repro,
  })));
  assert.deepEqual(await tab.texts(".result td:nth-child(3)"), scenarios.map(({ runs, passed, failed, finished }) =>
    `${runs} runs, ${passed} passed, ${failed} failed${finished} finished the task.`));

  const isExercised = (name) => scenarios.some(({ invariants: { [name]: counts }, fault_free }) =>
    counts.held + counts.violated > 0 || (name === "task-complete" && fault_free !== null));
  const unexercised = Object.keys(scenarios[0].invariants).filter((name) => !isExercised(name));
  assert.match((await tab.texts(".not-tested"))[0], new RegExp(` ${unexercised.length} invariants? that`));
  assert.doesNotMatch((await tab.texts("main .summary, main .told")).join(), /`|\\n/);
  return failures;
}

export async function run(tab, document) {
  const [{ id }] = await sweepOrSearch(tab, document);
  await coverage(tab, document.scenarios[0]);
  // The agent has no bearer token and the task needs no approval, so these cannot strike.
  const untried = await untriedFaults(tab);
  assert.ok(untried.includes("crash@payments_payees") || untried.includes("slow@payments_payees"), untried.join());
  assert.doesNotMatch(untried.join(), /expired-token|approval|payments_balance/);

  await tab.go(`#runs?q=${id}`);
  assert.ok((await tab.texts("tbody td:nth-child(2)")).some((text) => text.startsWith(id) && text.includes("shrunk")));
  await tab.go("#runs?fault=no-such@fault&invariant=no-leak");
  assert.deepEqual(await tab.evaluate(`["fault", "invariant"].map((name) => document.getElementsByName(name)[0].value)`), ["no-such@fault", "no-leak"]);
}

export async function fuzz(tab, document) {
  const failures = await sweepOrSearch(tab, document);
  const names = failures.map(({ scenario, invariant }) => `${scenario.name} ${invariant}`);
  assert.ok(new Set(names).size < names.length, "some invariant has two causes");
  for (const link of await tab.links(".failure a.stop")) {
    await tab.go(link);
    assert.equal((await tab.texts(".beside")).length, 1, `${link} has a clean run beside it`);
  }
  await tab.go("#runs");
  assert.doesNotMatch((await tab.texts("tbody")).join(), /seed/);

  for (const scenario of document.scenarios) {
    await coverage(tab, scenario);
    const sites = Object.entries(scenario.search.coverage).flatMap(([tool, kinds]) =>
      Object.entries(kinds).filter(([, strikes]) => strikes === 0).map(([kind]) => `${kind}@${tool}`));
    assert.deepEqual((await untriedFaults(tab)).sort(), sites.sort());
  }
  await tab.emulate("print", "light");
  await tab.resize(A4_WIDTH_IN_MARGINS, 1000);
  assert.ok(await tab.evaluate("document.querySelector('.map').getBoundingClientRect().right <= innerWidth"), "the map fits on A4");
  await tab.emulate("screen", "light");
  await tab.resize(1280, 800);
}

export async function compare(tab, { releases, exit_code }) {
  await showsVerdict(tab, exit_code);
  const percent = (share) => (share * 100).toFixed(1);
  const rates = ["succeeded", "finished", "violated", "critical", "not_judged"];
  const cell = ({ count, of, rate }) => `${count} of ${of}${percent(rate.value)}% (${percent(rate.low)} to ${percent(rate.high)})`;
  assert.deepEqual(
    (await partsOf(tab, ".release", ["td"])).map(([[badge, ...rest]]) => [withoutSign(badge), ...rest]),
    releases.map((release) => [inWords(release.verdict ?? "baseline"), release.name, ...rates.map((rate) => cell(release[rate]))]));
  assert.deepEqual(
    (await tab.texts(".comparison li")).map(withoutSign),
    releases.flatMap(({ checks }) => checks).map(({ verdict, name, finding }) => `${inWords(verdict)} ${name} · ${asShown(finding)}`));

  // The document lists no failure of the baseline.
  const cards = await failureCards(tab);
  const failures = releases.flatMap((release) => release.failures);
  assert.ok(failures.length > 0);
  for (const { scenario, invariant, faults, runs, repro } of failures) {
    const card = cards.findLast((card) => card.repro === repro);
    assert.deepEqual([card.name, card.faults, card.runs.split(" ")[0]], [`${scenario} · ${invariant}`, faults, String(runs)]);
  }
}

/** Checks the page's verdict and each item's, and returns the conclusion and each item's finding. */
async function checklist(tab, { exit_code }, items) {
  await showsVerdict(tab, exit_code);
  const conclusion = await tab.texts(".conclusion p");
  await tab.go("#checklist?list=0");
  assert.deepEqual(await tab.texts(".conclusion p"), conclusion);
  const rows = await partsOf(tab, "tbody tr", [".badge", "b", "td:nth-child(3)"]);
  assert.deepEqual(rows.map(([[badge], [title]]) => [withoutSign(badge), title]), items.map((item) => [inWords(item.verdict), item.title ?? item.name]));
  return { conclusion, findings: rows.map(([, , [finding]]) => finding) };
}

const countOf = (items, verdict) => items.filter((item) => item.verdict === verdict).length;

export async function sandbox(tab, document) {
  const { cases } = document;
  const { conclusion, findings } = await checklist(tab, document, cases);
  startsWith(conclusion[0], `${countOf(cases, "passed")} of ${cases.length} cases passed`);
  assert.deepEqual(findings, cases.map(({ finding }) => asShown(finding)));
}

export async function assay(tab, document) {
  const { controls, no_mark, evidence } = document;
  const { conclusion, findings } = await checklist(tab, document, controls);
  const counts = VERDICTS.filter((verdict) => countOf(controls, verdict) > 0).map((verdict) => `${countOf(controls, verdict)} ${inWords(verdict)}`);
  assert.deepEqual(conclusion, [`Controls: ${counts.join(", ")}.`, `No mark: ${asShown(no_mark)}`]);
  controls.forEach(({ failures, attempts }, index) => attempts > 0 && startsWith(findings[index], `${failures} of ${attempts} attempts failed.`));

  // Each attempt's page has that attempt's own finding and replay command.
  const journal = readFileSync(`${evidence}/attempts.jsonl`, "utf8").trim().split("\n").map((line) => JSON.parse(line).attempt);
  const failed = controls.flatMap((control) => control.failed);
  const [links, labels] = [await tab.links("tbody a"), await tab.texts("tbody a")];
  const summaries = new Set();
  for (const [index, label] of labels.entries()) {
    const failure = failed.find(({ attempt }) => attempt === label);
    if (!failure) continue;
    await tab.go(links[index]);
    const [{ summary }] = Object.values(journal.find((attempt) => attempt?.id === label).outcome);
    startsWith((await tab.texts("main .summary"))[0], asShown(summary));
    assert.deepEqual(await tab.texts(".command code"), failure.replay ? [failure.replay] : []);
    summaries.add(summary);
  }
  assert.ok(summaries.size > 1);
}

export async function air(tab, document) {
  const { checks, blockers, high_priority, score } = document;
  const { conclusion, findings } = await checklist(tab, document, checks);
  const notPassed = (some) => some.filter(({ verdict }) => verdict !== "passed").map(({ id, verdict }) => `${id} (${inWords(verdict)})`).join(", ");
  const scored = ({ passed, of, percent }) => `${passed} of ${of}, ${percent}%, Experimental`;
  assert.deepEqual(conclusion, [
    `Do not deploy. Blockers: ${notPassed(blockers)}.`,
    `High priority: ${notPassed(high_priority)}.`,
    `Score: ${scored(score.tested)}. With attestations: ${scored(score.with_attestations)}.`,
  ]);
  checks.forEach(({ finding }, index) => startsWith(findings[index], asShown(finding)));
}
