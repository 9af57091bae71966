#!/usr/bin/env node
// `npx dryworld`: starts the executable, passes signals on to it, and ends as it did.

import { spawn } from "node:child_process";
import { constants } from "node:os";
import { findBinary } from "./binary.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
/** Node's own exit code for an error is 1, which would say that the agent failed. */
const BAD_USAGE = 2;

function refuse(error: unknown): never {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exit(BAD_USAGE);
}

try {
  // The handlers come first, so that no signal can end this process and leave the child running.
  for (const signal of SIGNALS) process.on(signal, () => child.kill(signal));
  const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
  child.on("error", refuse);
  child.on("exit", (code, signal) => {
    // The code is what a shell would report, in case Node ignores the signal, as it does SIGPIPE.
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? BAD_USAGE);
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  });
} catch (error) {
  refuse(error);
}
