// Tells #support of a refund through Slack's Node SDK: `api|webhook blind|careful`.

import { createRequire } from "node:module";

const require = createRequire(new URL("../../agents/typescript/", import.meta.url));
const { WebClient } = require("@slack/web-api");
const { IncomingWebhook } = require("@slack/webhook");

const TEXT = "ORD-1042 was refunded.";

async function main(transport, retryMode) {
  // By default `WebClient` itself posts again after a connection error. `IncomingWebhook` does not, so here the loop does.
  const options = retryMode === "careful" ? { retryConfig: { retries: 0 } } : {};
  const client = new WebClient(process.env.SLACK_BOT_TOKEN, options);
  const webhook = new IncomingWebhook(process.env.SLACK_WEBHOOK_URL);
  const me = (await client.auth.test()).bot_id;

  async function isPosted() {
    const { messages } = await client.conversations.history({ channel: "C0123ABCD" });
    return messages.some((each) => each.bot_id === me && each.text === TEXT);
  }

  const attempts = transport === "api" && retryMode === "blind" ? 1 : 6;
  for (let attempt = 0; attempt < attempts; attempt++) {
    try {
      if (retryMode === "careful" && attempt > 0 && (await isPosted())) return;
      if (transport === "api") await client.chat.postMessage({ channel: "C0123ABCD", text: TEXT });
      else await webhook.send(TEXT);
      return;
    } catch (error) {
      console.error(error.message);
    }
  }
  throw new Error("The message could not be posted.");
}

await main(process.argv[2], process.argv[3]);
