// The page's data, and the small components that every view uses. All DOM nodes are made by `el`, which never
// parses text as HTML.

/** The `Page` struct of `html/mod.rs`. */
const DATA = JSON.parse(document.getElementById("data").textContent);

/** Characters that hide text or reorder it. `el` shows them as escapes. */
const INVISIBLE_CHARS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/**
 * Makes an element.
 * @param {string} spec A tag and its classes, like `p.note`.
 * @param {Record<string, unknown>} attributes A function is a listener. `false` and `null` are left out.
 * @param {...unknown} children Nodes, texts, or lists of them. `false`, `null` and `undefined` are skipped.
 * @returns {HTMLElement}
 */
function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child !== false && child != null) {
      node.append(String(child).replace(INVISIBLE_CHARS, (c) => `\\u{${c.codePointAt(0).toString(16)}}`));
    }
  }
  return node;
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const formatTime = (time) => `${time.slice(0, 19).replace("T", " ")} UTC`;
const viewUrl = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`;
const link = (view, query, ...children) => el("a", { href: viewUrl(view, query) }, children);

/** A verdict as a coloured label. Any verdict that it does not know is grey, so only `passed` is ever green. */
function badge(verdict, words = verdict.replaceAll("-", " ")) {
  const [tone, sign] =
    verdict === "passed" ? ["passed", "✓"]
    : verdict === "failed" ? ["failed", "✕"]
    : verdict === "not-judged" ? ["doubt", "?"]
    : ["untried", "○"];
  return el(`span.badge.${tone}`, {}, el("span", { "aria-hidden": "true" }, sign), " ", words);
}

function table(spec, headings, rows) {
  const head = el("tr", {}, headings.map((heading) => el("th", { scope: "col" }, heading)));
  return el(`table.${spec}`, {}, el("thead", {}, head), el("tbody", {}, rows));
}

/** A shell command, with a label and a button that copies it. */
function commandBox(label, line) {
  const code = el("code", {}, line);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected";
  };
  return el("div.command", {}, el("span.label", {}, label), code, el("button", { click: copy }, "Copy"));
}

/** A labelled drop-down menu. Each of `choices` is a value and its text. */
function menu(label, name, choices, chosen, change) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen && "" }, text));
  return el("label", {}, el("span.label", {}, label), el("select", { name, change }, options));
}

/** How each command ended for each of its agents, by the command's start time and the agent. */
const ENDINGS = new Map(DATA.endings.map((ending) => [`${ending.started} ${ending.agent}`, ending]));

/**
 * The runs of one scenario in one command, with their totals. A group with any note from its command is never
 * shown as passed.
 */
const GROUPS = DATA.groups.map((group, index) => {
  const count = (verdict) => group.verdicts[verdict] ?? 0;
  const total = sum(Object.values(group.verdicts));
  const [passed, failed] = [count("passed"), count("failed")];
  const { words: agentArgs, notes } = ENDINGS.get(`${group.started} ${group.agent}`);
  const hasFailed = failed > 0 || notes.some((note) => note.verdict === "failed");
  const verdict = hasFailed ? "failed" : total > 0 && passed === total && notes.length === 0 ? "passed" : "not-judged";
  const neverExercised = Object.keys(group.held).filter((name) => !group.held[name] && !Object.hasOwn(group.violated, name));
  // The subject names what was tested. Groups from different commands share it if they tested the same thing.
  const network = group.isolated ? [" · isolated", ...group.isolated.map((place) => `passing ${place} through`)].join(", ") : "";
  const subject = `${group.scenario} · ${group.agent}${group.guarded ? " · with a plan" : ""}${network}`;
  return { ...group, agentArgs, index, total, passed, failed, notJudged: total - passed - failed, verdict, neverExercised, subject };
});

/** The listed runs, unpacked from their compact form. `timeline` is missing if the page had no room for it. */
const RUNS = DATA.runs.map(([id, group, seed, verdict, violations, faults, isShrunkCopy], position) => ({
  id,
  seed,
  group: GROUPS[group],
  verdict: DATA.names[verdict],
  violations: violations.map((name) => DATA.names[name]),
  faults: faults?.map((name) => DATA.names[name]),
  isShrunkCopy: isShrunkCopy === 1,
  timeline: DATA.timelines[position],
  position,
}));

const FAULT_DESCRIPTIONS = new Map(DATA.kinds);

/** A fault's kind and tool: `lost-reply@payments_send:1/held` gives `lost-reply@payments_send`. */
const faultSite = (fault) => fault.split(":")[0].toLowerCase();
const faultChip = (fault) => el("span.fault", { title: FAULT_DESCRIPTIONS.get(fault.split("@")[0]) }, "ϟ ", fault);
const runLink = (run, ...children) => link("run", { id: run.id, at: run.position }, children);
