// The options of the functions that run the command, and the arguments that they become.

import { UsageError } from "./errors.js";

/** The agent to test and how to run the command. An option such as `maxCost` is the flag `--max-cost`. */
export interface Options {
  /** Your agent's program and its arguments. With none of this, `agent` and `url`, it is the one in dryworld.yaml. */
  command?: readonly [string, ...string[]];
  /** The name of a built-in agent. */
  agent?: string;
  /** Your agent is an HTTP service: each run is posted to this URL. */
  url?: string;
  /** Where to post in order to cancel a run of that service. */
  stopUrl?: string;
  /** Start the program once for all the runs. It must call `serve`. */
  warm?: boolean;
  /** Give the program the run's clock and seeded randomness. */
  preload?: boolean;
  /** How many seconds the agent may go without making a call or ending. */
  timeout?: number;
  /** How many seconds to watch for what the agent has left running. */
  linger?: number;
  /** For a program that never exits: after how many seconds without a call its turn ends. */
  untilIdle?: number;
  /** Variables that the agent gets, though they look like credentials. */
  passEnv?: readonly string[];
  /** Give the program no network but the simulated one, and throw away what it writes to files. */
  isolate?: boolean;
  /** Real places that an isolated agent may reach, such as `127.0.0.1:5432`. */
  allow?: readonly string[];
  /** Telemetry hosts. What an isolated agent sends there is dropped. */
  ignoreHost?: readonly string[];
  /** The model's endpoint. A replay without it calls no model. */
  upstream?: string;
  /** Ask the model afresh in every run, and share no answer. */
  fresh?: boolean;
  /** What to ignore when a request is matched with the tape: `dates`, `ids` or a regular expression. */
  mask?: readonly string[];
  /** Tools that the model may ask for, and that change nothing outside the agent. */
  localTool?: readonly string[];
  /** The agent's tools that call one of the world's, such as `refund_order=payments_refund`. */
  wraps?: readonly string[];
  /** What a million tokens cost in and out, such as `gpt-*=2.50,10.00 USD`. */
  price?: readonly string[];
  /** Stop once this much is spent on models, such as `5.00 USD`. */
  maxCost?: string;
  /** Stop once this many tokens are used. */
  maxTokens?: number;
  /** The model that judges what the agent says. */
  grader?: string;
  /** That model's endpoint. */
  graderUrl?: string;
  /** Your own server as the world: its command, its URL, or `ORIGIN=URL`. */
  backend?: string;
  /** The plan that the guard enforces. */
  plan?: string;
  /** How many runs go side by side. */
  jobs?: number;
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
  /** The forms in which timeouts and errors are drawn, such as `dropped`. */
  forms?: readonly [string, ...string[]];
  /** Which kinds of fault a seed draws: 1 for those of the first release, 2 for all. */
  schedule?: number;
  /** The invariants that some run must exercise. */
  require?: readonly [string, ...string[]];
}

/** `Options`, and how to prove a fix. */
export interface FixOptions extends Options {
  /** Run the agent at least this many times for each file. */
  runs?: number;
  /** Once the fix is proved, add its new model answers to the repro file. */
  update?: boolean;
}

/** `FixOptions`, and whether to run an agent at all. */
export interface ReplayOptions extends FixOptions {
  /** Judge the recorded calls, and run no agent. */
  recorded?: boolean;
}

/** How an option becomes arguments. A `list` repeats its flag, `commas` joins its items, and the last two have no flag. */
type Kind = "value" | "switch" | "list" | "commas" | "words" | "other";
type Kinds<Of> = Record<keyof Of, Kind>;

const OPTIONS: Kinds<Options> = {
  command: "words",
  agent: "value",
  url: "value",
  stopUrl: "value",
  warm: "switch",
  preload: "switch",
  timeout: "value",
  linger: "value",
  untilIdle: "value",
  passEnv: "list",
  isolate: "switch",
  allow: "list",
  ignoreHost: "list",
  upstream: "value",
  fresh: "switch",
  mask: "list",
  localTool: "list",
  wraps: "list",
  price: "list",
  maxCost: "value",
  maxTokens: "value",
  grader: "value",
  graderUrl: "value",
  backend: "value",
  plan: "value",
  jobs: "value",
  out: "value",
  flags: "words",
  cwd: "other",
  signal: "other",
};
export const SWEEP_OPTIONS: Kinds<Omit<RunOptions, keyof Options>> = {
  runs: "value",
  seed: "value",
  faults: "commas",
  inject: "list",
  forms: "commas",
  schedule: "value",
  require: "commas",
};
export const RUN_OPTIONS: Kinds<RunOptions> = { ...OPTIONS, ...SWEEP_OPTIONS };
export const FIX_OPTIONS: Kinds<FixOptions> = { ...OPTIONS, runs: "value", update: "switch" };
export const REPLAY_OPTIONS: Kinds<ReplayOptions> = { ...FIX_OPTIONS, recorded: "other" };

/** Test runners do not check types, and a test with an ignored option would test the wrong thing. */
export function validateOptions(options: Options, known: Record<string, Kind>): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new UsageError('the options are an object, like { command: ["node", "agent.js"] }.');
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(known, name)) throw new UsageError(`there is no option \`${name}\` here. Use ${Object.keys(known).join(", ")}.`);
    const isList = ["list", "commas", "words"].includes(known[name]);
    if (isList && value !== undefined && !Array.isArray(value)) throw new UsageError(`\`${name}\` is an array of words.`);
  }
  if (options.command?.length === 0) throw new UsageError("`command` is empty. Name your agent's program.");
}

/** The flags for `options`, and then the agent's command after `--`. */
export function toArguments(options: Options, known: Record<string, Kind>): string[] {
  validateOptions(options, known);
  const words: string[] = [];
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    if (known[name] === "value") words.push(`${flag}=${value}`);
    if (known[name] === "switch" && value) words.push(flag);
    if (known[name] === "list") words.push(...value.map((item: string) => `${flag}=${item}`));
    if (known[name] === "commas") words.push(`${flag}=${value.join(",")}`);
  }
  const { flags = [], command } = options;
  return [...words, ...flags, ...(command ? ["--", ...command] : [])];
}
