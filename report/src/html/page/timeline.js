// The view of one run: a sequence diagram, what the agent was told beside what happened, and where the run
// first differs from a clean one.

const FIRST_LANES = ["user", "model", "agent", "guard"];

/** The columns of the sequence diagram: the fixed ones, then each service in the order of its first use. */
function lanesOf(steps) {
  return [...new Set([...FIRST_LANES, ...steps.flatMap((step) => step.lanes ?? [])])];
}

/** A line for each lane, and the step's arrow across them. */
function arrow(step, lanes) {
  const cell = el("span.lanes", { "aria-hidden": "true" }, lanes.map(() => el("i")));
  if (!step.lanes) return cell;
  const [from, to] = step.lanes.map((lane) => lanes.indexOf(lane));
  const tone = step.fault ? "struck" : step.outcome === "blocked" ? "blocked" : "";
  const line = el(`b.${from < to ? "right" : from > to ? "left" : "still"}.${tone}`);
  line.style.setProperty("--from", Math.min(from, to));
  line.style.setProperty("--span", Math.abs(to - from));
  cell.append(line);
  return cell;
}

/** What a step says, as the cells that follow its time and lanes. */
function stepCells(step, marks) {
  const route = step.lanes && el("span.route", {}, [...new Set(step.lanes)].join(" → "));
  const call = el("span.call", {}, route, el("b", {}, step.action), " ", el("span.object", {}, step.object));
  const remarks = [
    step.fault && el("span.remark", {}, faultChip(step.fault), " ", FAULT_DESCRIPTIONS.get(step.fault.split("@")[0])),
    marks.map(({ name, mark }) => el("span.remark.mark", {}, `✕ ${name}${mark ? `: ${mark}` : ""}`)),
  ];
  const isVerdict = step.action === "run.end" && step.told === undefined;
  const note = () => el("span.note", {}, isVerdict ? badge(step.outcome) : step.action === "agent.answer" ? step.note : prose(step.note));
  const column = (spec, label, ...text) => el(`span.${spec}`, {}, el("span.label", {}, label, " "), el("span", {}, text));
  const cells =
    step.told === undefined
      ? el("span.event", {}, call, " ", note())
      : [
          call,
          column("told", "Told", prose(step.told)),
          column(`happened.${step.happened ? "effect" : ""}`, "Happened", step.misled && "≠ ", step.happened ?? "no effect"),
        ];
  return [cells, (step.fault || marks.length > 0) && el("span.remarks", {}, remarks)];
}

/** A step as a row, which expands to show all of its fields. `lanes` is left out for a row with no diagram. */
function stepRow(step, violations, lanes) {
  const showsViolation = violations.some(({ rows }) => rows.includes(step.seq));
  const marks = violations.filter(({ rows }) => rows.at(-1) === step.seq);
  const time = el("span.time", {}, el("span.seq", {}, step.seq), " ", step.time);
  const fields = typeof step.row === "string" ? step.row : JSON.stringify(step.row, null, 2);
  const row = el(`details.step.${showsViolation ? "shows" : ""}.${step.misled ? "misled" : ""}`, { "data-row": step.seq },
    el("summary.stop", {}, time, lanes && arrow(step, lanes), stepCells(step, marks)),
    el("pre", {}, fields));
  return [row, step.changes && stateDifference(step.changes)];
}

/** A table of `steps`, with those that show one of `violations` highlighted, and the `entries` of a conversation beneath their rows. */
function timeline(steps, violations = [], entries = []) {
  const entryAt = new Map(entries.map((entry) => [entry.row, entry]));
  const lanes = lanesOf(steps);
  const used = new Set(steps.flatMap((step) => step.lanes ?? []));
  const head = el("div.heads", {},
    el("span", {}, "Row"),
    el("span.lanes", {}, lanes.map((lane) => el(`span.${used.has(lane) ? "" : "idle"}`, {}, lane))),
    ["Call", "The agent was told", "What really happened"].map((heading) => el("span", {}, heading)));
  const rows = steps.map((step, index) => {
    const skipped = index > 0 && step.seq - steps[index - 1].seq - 1;
    return [
      skipped > 0 && el("p.gap", {}, `${counted(skipped, "row")} not shown`),
      stepRow(step, violations, lanes),
      entryAt.has(step.seq) && conversationEntry(entryAt.get(step.seq)),
    ];
  });
  const node = el("div.timeline", {}, head, rows);
  node.style.setProperty("--lanes", lanes.length);
  return node;
}

/** `run` beside a run of the same sweep that passed with no fault, from the first row at which they differ. */
function cleanRunComparison(run) {
  const { clean, violations } = run.timeline;
  const cleanRun = clean && RUNS[clean.run];
  if (!cleanRun?.timeline || clean.parts_at === null) {
    return el("p.quiet", {}, "This page has no run of the same sweep that passed with no fault, so there is none to set beside it.");
  }
  const side = (one, title, marks) =>
    el("div", {}, el("h3", {}, badge(one.verdict), " ", title),
      el("div.timeline.stacked", {},
        one.timeline.steps.filter((step) => step.seq >= clean.parts_at).map((step) => stepRow(step, marks))));
  return [
    el("p.quiet", {}, `The two runs part at row ${clean.parts_at}.`, cleanRun.sweep !== run.sweep && " This run had a varied or a smaller world, so they may differ in that too."),
    el("div.beside", {}, side(run, "This run", violations), side(cleanRun, runLink(cleanRun, "With no fault"), [])),
  ];
}

/**
 * Two commands: one runs the agent again, if that is possible, and one replays the recorded calls. A repro file
 * checks one invariant, so it is offered only for `violation`. A run's id checks all.
 */
function replayCommands(run, violation) {
  const replay = `dryworld replay ${violation?.repro ?? run.id}${DATA.out}`;
  return [run.group.agentArgs && commandBox("Run the agent again", `${replay} ${run.group.agentArgs}`), commandBox("Replay its calls", replay)];
}

function stderrBlock({ conversation }) {
  if (!conversation?.stderr) return null;
  return [el("p.label", {}, "The agent's standard error ended with"), el("pre", {}, conversation.stderr)];
}

function runView(query) {
  // Runs of different commands may share an id, so the position is tried first.
  const atPosition = RUNS[query.get("at")];
  const run = atPosition?.id === query.get("id") ? atPosition : RUNS.find(({ id }) => id === query.get("id"));
  if (!run) return el("p", {}, "This page has no such run.");
  const { group, timeline: details } = run;
  const faults = run.faults ? (run.faults.length > 0 ? run.faults.map((fault) => [faultChip(fault), " "]) : "no fault") : "faults not known";
  const heading = [
    el("h1", {}, badge(run.verdict), " ", group.scenario),
    el("p.quiet", {}, `${group.agent} · run ${run.id} · ${runLabel(run)} · `, faults),
  ];
  // A run's faults are unknown only if its rows could be neither read nor rebuilt.
  if (!details && !run.faults) {
    return [heading, el("p", {}, "This run has no rows and no conversation, because the store keeps only its verdict and its head.")];
  }
  if (!details) {
    return [
      heading,
      run.violations.length > 0 && el("p", {}, `It violated ${run.violations.join(", ")}.`),
      el("p", {}, "Its rows and its conversation were left out to keep this page small."),
      commandBox("Show its rows", `dryworld show ${run.id}${DATA.out}`),
      replayCommands(run),
    ];
  }
  return [
    heading,
    details.violations.map(({ name, summary, cure }) =>
      el("div.card.failed", {}, el("p.summary", {}, prose(summary)), el("p", {}, el("b", {}, name), cure && [" · ", prose(cure)]))),
    details.doubt && el("div.card.doubt", {}, el("p.summary", {}, prose(details.doubt))),
    jumpButtons(details),
    timeline(details.steps, details.violations, details.conversation?.entries),
    conversationNotes(details.conversation),
    details.steps.length < details.rows && commandBox("Show every row", `dryworld show ${run.id}${DATA.out}`),
    stderrBlock(details),
    run.verdict !== "passed" && [el("h2", {}, "Beside a clean run"), cleanRunComparison(run)],
    el("h2", {}, "Replay"),
    replayCommands(run, details.violations.length === 1 ? details.violations[0] : undefined),
    el("p.quiet", {}, "Head ", el("code", {}, details.head)),
  ];
}
