// Runs an agent once or, if DRYWORLD_WARM is set, once for each `run` line on standard input.
//
// A warm process pays for its imports only once. Each run has its own URLs, so `work` must take them
// from its `env`. Work that a run leaves behind is reported, never cancelled: it is under test.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { runUrl } from "./context.js";

/** The variables of one run, over those of the process. */
export type Env = Record<string, string | undefined>;
/** Does the task, and gives the answer to the user. `signal` is aborted when the owner stops a warm run. */
export type Work = (task: string, env: Env, signal: AbortSignal) => Promise<string>;
/** A line on a warm agent's standard input: `run` starts a task, and `stop` cancels one. */
type Message = { type: string; id: string; task: string; env: Env };

/** How long to wait before each check for leftover work, so that finished tasks can unwind. */
const IDLE_CHECK_DELAYS_MS = [0, 1, 10, 40, 150];

/** Makes this process an agent, which works with and without `--warm`. */
export async function serve(work: Work): Promise<void> {
  if (process.env.DRYWORLD_WARM !== undefined) return serveMany(work);
  const task = process.env.DRYWORLD_TASK;
  if (task === undefined) throw new Error("DRYWORLD_TASK is not set. Start the agent with `dryworld run`.");
  console.log(await work(task, process.env, new AbortController().signal));
}

async function serveMany(work: Work): Promise<void> {
  // Whatever else is printed goes to standard error, so that it cannot break a reply.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  const runs = new Map<string, AbortController>();

  async function run({ id, task, env }: Message): Promise<void> {
    const before = process.getActiveResourcesInfo();
    const stop = new AbortController();
    runs.set(id, stop);
    let reply: object = { type: "answer", id, answer: "" };
    try {
      reply = { type: "answer", id, answer: await work(task, { ...process.env, ...env }, stop.signal) };
    } catch (error) {
      if (!stop.signal.aborted) {
        console.error(error);
        reply = { type: "error", id };
      }
    }
    runs.delete(id);
    const idle = await becomesIdle(before);
    write(`${JSON.stringify({ ...reply, idle })}\n`);
    if (idle) return;
    while (!(await becomesIdle(before)));
    write(`${JSON.stringify({ type: "idle", id })}\n`);
  }

  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line) as Message;
    if (message.type === "run") void runUrl.run(message.env.DRYWORLD_URL, run, message);
    if (message.type === "stop") runs.get(message.id)?.abort();
  }
  process.exit(0); // An ordinary exit would wait for leftovers.
}

/**
 * Whether the process soon has no work left but its standard streams.
 * Node lists only resources that keep it alive, so a timer or socket after `unref()` is missed.
 */
async function becomesIdle(before: string[]): Promise<boolean> {
  const count = (kinds: string[], kind: string) => kinds.filter((other) => other === kind).length;
  // Only the standard streams may remain. Node lists kinds and not instances, so
  // an earlier run's timer could end, and hide one of this run's.
  const streams = before.filter((kind) => kind === "PipeWrap" || kind === "TTYWrap");
  for (const ms of IDLE_CHECK_DELAYS_MS) {
    await sleep(ms);
    await new Promise(setImmediate); // A timer is listed until its callback has returned.
    const now = process.getActiveResourcesInfo();
    if (now.every((kind) => count(now, kind) <= count(streams, kind))) return true;
  }
  return false;
}
