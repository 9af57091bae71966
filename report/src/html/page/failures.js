// The cards of the failures: what happened, whether it is open, mended or back, and which commands showed that.

/** Only so many cards have an excerpt of their rows, to keep the overview quick to draw. */
const MAX_CARDS_WITH_ROWS = 30;
const MAX_EXCERPT = 8;
const MAX_EVENTS = 5;

/** Each distinct failure, with its group and its smallest run. */
const FAILURES = DATA.failures.map((failure) => ({ ...failure, group: GROUPS[failure.group], run: RUNS[failure.shown_by] }));

/** The failures in one `state`, without those that a comparison allows. */
const failuresThatAre = (state) => FAILURES.filter((failure) => failure.state === state && (state === "mended" || !failure.is_allowed));
const ALLOWED_FAILURES = FAILURES.filter((failure) => failure.state !== "mended" && failure.is_allowed);

function stateBadges({ state, not_tried_again }) {
  return [
    state === "mended" ? badge("passed", "mended") : badge("failed", state === "back" ? "back again" : "open"),
    not_tried_again && [" ", badge("untried", "no fix proved")],
  ];
}

/** Such as `8 of 50 runs`. A count of 0 stands for the extra fault-free run, which is in no count. */
const shareOfRuns = (runs, group) => (runs === 0 ? "the fault-free run" : `${number(runs)} of ${counted(group.total, "run")}`);

/** One line for each of the last commands that showed the failure or proved a fix, the newest first. */
function historyList({ events, invariant }) {
  const lines = events.map(({ event, test, runs, finding, shown_by }, index) => {
    const group = GROUPS[test];
    const verb = events[index - 1]?.event === "mended" ? "Came back" : "Failed";
    const what = event === "mended"
      ? [el("b", {}, "Mended. "), prose(finding), RUNS[shown_by] && [" ", runLink(RUNS[shown_by], "Open that run")]]
      : [el("b", {}, verb), " in ", link("runs", { command: group.started, subject: group.subject, invariant }, shareOfRuns(runs, group)), "."];
    return el("li", {}, what, el("div.quiet", {}, commandOf(group.started)));
  }).reverse();
  const earlier = lines.length - MAX_EVENTS;
  return el("ul.history", {}, lines.slice(0, MAX_EVENTS), earlier > 0 && el("li.quiet", {}, `And ${counted(earlier, "earlier command")}.`));
}

/** The faults and the changes to the world that the failure needs. */
function causeLine({ faults, minimal, world, unsteady }) {
  const needs = minimal ? "Caused by " : "Seen under these faults, which may not all be needed: ";
  return el("p.needs", {},
    faults.length === 0 ? "It fails even with no fault injected. " : [needs, faults.map((fault) => [faultChip(fault), " "])],
    world.length > 0 && el("span.world", {}, `In a varied world: ${world.join(", ")}. `),
    unsteady && "A second run with the same faults did not fail in this way.");
}

/** Why a later command that passed has not turned the failure green. */
function whyNotMended({ passes_needed }) {
  const why = passes_needed === 1
    ? "That takes a run that passes with the same scenario and exactly the same faults."
    : "It may show only some of the time, so their passes could be luck.";
  return el("p", {}, `Later commands did not show it, but none has proved a fix. ${why} To prove one, replay the failure with your agent.`);
}

function failureCard(failure, position) {
  const { group, run, invariant, state } = failure;
  const isMended = state === "mended";
  const details = run?.timeline;
  const violation = details?.violations.find(({ name }) => name === invariant);
  const hasExcerpt = !isMended && violation && position < MAX_CARDS_WITH_ROWS;
  return el(`section.card.failure.${isMended ? "passed" : "failed"}`, {},
    el("h3", {}, stateBadges(failure), " ", el("span.name", {}, `${group.scenario} · ${invariant}`), el("span.quiet", {}, ` · ${group.agentLabel}`)),
    el("p.summary", {}, prose(failure.summary)),
    !isMended && failure.cure && el("p", {}, prose(failure.cure)),
    hasExcerpt && timeline(details.steps.filter((step) => step.fault || violation.rows.includes(step.seq)).slice(-MAX_EXCERPT), [violation]),
    hasExcerpt && stderrBlock(details),
    causeLine(failure),
    run && el("p", {}, el("a.stop", { href: viewUrl("run", { id: run.id, at: run.position }) }, isMended ? "Open the run that failed" : "Open the whole run")),
    failure.not_tried_again && whyNotMended(failure),
    historyList(failure),
    run && !isMended && replayCommands(run, violation)[run.group.agentArgs ? 0 : 1]);
}
