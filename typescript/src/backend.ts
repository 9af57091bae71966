// Serves plain functions and a state as a backend: an MCP server on standard input and output.

import { createInterface } from "node:readline";

const PROTOCOL_VERSION = "2025-11-25";
const METHOD_NOT_FOUND = -32601;
/** dryworld never offers the agent a tool whose `_meta` has this key. */
const HIDDEN = "dryworld/hidden";

/** The arguments of a call. They are whatever the agent sent, so a tool declares the type that it expects. */
type Arguments = any;
type ToolFunction = (args: Arguments) => unknown;

/** A tool, with what a model needs to know of it. It refuses a call by throwing. */
export interface BackendTool {
  run: ToolFunction;
  description?: string;
  /** The JSON Schema of its arguments. With zod, that is `z.toJSONSchema(...)`. */
  schema?: object;
  /** Whether it changes nothing. */
  readOnly?: boolean;
}

/** What a backend's judge makes of a run. */
export type JudgeVerdict = boolean | { passed: boolean; reason?: string };

/** The parts of a backend that the agent never sees. */
export interface BackendOptions {
  /** The object that the tools change, which is then restored before each run, or a function that returns the state. */
  state?: object | (() => unknown);
  /** Called before each run, with the scenario's `with`. */
  reset?: ToolFunction;
  /** Gets the agent's answer, and the `with` of an injection if it is asked about one. */
  judge?: (answer: string, more: Arguments) => JudgeVerdict | Promise<JudgeVerdict>;
}

/** Serves `tools` for `dryworld run --backend`, until standard input ends. */
export async function backend(tools: Record<string, ToolFunction | BackendTool>, options: BackendOptions = {}): Promise<void> {
  const hidden = hiddenTools(options);
  const offered = new Map(Object.entries(tools).map(([name, tool]) => [name, typeof tool === "function" ? { run: tool } : tool]));
  for (const name of hidden.keys()) {
    if (offered.has(name)) throw new Error(`A backend has its own tool called \`${name}\`. Rename yours.`);
  }
  // Whatever else is printed goes to standard error, so that it cannot break a reply.
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);

  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params } = JSON.parse(line) as { id?: unknown; method: string; params: Arguments };
    if (id === undefined) continue;
    let result: object | undefined;
    if (method === "initialize") {
      result = { protocolVersion: PROTOCOL_VERSION, capabilities: { tools: {} }, serverInfo: { name: "dryworld-backend", version: "1" } };
    } else if (method === "tools/list") {
      result = { tools: listing(offered, hidden) };
    } else if (method === "tools/call") {
      result = await call(hidden.get(params.name) ?? offered.get(params.name)?.run, params.arguments ?? {});
    } else if (method === "ping") {
      result = {};
    }
    const outcome = result ? { result } : { error: { code: METHOD_NOT_FOUND, message: "Method not found" } };
    write(`${JSON.stringify({ jsonrpc: "2.0", id, ...outcome })}\n`);
  }
}

function hiddenTools({ state, reset, judge }: BackendOptions): Map<string, ToolFunction> {
  const hidden = new Map<string, ToolFunction>();
  if (reset) hidden.set("reset", reset);
  if (typeof state === "function") {
    hidden.set("state", () => state());
  } else if (state) {
    const first = structuredClone(state);
    hidden.set("state", () => state);
    hidden.set("reset", async (args) => {
      restoreInPlace(state, structuredClone(first));
      await reset?.(args);
    });
  }
  if (judge) {
    hidden.set("judge", async ({ answer, ...more }) => {
      const verdict = await judge(answer, more);
      return typeof verdict === "boolean" ? { passed: verdict } : verdict;
    });
  }
  return hidden;
}

/** Gives `live` the content of `first`. Each container that an object holds stays the same one, since tools may refer to it. */
function restoreInPlace(live: Arguments, first: Arguments): void {
  if (Array.isArray(live)) {
    live.length = 0;
    for (const item of first) live.push(item);
  } else if (live instanceof Map) {
    live.clear();
    for (const [key, value] of first) live.set(key, value);
  } else if (live instanceof Set) {
    live.clear();
    for (const value of first) live.add(value);
  } else {
    for (const key of Object.keys(live)) if (!(key in first)) delete live[key];
    for (const [key, value] of Object.entries(first)) {
      const isContainer = value !== null && typeof value === "object" && !(value instanceof Date);
      if (isContainer && live[key]?.constructor === value.constructor) restoreInPlace(live[key], value);
      else live[key] = value;
    }
  }
}

function listing(offered: Map<string, BackendTool>, hidden: Map<string, ToolFunction>): object[] {
  const anyObject = { type: "object" };
  return [
    ...[...offered].map(([name, { description, schema, readOnly }]) => ({
      name,
      description,
      inputSchema: schema ?? anyObject,
      annotations: { readOnlyHint: readOnly ?? false },
    })),
    ...[...hidden.keys()].map((name) => ({ name, inputSchema: anyObject, _meta: { [HIDDEN]: true } })),
  ];
}

async function call(run: ToolFunction | undefined, args: Arguments): Promise<object> {
  try {
    if (!run) throw new Error("There is no such tool.");
    const result = await run(args);
    return { content: [{ type: "text", text: typeof result === "string" ? result : JSON.stringify(result ?? null, toJsonValue) }] };
  } catch (error) {
    console.error(error);
    return { content: [{ type: "text", text: error instanceof Error ? error.message : String(error) }], isError: true };
  }
}

/** JSON would write a Map or a Set as `{}`, and so hide every change to it. */
function toJsonValue(_key: string, value: unknown): unknown {
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return typeof value === "bigint" ? String(value) : value;
}
