// Sends a function's outward call to the world during a run.

import { inStandIn, worldUrl } from "./context.js";
import { ToolError, Tools } from "./tools.js";

/** Does in the simulated world what the real function does outside. It gets the run's tools, and then that function's arguments. */
export type StandIn<Args extends unknown[], Result> = (tools: Tools, ...args: Args) => Result | PromiseLike<Result>;

export interface OutwardOptions {
  /** Turns a `ToolError` into what the real function would throw, for the retries above it. */
  throws?: (error: ToolError) => unknown;
}

/**
 * Wraps the async function that reaches the outside. Inside a run, `real` is never called, so keep retries outside it.
 * `to` is a stand-in, or the name of the tool that gets the function's one object of arguments.
 */
export function outward<Args extends unknown[], Result>(
  to: string | StandIn<NoInferred<Args>, NoInferred<Result>>,
  real: (...args: Args) => PromiseLike<Result>,
  { throws, ...unknown }: OutwardOptions = {},
): (...args: Args) => Promise<Result> {
  if (!["string", "function"].includes(typeof to) || typeof real !== "function") {
    throw new TypeError('Say where the call goes, and then give the real function, like outward("email_send", sendMail).');
  }
  for (const name of Object.keys(unknown)) throw new TypeError(`outward has no option \`${name}\`. Use \`throws\`.`);
  const standIn = typeof to === "string" ? (tools: Tools, ...args: Args) => tools.call<Result>(to, toolArguments(to, args)) : to;

  async function wrapper(this: unknown, ...args: Args): Promise<Result> {
    const url = worldUrl();
    if (url === undefined) return real.apply(this, args);
    // The tools get no signal, because only the user knows whether the real function obeys one.
    const tools = new Tools({ DRYWORLD_URL: url });
    try {
      return await inStandIn.run(true, () => standIn.call(this, tools, ...args));
    } catch (error) {
      throw throws && error instanceof ToolError ? throws(error) : error;
    }
  }
  return Object.defineProperty(wrapper, "name", { value: real.name });
}

/** `T`, but only the real function decides what that is. TypeScript has `NoInfer` only from 5.4. */
type NoInferred<T> = [T][T extends unknown ? 0 : never];

/** Only the first argument counts, since frameworks pass a tool's function their own context after it. */
function toolArguments(tool: string, [first = {}]: unknown[]): object {
  if (typeof first !== "object" || first === null || Array.isArray(first)) {
    throw new TypeError(`${tool} takes one object of arguments. For a function that takes others, give outward a stand-in.`);
  }
  return first;
}
