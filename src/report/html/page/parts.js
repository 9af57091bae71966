// The data, and the small parts that every view is made of. `el` is the only way into the DOM, and it takes text as text.

const DATA = JSON.parse(document.getElementById("data").textContent);

/** Characters that hide text or reorder it are spelled out. */
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/**
 * @param {string} spec A tag and its classes, like `p.note`.
 * @param {Record<string, unknown>} attributes A function is a listener. `false` and `null` are left out.
 * @param {...unknown} children Nodes, texts, or lists of them. Nothing comes of `false`, `null` or `undefined`.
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
      node.append(String(child).replace(UNSEEN, (c) => `\\u{${c.codePointAt(0).toString(16)}}`));
    }
  }
  return node;
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
const when = (time) => `${time.slice(0, 19).replace("T", " ")} UTC`;
const address = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`;
const link = (view, query, ...children) => el("a", { href: address(view, query) }, children);

/** Only the very word `passed` is ever green. */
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

function command(label, line) {
  const code = el("code", {}, line);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected";
  };
  return el("div.command", {}, el("span.label", {}, label), code, el("button", { click: copy }, "Copy"));
}

/** A labelled menu. Each of `choices` is a value and its text. */
function menu(label, name, choices, chosen, change) {
  const options = choices.map(([value, text]) => el("option", { value, selected: value === chosen && "" }, text));
  return el("label", {}, el("span.label", {}, label), el("select", { name, change }, options));
}

const ENDINGS = new Map(DATA.endings.map((ending) => [`${ending.started} ${ending.agent}`, ending]));

const GROUPS = DATA.groups.map((group, index) => {
  const count = (verdict) => group.verdicts[verdict] ?? 0;
  const total = sum(Object.values(group.verdicts));
  const [passed, failed] = [count("passed"), count("failed")];
  const { words, notes } = ENDINGS.get(`${group.started} ${group.agent}`);
  const hasFailed = failed > 0 || notes.some((note) => note.verdict === "failed");
  const verdict = hasFailed ? "failed" : total > 0 && passed === total && notes.length === 0 ? "passed" : "not-judged";
  const never = Object.keys(group.held).filter((name) => !group.held[name] && !Object.hasOwn(group.violated, name));
  // What was tested, whichever command did it.
  const network = group.isolated ? [" · isolated", ...group.isolated.map((place) => `passing ${place} through`)].join(", ") : "";
  const subject = `${group.scenario} · ${group.agent}${group.guarded ? " · with a plan" : ""}${network}`;
  return { ...group, words, index, total, passed, failed, unjudged: total - passed - failed, verdict, never, subject };
});

const RUNS = DATA.runs.map(([id, group, seed, verdict, violations, faults, isCopy], position) => ({
  id,
  seed,
  group: GROUPS[group],
  verdict: DATA.names[verdict],
  violations: violations.map((name) => DATA.names[name]),
  faults: faults?.map((name) => DATA.names[name]),
  isCopy: isCopy === 1,
  timeline: DATA.timelines[position],
  position,
}));

const ABOUT = new Map(DATA.kinds);

/** `lost-reply@payments_send:1/held` without its number and variant. */
const placeOf = (fault) => fault.split(":")[0].toLowerCase();
const faultChip = (fault) => el("span.fault", { title: ABOUT.get(fault.split("@")[0]) }, "ϟ ", fault);
const runLink = (run, ...children) => link("run", { id: run.id, at: run.position }, children);
