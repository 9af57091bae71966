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

/** The class that gives a card the colour of `verdict`. */
const toneOf = (verdict) => (verdict === "not-judged" ? "doubt" : verdict);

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

/** One of our own sentences, with what it has between backticks set as code. */
const prose = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 === 1 ? el("code", {}, part) : part));

/** The command that started at this time, as it was typed if that is known, and the time. */
function commandOf(started) {
  // Each word is a box of its own, so that no line breaks inside a flag.
  const words = DATA.command_lines[started]?.split(" ").map((word, index) => [index > 0 && " ", el("span", {}, word)]);
  return [words && [el("code.typed", {}, words), " · "], el("span.when", {}, formatTime(started))];
}

/** How each command ended for each of its agents, by the command's start time and the agent. */
const ENDINGS = new Map(DATA.endings.map((ending) => [`${ending.started} ${ending.agent}`, ending]));

/** The runs of one scenario and agent in one command, with their figures. The newest command comes first. */
const GROUPS = DATA.groups.map((group, index) => {
  const agentLabel = `${group.agent}${group.guarded ? " · with a plan" : ""}`;
  return {
    ...group,
    index,
    total: group.passed + group.failed + group.not_judged,
    agentArgs: ENDINGS.get(`${group.started} ${group.agent}`).words,
    agentLabel,
    // The subject names what was tested. Groups from different commands share it if they tested the same thing.
    subject: `${group.scenario} · ${agentLabel}`,
  };
});

/** The listed runs, unpacked from their compact form. `timeline` is missing if the page had no room for it. */
const RUNS = DATA.runs.map(([id, group, seed, verdict, violations, faults, isShrunkCopy, ordinal, sweep], position) => ({
  id,
  seed,
  ordinal,
  sweep,
  group: GROUPS[group],
  verdict: DATA.names[verdict],
  violations: violations.map((name) => DATA.names[name]),
  faults: faults?.map((name) => DATA.names[name]),
  isShrunkCopy: isShrunkCopy === 1,
  timeline: DATA.timelines[position],
  position,
}));

/** What tells a run from the others of its command: its seed or, as in a search, its number. */
function runLabel({ seed, ordinal, isShrunkCopy }) {
  if (ordinal === null) return `seed ${seed}${isShrunkCopy ? ", shrunk" : ""}`;
  return isShrunkCopy ? "shrunk" : `number ${number(ordinal)}`;
}

const FAULT_DESCRIPTIONS = new Map(DATA.kinds.map(([kind, about]) => [kind, about.replaceAll("`", "")]));

/** A fault's kind and tool: `lost-reply@payments_send:1/held` gives `lost-reply@payments_send`. */
const faultSite = (fault) => fault.split(":")[0].toLowerCase();
const faultChip = (fault) => el("span.fault", { title: FAULT_DESCRIPTIONS.get(fault.split("@")[0]) }, "ϟ ", fault);
const runLink = (run, ...children) => link("run", { id: run.id, at: run.position }, children);
