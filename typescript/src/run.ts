// Runs the `dryworld` command from a test.

import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { findBinary } from "./binary.js";
import type { Verdict } from "./documents.js";
import { NotPassed, UsageError } from "./errors.js";
import { FIX_OPTIONS, REPLAY_OPTIONS, RUN_OPTIONS, toArguments } from "./options.js";
import type { FixOptions, Options, ReplayOptions, RunOptions } from "./options.js";
import type { ReplayReport, Report } from "./report.js";

const REPORT_VERSION = 1;
const VERDICTS: Record<number, Verdict | undefined> = { 0: "passed", 1: "failed", 3: "not-judged" };
/** The line of a scenario's summary that counts the runs in which the agent exited with an error. */
const AGENT_ERRORS = /^\s+agent errors\s/m;

/** The results of a scenario file, a folder of them or a built-in name. A failure does not throw: in a test, use `check`. */
export async function run(scenario: string, options: RunOptions = {}): Promise<Report> {
  return parseReport(await execute(["run", "--json", pathArgument(scenario), ...toArguments(options, RUN_OPTIONS)], options));
}

/** Throws unless the scenario passes. Warns if it passes although the agent exited with an error. */
export async function check(scenario: string, options: RunOptions = {}): Promise<void> {
  const output = await execute(["run", pathArgument(scenario), ...toArguments(options, RUN_OPTIONS)], options);
  assertPassed(output);
  if (AGENT_ERRORS.test(stripVTControlCharacters(output.stdout))) {
    process.emitWarning(`${scenario} passed, but the agent exited with an error in some runs.\n${output.stdout}`, "DryworldWarning");
  }
}

/** The results of a repro file, a folder of them or a stored run. A failure does not throw: in a test, use `checkFix`. */
export async function replay(source: string, options: ReplayOptions = {}): Promise<ReplayReport> {
  const words = toArguments(options, REPLAY_OPTIONS);
  if (options.recorded && (namesAnAgent(words) || words.includes("--project"))) {
    throw new UsageError("`recorded` judges the recorded calls, and runs no agent. Drop one of them.");
  }
  const report = parseReport<ReplayReport>(await execute(["replay", "--json", pathArgument(source), ...(options.recorded ? words : withAgent(words))], options));
  return { ...report, replays: report.replays.map((one) => ({ ...one, verdict: VERDICTS[one.exit_code] ?? "not-judged" })) };
}

/** Gives the agent a saved failure, and throws unless the invariant that it violated is exercised and now holds. */
export async function checkFix(repro: string, options: FixOptions = {}): Promise<void> {
  assertPassed(await execute(["replay", pathArgument(repro), ...withAgent(toArguments(options, FIX_OPTIONS))], options));
}

function namesAnAgent(words: string[]): boolean {
  return words.slice(0, -1).includes("--") || words.some((word) => /^--(agent|url)(=|$)/.test(word));
}

/** Adds the project's agent if none is named. Without one, a replay would say nothing of today's code. */
function withAgent(words: string[]): string[] {
  return namesAnAgent(words) || words.includes("--project") ? words : ["--project", ...words];
}

/** What a command printed, and the verdict that its exit code stands for. */
interface CommandOutput {
  verdict: Verdict;
  stdout: string;
  stderr: string;
}

function parseReport<Parsed extends Report | ReplayReport>({ verdict, stdout, stderr }: CommandOutput): Parsed {
  if (!stdout) throw new NotPassed("not-judged", stderr);
  const report = JSON.parse(stdout) as Parsed;
  if (report.version !== REPORT_VERSION) {
    throw new Error(`the report is version ${report.version}, and this package reads ${REPORT_VERSION}. Upgrade it.`);
  }
  return { ...report, verdict };
}

function assertPassed({ verdict, stdout, stderr }: CommandOutput): void {
  if (verdict !== "passed") throw new NotPassed(verdict, `\n${stdout}${stderr}`);
}

/** A path that cannot be taken for a flag. */
function pathArgument(written: string): string {
  return written.startsWith("-") ? `./${written}` : written;
}

function execute(args: string[], { cwd, signal }: Options): Promise<CommandOutput> {
  const program = findBinary(cwd);
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd, signal, stdio: ["ignore", "pipe", "pipe"] });
    let [stdout, stderr] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    child.on("error", (cause) => {
      reject(signal?.aborted ? cause : new Error(`cannot start ${program}. Check that it runs on this machine, and check \`cwd\`.`, { cause }));
    });
    child.on("close", (code, killedBy) => {
      const verdict = VERDICTS[code ?? -1];
      if (verdict) resolve({ verdict, stdout, stderr });
      else if (code === 2) reject(new UsageError(stderr.trim()));
      else reject(new Error(stderr.trim() || `${program} ended with ${code ?? killedBy}`));
    });
  });
}
