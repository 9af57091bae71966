// The list of runs, with filters, a page at a time.

const PAGE_SIZE = 100;
const SUBJECTS = [...new Set(GROUPS.map((group) => group.subject))];

const ALL_COMMANDS = "all";

let sortedRuns;

/** The runs in order: failed, then not judged, then passed; within those by command, scenario, and number or seed. */
function listedRuns() {
  const rank = (run) => (run.verdict === "failed" ? 0 : run.verdict === "passed" ? 2 : 1);
  sortedRuns ??= RUNS.toSorted((a, b) => rank(a) - rank(b) || a.group.index - b.group.index || a.ordinal - b.ordinal || a.seed - b.seed);
  return sortedRuns;
}

/** Whether `group` belongs to `command`: a command's start time, `all`, or nothing for the latest results. */
const isOfCommand = (group, command) => (command ? command === ALL_COMMANDS || command === group.started : group.is_latest);

/**
 * The runs that pass the filters in `query` and contain every word of its search text. A run's id also finds the shrunk
 * copy of a failure, and a run of an earlier command.
 */
function matchingRuns(query) {
  const [command, subject, verdict, invariant, fault] = ["command", "subject", "verdict", "invariant", "fault"].map((name) => query.get(name));
  const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const ids = words.filter((word) => /^[0-9a-f]{4,}$/.test(word));
  const hasId = (run) => ids.some((id) => run.id.startsWith(id) || id.startsWith(run.id));
  const key = (run) => (run.ordinal === null ? `seed:${run.seed}` : `number:${run.ordinal}`);
  const text = (run) => (run.text ??= [run.id, key(run), run.group.subject, run.verdict, run.violations, run.faults].join(" ").toLowerCase());
  const hasWord = (run, word) => word.startsWith(run.id) || text(run).includes(/^(seed|number):/.test(word) ? `${word} ` : word);
  return listedRuns().filter((run) =>
    (hasId(run) ? !command || isOfCommand(run.group, command) : !run.isShrunkCopy && isOfCommand(run.group, command)) &&
    (!subject || run.group.subject === subject) &&
    (!verdict || run.verdict === verdict) &&
    (!invariant || run.violations.includes(invariant)) &&
    (!fault || run.faults?.some((struck) => faultSite(struck) === fault)) &&
    words.every((word) => hasWord(run, word)));
}

/** What the count of the listed runs of `command` leaves out, and what it has beyond the command's own count. */
function listCaveats(command) {
  const groups = GROUPS.filter((group) => isOfCommand(group, command));
  const extra = sum(groups.map((group) => group.extra_runs.length));
  const listed = RUNS.filter((run) => !run.isShrunkCopy && isOfCommand(run.group, command)).length;
  const unlisted = sum(groups.map((group) => group.total)) + extra - listed;
  return (extra > 0 ? ` The list has ${counted(extra, "extra fault-free run")} that other counts leave out.` : "") +
    (unlisted > 0 ? ` The store has ${number(unlisted)} more, which are not listed.` : "");
}

function runRow(run) {
  return el("tr", {},
    el("td", {}, badge(run.verdict)),
    el("td", {}, el("a.stop", { href: viewUrl("run", { id: run.id, at: run.position }) }, el("code", {}, run.id)),
      el("div.quiet", {}, `${runLabel(run)}${run.timeline ? "" : ", no rows"}`)),
    el("td", {}, run.group.scenario, el("div.quiet", {}, run.group.agentLabel)),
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
    status.textContent =
      (found.length > 0 ? `${number(from + 1)}–${number(from + shown.length)} of ${counted(found.length, "run")}.` : "No run matches.") +
      listCaveats(query.get("command"));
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
  // An address may name a value that no run has. It is added to its menu, so that no filter is ever hidden.
  const filterMenu = (label, name, choices) => {
    const chosen = query.get(name) ?? "";
    return menu(label, name, choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]], chosen, change);
  };
  const filter = (label, name, values) => filterMenu(label, name, [["", "any"], ...[...new Set(values)].map((value) => [value, value])]);
  const commands = [...new Set(GROUPS.map((group) => group.started))].map((started) =>
    [started, [formatTime(started), DATA.command_lines[started]].filter(Boolean).join(" · ")]);
  draw();
  return [
    el("h1", {}, "Runs"),
    el("div.filters", {},
      el("label", {}, el("span.label", {}, "Search"),
        el("input", { type: "search", name: "q", value: query.get("q"), placeholder: "id, fault or seed:9", input: change })),
      filterMenu("Command", "command", [["", "the latest results"], [ALL_COMMANDS, "all commands"], ...commands]),
      filter("Verdict", "verdict", ["failed", "not-judged", "passed"]),
      filter("Scenario", "subject", SUBJECTS),
      filter("Violated", "invariant", FAILURES.map((failure) => failure.invariant).sort()),
      filter("Fault", "fault", DATA.names.filter((name) => name.includes("@")).map(faultSite).sort())),
    status,
    results,
  ];
}
