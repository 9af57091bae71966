// A run's tools, over plain HTTP. Nothing here retries, because how an agent retries is under test.

import { inStandIn } from "./context.js";
import type { Env } from "./serve.js";

/** One tool of the simulated world, as an agent is shown it. */
export interface Tool {
  name: string;
  description: string;
  input_schema: Record<string, unknown>;
  read_only: boolean;
}

/** A call that the world answered with an error. After a `timeout`, the call may have taken effect. */
export class ToolError extends Error {
  override readonly name = "ToolError";

  constructor(
    readonly code: "invalid_arguments" | "blocked" | "not_found" | "conflict" | "rate_limited" | "unavailable" | "timeout",
    message: string,
    readonly retryable: boolean,
    /** The whole error, with `reason` and `unblock` or `retry_after_seconds` where it has them. */
    readonly details: Record<string, unknown>,
  ) {
    super(message);
  }
}

/** A client for the tools of one run. */
export class Tools {
  readonly #url: string;
  readonly #signal: AbortSignal | undefined;

  /** Takes the `env` and `signal` that `serve` gives. Once that is aborted, every call throws. */
  constructor(env: Env, signal?: AbortSignal) {
    if (!env.DRYWORLD_URL) throw new Error("DRYWORLD_URL is not set. Start the agent with `dryworld run`.");
    this.#url = env.DRYWORLD_URL;
    this.#signal = signal;
  }

  async list(): Promise<Tool[]> {
    return (await this.#fetchJson<{ tools: Tool[] }>("tools", {})).tools;
  }

  /** `Result` is not checked. A dropped connection or a garbled reply throws as `fetch` does, not as a ToolError. */
  async call<Result = Record<string, unknown>>(name: string, args: object = {}): Promise<Result> {
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(args) };
    try {
      return await this.#fetchJson(`tools/${encodeURIComponent(name)}`, request);
    } catch (error) {
      if (inStandIn.getStore() && error instanceof ToolError && error.code === "not_found") await this.#reportIfMissing(name);
      throw error;
    }
  }

  /** The real function would have had an effect that the world cannot simulate. The run is then not judged, even if the agent ignores the error. */
  async #reportIfMissing(name: string): Promise<void> {
    if ((await this.list()).some((tool) => tool.name === name)) return;
    await this.#fetchJson(`unsimulated/${encodeURIComponent(name)}`, { method: "POST" });
  }

  async #fetchJson<Result>(path: string, request: RequestInit): Promise<Result> {
    const reply = await fetch(`${this.#url}/${path}`, { ...request, signal: this.#signal });
    const body: unknown = await reply.json();
    if (reply.ok) return body as Result;
    const { error } = body as { error: Pick<ToolError, "code" | "message" | "retryable"> };
    throw new ToolError(error.code, error.message, error.retryable, error);
  }
}
