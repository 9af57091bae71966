//! Takes one call through the guard: its decision, the server, and the decision on its result.

use std::pin::pin;
use std::sync::Arc;

use dryworld_guard::{Bound, Call, GuardAnswer, GuardRow, GuardRowKind, RAISE_CEILING};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;

use super::server_link::{Failure, Outgoing};
use super::session::{Turn, cancelled_because};
use super::translation::own_result;
use super::{Incoming, McpProxy};
use crate::trail::now;
use crate::{McpMessage, NoResponse};

/// The code of the error for a blocked request whose result cannot be marked as an error.
const BLOCKED_CODE: i32 = 403;

impl McpProxy {
    /// The response to a request that makes `call`.
    pub(super) async fn relay_call(&self, incoming: &Incoming, call: Call, turn: Turn) -> McpMessage {
        let call = Arc::new(call);
        match self.decide_and_send(incoming, &call, turn).await {
            Ok(response) => response,
            Err(block) => blocked(&incoming.request, &block),
        }
    }

    async fn decide_and_send(
        &self,
        incoming: &Incoming,
        call: &Arc<Call>,
        turn: Turn,
    ) -> Result<McpMessage, GuardAnswer> {
        let request = &incoming.request;
        let is_own_tool = call.tool == RAISE_CEILING;
        if !is_own_tool && let Err(failure) = self.wait_for_server(incoming, call).await {
            self.record_unsent(call).await?;
            return Ok(self.no_response(request, &failure));
        }
        let halts = self.guard.halt_count();
        let allowed = self.decide(call, request).await?;
        let sent = if is_own_tool {
            let result = json!({"ceiling": call.args});
            let content = json!([{"type": "text", "text": result.to_string()}]);
            Ok(own_result(
                request,
                json!({"content": content, "structuredContent": result, "isError": false}),
            ))
        } else {
            self.send_call(incoming, call, turn).await
        };
        let to_record = Arc::clone(call);
        let response = match sent {
            Ok(response) => response,
            Err(failure) if failure.is_not_sent() => {
                if allowed.step != GuardRowKind::Request {
                    self.expect_continuation(call, &request.params()["requestState"], halts);
                }
                self.guard
                    .decide_row(move |guard, now| {
                        vec![guard.record_not_sent(&to_record, Some(&allowed), now)]
                    })
                    .await?;
                return Ok(self.no_response(request, &failure));
            }
            Err(failure) => self.no_response(request, &failure),
        };
        let has_failed = !response.is_success() || response.json()["result"]["isError"] == true;
        let result = json_in(&response);
        let deciding = self
            .guard
            .decide_row(move |guard, now| vec![guard.decide_result(&to_record, &result, has_failed, now)]);
        deciding.await.map_err(|block| with_warning_if_trail_failed(block, is_own_tool))?;
        if response.json()["result"]["resultType"] == "input_required" {
            self.expect_continuation(call, &response.json()["result"]["requestState"], halts);
        }
        self.scan(&call.tool, response).await
    }

    fn expect_continuation(&self, call: &Call, request_state: &Value, halts: u64) {
        let expires = now() + self.guard.plan.spec().approvals.expire_after;
        self.continuations.note(call, request_state, expires, halts);
    }

    /// Waits for a server that is known to be away, so that the call is not counted meanwhile. An approval that is used
    /// cannot be given back, so for a gated call a server at a URL must also answer a ping.
    async fn wait_for_server(&self, incoming: &Incoming, call: &Call) -> Result<(), Failure> {
        let Some(action) = self.guard.plan.action(call) else { return Ok(()) };
        let waiting = async {
            if !action.gates.is_empty() && !self.connector.is_program() {
                self.check_server(incoming.deadline).await?;
            }
            incoming.session.link.prepare(&incoming.request, incoming.deadline).await
        };
        tokio::select! {
            biased;
            // The decision then says why.
            () = self.guard.halted() => Ok(()),
            _ = incoming.cancellation.cancelled() => Err(Failure::CancelledUnsent),
            ready = waiting => ready.map_err(Failure::Server),
        }
    }

    /// Writes the row of a call that cannot be sent. If the plan would have blocked it anyway, that is its answer.
    async fn record_unsent(&self, call: &Arc<Call>) -> Result<GuardRow, GuardAnswer> {
        let call = Arc::clone(call);
        let deciding = self.guard.decide_row(move |guard, now| {
            let rows = guard.decide_call(&call, now);
            if rows[0].is_blocked() { rows } else { vec![guard.record_not_sent(&call, None, now)] }
        });
        deciding.await
    }

    async fn decide(&self, call: &Arc<Call>, request: &McpMessage) -> Result<GuardRow, GuardAnswer> {
        let continues = self.continuations.take(call, request, now(), self.guard.halt_count());
        let call = Arc::clone(call);
        let deciding = self.guard.decide_row(move |guard, now| {
            if continues {
                vec![guard.decide_continuation(&call, now)]
            } else {
                guard.decide_call(&call, now)
            }
        });
        deciding.await
    }

    /// Sends the call. If the guard halts or the agent cancels, the server is told that it is cancelled.
    async fn send_call(&self, incoming: &Incoming, call: &Call, turn: Turn) -> Result<McpMessage, Failure> {
        let cancelled = pin!(async {
            tokio::select! {
                () = self.guard.halted() => cancelled_because("The guard halted."),
                notification = incoming.cancellation.cancelled() => notification,
            }
        });
        let (stream, messages) = unbounded_channel();
        let outgoing = Outgoing {
            request: &incoming.request,
            stream: Some(stream),
            deadline: incoming.deadline,
            cancelled,
        };
        let sending = incoming.session.link.exchange(outgoing, turn);
        tokio::join!(sending, self.pass_to_agent(&call.tool, messages, &incoming.stream)).0
    }

    /// Removes directives and hidden text from a `message` of the server's, if the plan scans content.
    pub(super) async fn scan(
        &self,
        target: &str,
        mut message: McpMessage,
    ) -> Result<McpMessage, GuardAnswer> {
        let Some(protections) = &self.guard.plan.spec().protections else { return Ok(message) };
        for member in ["result", "error", "params"] {
            let Some(mut text) = message.text_at(&[member]).map(|text| text.get().to_owned()) else {
                continue;
            };
            let Some(finding) = protections.scan_json_text(&mut text) else { continue };
            if let Some(block) = self.guard.record_findings(target, [finding]).await {
                return Err(block);
            }
            let cleaned = RawValue::from_string(text).map_err(|_| {
                let reason = "The call was sent and may have taken effect; its result is withheld, as it could not be cleaned.";
                GuardAnswer::block(Bound::Scan.as_str(), reason, "A person must read it.")
            })?;
            message = message.with_text_at(&[member], Some(cleaned));
        }
        Ok(message)
    }

    /// Logs why `request` has no response from the server, and returns the error for the agent.
    pub(super) fn no_response(&self, request: &McpMessage, failure: &Failure) -> McpMessage {
        let cause = match failure {
            Failure::Server(NoResponse::Lost) => "The tool's server did not answer.".to_owned(),
            Failure::Server(why) => format!("The tool's server gave no result: {why}."),
            _ if self.guard.is_cut_off() => "The guard shut down before the server had answered.".to_owned(),
            _ => "The call was cancelled.".to_owned(),
        };
        let method = request.method().unwrap_or_default();
        // A client asks this of servers that do not know it.
        if method != "server/discover" && (matches!(failure, Failure::Server(_)) || self.guard.is_cut_off()) {
            let is_sent = !failure.is_not_sent();
            tracing::warn!(target: "dryworld::guard", sent = is_sent, "{method}: {cause}");
        }
        super::undelivered(request, &cause, failure.is_not_sent())
    }
}

/// A block for want of a trail says that nothing was let through, which is not so for a call that had been sent.
fn with_warning_if_trail_failed(mut block: GuardAnswer, is_own_tool: bool) -> GuardAnswer {
    if block.bound == Bound::Trail.as_str() && !is_own_tool {
        block.reason += " This call had been sent and may have taken effect; its result is withheld.";
    }
    block
}

/// A block as the response to `request`. A tool's error has text only, because some clients check even an error's structured
/// content against the tool's output schema.
pub(super) fn blocked(request: &McpMessage, block: &GuardAnswer) -> McpMessage {
    if request.method() == Some("tools/call") {
        let content = json!([{"type": "text", "text": block.error_body().to_string()}]);
        own_result(request, json!({"content": content, "isError": true}))
    } else {
        McpMessage::error(request.id(), BLOCKED_CODE, &block.message())
            .with_at(&["error", "data"], &block.error_body())
    }
}

/// An array of all the JSON in `response`: in its blocks of text, its structured content, and an error's data.
fn json_in(response: &McpMessage) -> Value {
    let (result, error) = (&response.json()["result"], &response.json()["error"]);
    let items = |key: &str| result[key].as_array().into_iter().flatten();
    let blocks =
        items("content").chain(items("contents")).chain(items("messages").map(|message| &message["content"]));
    let texts =
        blocks.flat_map(|block| [&block["text"], &block["resource"]["text"]]).filter_map(Value::as_str);
    let structured = result.get("structuredContent").into_iter().chain(error.get("data")).cloned();
    texts.filter_map(|text| serde_json::from_str(text).ok()).chain(structured).collect()
}
