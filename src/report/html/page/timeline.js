// One run: its lanes, what the agent was told beside what happened, and where it parts from a clean run.

const FIRST_LANES = ["user", "model", "agent", "guard"];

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
function account(step, marks) {
  const route = step.lanes && el("span.route", {}, [...new Set(step.lanes)].join(" → "));
  const call = el("span.call", {}, route, el("b", {}, step.action), " ", el("span.object", {}, step.object));
  const remarks = [
    step.fault && el("span.remark", {}, faultChip(step.fault), " ", ABOUT.get(step.fault.split("@")[0])),
    marks.map(({ name, mark }) => el("span.remark.mark", {}, `✕ ${name}${mark ? `: ${mark}` : ""}`)),
  ];
  const isVerdict = step.action === "run.end" && step.told === undefined;
  const note = () => el("span.note", {}, isVerdict ? badge(step.outcome) : step.note);
  const column = (spec, label, ...text) => el(`span.${spec}`, {}, el("span.label", {}, label, " "), el("span", {}, text));
  const cells =
    step.told === undefined
      ? el("span.event", {}, call, " ", note())
      : [
          call,
          column("told", "Told", step.told),
          column(`happened.${step.happened ? "effect" : ""}`, "Happened", step.misled && "≠ ", step.happened ?? "no effect"),
        ];
  return [cells, (step.fault || marks.length > 0) && el("span.remarks", {}, remarks)];
}

/** A row that opens on all of its fields. */
function stepRow(step, violations, lanes) {
  const shows = violations.some(({ rows }) => rows.includes(step.seq));
  const marks = violations.filter(({ rows }) => rows.at(-1) === step.seq);
  const time = el("span.time", {}, el("span.seq", {}, step.seq), " ", step.time);
  const whole = typeof step.row === "string" ? step.row : JSON.stringify(step.row, null, 2);
  return el(`details.step.${shows ? "shows" : ""}.${step.misled ? "misled" : ""}`, {},
    el("summary.stop", {}, time, lanes && arrow(step, lanes), account(step, marks)),
    el("pre", {}, whole));
}

function timeline(steps, violations = []) {
  const lanes = lanesOf(steps);
  const used = new Set(steps.flatMap((step) => step.lanes ?? []));
  const head = el("div.heads", {},
    el("span", {}, "Row"),
    el("span.lanes", {}, lanes.map((lane) => el(`span.${used.has(lane) ? "" : "idle"}`, {}, lane))),
    ["Call", "The agent was told", "What really happened"].map((heading) => el("span", {}, heading)));
  const rows = steps.map((step, index) => {
    const skipped = index > 0 && step.seq - steps[index - 1].seq - 1;
    return [skipped > 0 && el("p.gap", {}, `${counted(skipped, "row")} not shown`), stepRow(step, violations, lanes)];
  });
  const node = el("div.timeline", {}, head, rows);
  node.style.setProperty("--lanes", lanes.length);
  return node;
}

function beside(run) {
  const { clean, violations } = run.timeline;
  const twin = clean && RUNS[clean.run];
  if (!twin?.timeline || clean.parts_at === null) {
    return el("p.quiet", {}, "This page has no run of the same sweep that passed with no fault, so there is none to set beside it.");
  }
  const side = (one, title, marks) =>
    el("div", {}, el("h3", {}, badge(one.verdict), " ", title),
      el("div.timeline.stacked", {},
        one.timeline.steps.filter((step) => step.seq >= clean.parts_at).map((step) => stepRow(step, marks))));
  return [
    el("p.quiet", {}, `The two runs part at row ${clean.parts_at}.`),
    el("div.beside", {}, side(run, "This run", violations), side(twin, runLink(twin, "With no fault"), [])),
  ];
}

/** A repro file asks about one invariant, so it is offered only for `violation`. A run's id asks about all. */
function replayCommands(run, violation) {
  const replay = `dryworld replay ${violation?.repro ?? run.id}${DATA.out}`;
  return [run.group.words && command("Run the agent again", `${replay} ${run.group.words}`), command("Replay its calls", replay)];
}

const stderrOf = ({ stderr }) => stderr !== "" && [el("p.label", {}, "The agent's standard error ended with"), el("pre", {}, stderr)];

function runView(query) {
  const placed = RUNS[query.get("at")];
  const run = placed?.id === query.get("id") ? placed : RUNS.find(({ id }) => id === query.get("id"));
  if (!run) return el("p", {}, "This page has no such run.");
  const { group, timeline: drawn } = run;
  const faults = run.faults ? (run.faults.length > 0 ? run.faults.map((fault) => [faultChip(fault), " "]) : "no fault") : "faults not known";
  const heading = [
    el("h1", {}, badge(run.verdict), " ", group.scenario),
    el("p.quiet", {}, `${group.agent} · run ${run.id} · seed ${run.seed}${run.isCopy ? ", shrunk" : ""} · `, faults),
  ];
  if (!drawn) {
    return [
      heading,
      run.violations.length > 0 && el("p", {}, `It violated ${run.violations.join(", ")}.`),
      el("p", {}, "Its rows were left out to keep this page small."),
      command("Show its rows", `dryworld show ${run.id}${DATA.out}`),
      replayCommands(run),
    ];
  }
  return [
    heading,
    drawn.violations.map(({ name, summary, cure }) =>
      el("div.card.failed", {}, el("p.summary", {}, summary), el("p", {}, el("b", {}, name), cure && ` · ${cure}`))),
    drawn.doubt && el("div.card.doubt", {}, el("p.summary", {}, drawn.doubt)),
    timeline(drawn.steps, drawn.violations),
    drawn.steps.length < drawn.rows && command("Show every row", `dryworld show ${run.id}${DATA.out}`),
    stderrOf(drawn),
    run.verdict !== "passed" && [el("h2", {}, "Beside a clean run"), beside(run)],
    el("h2", {}, "Replay"),
    replayCommands(run, drawn.violations.length === 1 ? drawn.violations[0] : undefined),
    el("p.quiet", {}, "Head ", el("code", {}, drawn.head)),
  ];
}
