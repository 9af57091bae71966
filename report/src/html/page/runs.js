// The list of runs, with filters, a page at a time.

const PAGE_SIZE = 100;
const SUBJECTS = [...new Set(GROUPS.map((group) => group.subject))];

let sortedRuns;

/**
 * The runs without their shrunk copies: failed, then not judged, then passed; within those by command, scenario
 * and seed.
 */
function listedRuns() {
  const rank = (run) => (run.verdict === "failed" ? 0 : run.verdict === "passed" ? 2 : 1);
  sortedRuns ??= RUNS.filter((run) => !run.isShrunkCopy).sort((a, b) => rank(a) - rank(b) || a.group.index - b.group.index || a.seed - b.seed);
  return sortedRuns;
}

/** The runs that pass the filters in `query` and contain every word of its search text. */
function matchingRuns(query) {
  const [subject, verdict, invariant, fault] = ["subject", "verdict", "invariant", "fault"].map((name) => query.get(name));
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const text = (run) => (run.text ??= [run.id, `seed:${run.seed}`, run.group.subject, run.verdict, run.violations, run.faults].join(" ").toLowerCase());
  return listedRuns().filter((run) =>
    (!subject || run.group.subject === subject) &&
    (!verdict || run.verdict === verdict) &&
    (!invariant || run.violations.includes(invariant)) &&
    (!fault || run.faults?.some((struck) => faultSite(struck) === fault)) &&
    words.every((word) => text(run).includes(word.startsWith("seed:") ? `${word} ` : word)));
}

function runRow(run) {
  return el("tr", {},
    el("td", {}, badge(run.verdict)),
    el("td", {}, el("a.stop", { href: viewUrl("run", { id: run.id, at: run.position }) }, el("code", {}, run.id)),
      el("div.quiet", {}, `seed ${run.seed}${run.timeline ? "" : ", no rows"}`)),
    el("td", {}, run.group.scenario, el("div.quiet", {}, run.group.agent)),
    el("td", {}, run.violations.join(", ")),
    el("td", {}, run.faults?.map((fault) => [faultChip(fault), " "]) ?? "not known"));
}

function runsView(query) {
  const [results, status] = [el("div"), el("p.quiet", { role: "status" })];
  const draw = () => {
    const found = matchingRuns(query);
    const from = Math.max(0, Math.min(Number(query.get("from")) || 0, found.length - 1));
    const shown = found.slice(from, from + PAGE_SIZE);
    const pageLink = (text, to) => link("runs", { ...Object.fromEntries(query), from: to }, text);
    const unlisted = sum(GROUPS.map((group) => group.total)) - listedRuns().length;
    status.textContent =
      (found.length > 0 ? `${number(from + 1)}–${number(from + shown.length)} of ${counted(found.length, "run")}.` : "No run matches.") +
      (unlisted > 0 ? ` The store has ${number(unlisted)} more, which are not listed.` : "");
    results.replaceChildren(
      table("list", ["Verdict", "Run", "Scenario and agent", "Violated", "Faults that struck"], shown.map(runRow)),
      el("p.pages", {}, from > 0 && pageLink("← Previous", from - PAGE_SIZE), from + PAGE_SIZE < found.length && pageLink("Next →", from + PAGE_SIZE)));
  };
  const change = ({ target }) => {
    query.set(target.name, target.value);
    query.delete("from");
    history.replaceState(null, "", viewUrl("runs", query));
    draw();
  };
  const filter = (label, name, values) =>
    menu(label, name, [["", "any"], ...[...new Set(values)].map((value) => [value, value])], query.get(name), change);
  draw();
  return [
    el("h1", {}, "Runs"),
    el("div.filters", {},
      el("label", {}, el("span.label", {}, "Search"),
        el("input", { type: "search", name: "q", value: query.get("q"), placeholder: "id, fault or seed:9", input: change })),
      filter("Verdict", "verdict", ["failed", "not-judged", "passed"]),
      filter("Scenario", "subject", SUBJECTS),
      filter("Violated", "invariant", GROUPS.flatMap((group) => Object.keys(group.violated)).sort()),
      filter("Fault", "fault", DATA.names.filter((name) => name.includes("@")).map(faultSite).sort())),
    status,
    results,
  ];
}
