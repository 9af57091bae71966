// Whether this code is inside a run, and where that run's world is.

import { AsyncLocalStorage } from "node:async_hooks";

/** The URL of a warm agent's current run. Outside its context, the process's own DRYWORLD_URL leads to the run in progress. */
export const runUrl = new AsyncLocalStorage<string | undefined>();
/** Set while a call is made in place of a function that `outward` wraps. */
export const inStandIn = new AsyncLocalStorage<true>();

// An agent that clears its environment must not thereby reach the real world.
const URL_AT_IMPORT = process.env.DRYWORLD_URL;

/** The URL of the run's simulated world, or undefined outside a run. A URL that is empty or wrong still counts as a run. */
export function worldUrl(): string | undefined {
  return runUrl.getStore() ?? process.env.DRYWORLD_URL ?? URL_AT_IMPORT;
}
