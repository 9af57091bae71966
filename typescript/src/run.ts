// Runs the `dryworld` command from a test. It is $DRYWORLD_BIN, or else the one on the PATH.

import { spawn } from "node:child_process";
import type { Report, Verdict } from "./report.js";

const REPORT_VERSION = 1;
const VERDICTS: Record<number, Verdict | undefined> = { 0: "passed", 1: "failed", 3: "not-judged" };

const OPTIONS = ["command", "agent", "warm", "isolate", "backend", "plan", "out", "flags", "cwd", "signal"] satisfies (keyof Options)[];
const RUN_OPTIONS = [...OPTIONS, "runs", "seed", "faults", "inject"] satisfies (keyof RunOptions)[];

/** The agent to test and how to run the command, for `run`, `check` and `checkFix`. */
export interface Options {
  /** Your agent's program and its arguments. With neither this nor `agent`, it is the one in dryworld.yaml. */
  command?: readonly [string, ...string[]];
  /** The name of a built-in agent. */
  agent?: string;
  /** Start the program once for all the runs. It must call `serve`. */
  warm?: boolean;
  /** Give the program no network but the simulated one, and throw away what it writes to files. */
  isolate?: boolean;
  /** Your own server as the world: its command, its URL, or `ORIGIN=URL`. */
  backend?: string;
  /** The plan that the guard enforces. */
  plan?: string;
  /** The folder of the store and the repro files: `.dryworld` by default. */
  out?: string;
  /** Any other flags of the command. */
  flags?: readonly string[];
  /** The folder to run in. */
  cwd?: string;
  /** Ends the command and its agent. Pass the test's own, so that a test which times out leaves nothing. */
  signal?: AbortSignal;
}

/** `Options`, and which runs to make. */
export interface RunOptions extends Options {
  runs?: number;
  seed?: number | bigint | string;
  /** The only kinds of fault to draw, such as `lost-reply`, or `none`. */
  faults?: readonly [string, ...string[]];
  /** The faults of a single run, such as `lost-reply@payments_send`. */
  inject?: readonly string[];
}

/** The error for a verdict of `failed` or `not-judged`. The message is what the command printed. */
export class NotPassed extends Error {
  override readonly name = "NotPassed";

  constructor(
    readonly verdict: Exclude<Verdict, "passed">,
    message: string,
  ) {
    super(message);
  }
}

/** Bad usage or a bad input file, for which the command exits 2. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}

/** The results of a scenario file, a folder of them or a built-in name. A failure does not throw: in a test, use `check`. */
export async function run(scenario: string, options: RunOptions = {}): Promise<Report> {
  const { verdict, stdout, stderr } = await execute(["run", "--json", ...runArguments(scenario, options)], options);
  if (!stdout) throw new NotPassed("not-judged", stderr);
  const report = JSON.parse(stdout) as Report;
  if (report.version !== REPORT_VERSION) {
    throw new Error(`the report is version ${report.version}, and this package reads ${REPORT_VERSION}. Upgrade it.`);
  }
  return { ...report, verdict };
}

/** Throws unless the scenario passes. */
export async function check(scenario: string, options: RunOptions = {}): Promise<void> {
  assertPassed(await execute(["run", ...runArguments(scenario, options)], options));
}

/** Gives the agent a saved failure, and throws unless the invariant that it violated is exercised and now holds. */
export async function checkFix(repro: string, options: Options = {}): Promise<void> {
  validateOptions(options, OPTIONS);
  const namesAnAgent = options.agent !== undefined || options.command !== undefined;
  assertPassed(await execute(["replay", pathArgument(repro), ...(namesAnAgent ? [] : ["--project"])], options));
}

/** What a command printed, and the verdict that its exit code stands for. */
interface CommandOutput {
  verdict: Verdict;
  stdout: string;
  stderr: string;
}

function assertPassed({ verdict, stdout, stderr }: CommandOutput): void {
  if (verdict !== "passed") throw new NotPassed(verdict, `\n${stdout}${stderr}`);
}

/** A path that cannot be taken for a flag. */
function pathArgument(written: string): string {
  return written.startsWith("-") ? `./${written}` : written;
}

function flag(name: string, value: string | number | bigint | undefined): string[] {
  return value === undefined ? [] : [`--${name}=${value}`];
}

/** Test runners do not check types, and a test with an ignored option would test the wrong thing. */
function validateOptions(options: RunOptions, known: readonly string[]): void {
  if (typeof options !== "object" || Array.isArray(options)) {
    throw new UsageError('the options are an object, like { command: ["node", "agent.js"] }.');
  }
  for (const [name, value] of Object.entries(options)) {
    if (!known.includes(name)) throw new UsageError(`there is no option \`${name}\` here. Use ${known.join(", ")}.`);
    const isList = ["command", "flags", "faults", "inject"].includes(name);
    if (isList && value !== undefined && !Array.isArray(value)) throw new UsageError(`\`${name}\` is an array of words.`);
  }
}

function runArguments(scenario: string, options: RunOptions): string[] {
  validateOptions(options, RUN_OPTIONS);
  const { runs, seed, faults, inject = [] } = options;
  const injected = inject.flatMap((fault) => flag("inject", fault));
  return [pathArgument(scenario), ...flag("runs", runs), ...flag("seed", seed), ...flag("faults", faults?.join(",")), ...injected];
}

function execute(words: string[], options: Options): Promise<CommandOutput> {
  const { command, agent, warm, isolate, backend, plan, out, flags = [], cwd, signal } = options;
  const program = process.env.DRYWORLD_BIN || "dryworld";
  const named = [...flag("agent", agent), ...(command ? ["--", ...command] : [])];
  const switches = [...(warm ? ["--warm"] : []), ...(isolate ? ["--isolate"] : [])];
  const args = [...words, ...flag("backend", backend), ...flag("plan", plan), ...flag("out", out), ...switches, ...flags, ...named];
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd, signal, stdio: ["ignore", "pipe", "pipe"] });
    let [stdout, stderr] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
    child.on("error", (cause) => {
      const cure = "Put it on the PATH or name it in DRYWORLD_BIN, and check `cwd`.";
      reject(signal?.aborted ? cause : new Error(`cannot start ${program}. ${cure}`, { cause }));
    });
    child.on("close", (code, killedBy) => {
      const verdict = VERDICTS[code ?? -1];
      if (verdict) resolve({ verdict, stdout, stderr });
      else if (code === 2) reject(new UsageError(stderr.trim()));
      else reject(new Error(stderr.trim() || `${program} ended with ${code ?? killedBy}`));
    });
  });
}
