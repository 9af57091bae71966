// What is drawn beneath a row of a timeline: its part of the conversation, and its changes to a backend's state.
// The data are the structs of `conversation/mod.rs` and `html/state_change.rs`.

/** A longer message is folded after this much. */
const PREVIEW_CHARS = 500;
const PREVIEW_LINES = 8;
/** A tool's result is folded sooner, since the row of its call already sums it up. */
const RESULT_PREVIEW_CHARS = 180;

const SPEAKERS = {
  system: "System",
  user: "User",
  user_before_scan: "User, before the scan",
  model: "Model",
  reasoning: "Reasoning",
  agent: "Agent",
  grader: "Grader",
  tool_call: "Asks for",
  tool_result: "Result of",
};

/** `text`, with a button in place of its end if it is long. */
function foldedText(text, previewChars = PREVIEW_CHARS) {
  const characters = [...text];
  const preview = characters.slice(0, previewChars).join("").split("\n").slice(0, PREVIEW_LINES).join("\n");
  // A button would take as much room as a short remainder.
  if (text.length - preview.length < 100) return text;
  const unfold = ({ target }) => target.parentNode.replaceWith(el("span", {}, text));
  return el("span", {}, preview, " … ", el("button.unfold", { click: unfold }, `Show all ${number(characters.length)} characters`));
}

/** One message, after a label that says whose it is. */
function messageLine({ kind, tool, call_id: callId, text }, withIds) {
  if (kind === "remark") return el("p.aside", {}, foldedText(text));
  const isOfTool = kind === "tool_call" || kind === "tool_result";
  return el(`div.message.${isOfTool ? "data" : ""}`, {},
    el("span.speaker", {}, SPEAKERS[kind], isOfTool && [" ", el("b", {}, tool ?? "a tool")],
      withIds && kind === "tool_call" && (callId === null ? ", with no id" : `, id ${callId}`)),
    el("div.words", {}, foldedText(text, kind === "tool_result" ? RESULT_PREVIEW_CHARS : PREVIEW_CHARS)));
}

function offeredTools(tools) {
  if (tools.length === 0) return el("p.aside", {}, "It offers no tools.");
  return el("details.tools", {},
    el("summary", {}, `${counted(tools.length, "tool")} offered`),
    el("ul.plain", {}, tools.map(({ name, description }) => el("li", {}, el("code", {}, name), " ", description))));
}

function promptPanel({ messages, tools, repeated, dropped }) {
  const title = repeated === 0 ? "The prompt" : messages.length > 0 ? "New in the prompt" : "No new message in the prompt";
  return el("div.turn.prompt", {},
    el("p.title", {}, title, repeated > 0 && el("span", {}, ` · it repeats ${counted(repeated, "earlier message")}`)),
    dropped > 0 && el("p.aside", {}, `It no longer has ${counted(dropped, "message")} of the previous prompt.`),
    messages.map((message) => messageLine(message, false)),
    tools && offeredTools(tools));
}

/** What was said at one row: a prompt and its answer, or the words of a user, the agent or the grader. */
function conversationEntry({ prompt, messages, delivered }) {
  // A fault may change nothing but the ids of the calls.
  const line = (message) => messageLine(message, delivered !== null);
  // In an answer, the title already says whose words they are.
  const lines = (list) => list.map((message) => (message.kind === "model" ? el("div.words", {}, foldedText(message.text)) : line(message)));
  return el("div.beneath.exchange", {},
    prompt && promptPanel(prompt),
    el(`div.turn.${prompt ? "answer" : ""}`, {}, prompt && el("p.title", {}, "The model answered"), lines(messages)),
    delivered && el("div.turn.delivered", {},
      el("p.title", {}, "What the agent got", el("span", {}, ` · after ${delivered.changed_by.join(" and ")}`)),
      lines(delivered.messages)));
}

/** For a run with a conversation, a button for each violation that scrolls to the row at which it ends. */
function jumpButtons({ violations, conversation }) {
  if (!conversation?.entries.some(({ prompt }) => prompt)) return null;
  const lastRows = new Set(violations.flatMap(({ rows }) => rows.slice(-1)));
  const jumpTo = (seq) => {
    const row = document.querySelector(`.step[data-row="${seq}"] > summary`);
    row?.scrollIntoView({ block: "center" });
    row?.focus({ preventScroll: true });
  };
  return el("p.jumps", {}, [...lastRows].map((seq) => el("button", { click: () => jumpTo(seq) }, `Go to the failure at row ${seq}`)));
}

/** The sentences that say what the conversation lacks. `conversation` is missing if the page was made without any. */
function conversationNotes(conversation) {
  const notes = conversation?.notes ?? ["This page was made with --no-conversation, so it has no prompts and no standard error."];
  return notes.map((note) => el("p.quiet", {}, note));
}

/** A row's changes to a backend's state, one on each line. */
function stateDifference(changes) {
  const line = ({ place, before, after }) => {
    if (before === null && after === null) return el("li.quiet", {}, place);
    const verb = before === null ? "added" : after === null ? "removed" : "changed";
    return el("li", {}, el("span.verb", {}, verb), " ",
      el("span", {}, el("b", {}, place), " ",
        before !== null && el("del", {}, before), verb === "changed" && " → ", after !== null && el("ins", {}, after)));
  };
  return el("ul.beneath.difference", { "aria-label": "Changes to the state" }, changes.map(line));
}
