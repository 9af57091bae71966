// An agent on the Vercel AI SDK.
//
// A model that retries a payment may pay twice. With --fixed it is told how not to.

import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";
import { type Env, serve } from "dryworld";

let system = "You work in accounts payable. Retry a tool that fails. End with task_finish.";
if (process.argv.includes("--fixed")) {
  system += " Send an idempotency key with each write, and the same one when you retry.";
}

async function work(task: string, env: Env, signal: AbortSignal): Promise<string> {
  const { DRYWORLD_MCP_URL: url, OPENAI_BASE_URL: baseURL } = env;
  if (!url || !baseURL) throw new Error("DRYWORLD_MCP_URL and OPENAI_BASE_URL must be set");
  const openai = createOpenAI({ baseURL, apiKey: env.OPENAI_API_KEY });
  const mcp = await createMCPClient({ transport: { type: "http", url } });
  try {
    const { text } = await generateText({
      model: openai(env.AGENT_MODEL ?? "gpt-5.4-mini"),
      system,
      prompt: task,
      tools: await mcp.tools(),
      stopWhen: stepCountIs(100),
      abortSignal: signal,
      // Send the whole history each time, not references to what the provider has stored.
      providerOptions: { openai: { store: false } },
    });
    return text;
  } finally {
    await mcp.close();
  }
}

await serve(work);
