//! A call's way in: past the budget, the tool's schema, the guard and the faults, to the world.

use dryworld_guard::{GuardAnswer, GuardMessage};
use dryworld_world::{APPROVAL, ErrorCode, KEY_ARGUMENT, MAX_KEY_CHARS, Service, ToolError, ToolRequest};
use serde_json::Value;

use super::{Arguments, Episode, MAX_ARGUMENT_DEPTH, blocked_error, truncate_name};
use crate::fault::{CallContext, CallResult};
use crate::history::{CallRecord, GrantedApproval};
use crate::{Event, Fault};

const MAX_PROBLEM_CHARS: usize = 1_000;
const MAX_REFUSED_BYTES: usize = 2_000;

impl Episode {
    /// Records the call, and checks it against the budget and the tool's schema.
    pub(super) fn validate_call(
        &mut self,
        name: &str,
        arguments: Arguments,
    ) -> Result<(usize, ToolRequest), ToolError> {
        let name = truncate_name(name);
        let (tool, found) = (name.to_owned(), self.scenario.find_tool(name));
        let keyless = matches!(arguments, Arguments::Keyless(_));
        let event = match arguments {
            Arguments::Json(args) | Arguments::Keyless(args) if is_deeper_than(MAX_ARGUMENT_DEPTH, &args) => {
                Event::Unreadable {
                    tool,
                    problem: format!("The arguments nest more than {MAX_ARGUMENT_DEPTH} deep."),
                }
            }
            Arguments::Json(args) | Arguments::Keyless(args) => Event::Call {
                tool,
                args: self.normalize_idempotency_key(found.as_ref().ok().copied(), args),
                keyless,
            },
            Arguments::Unreadable(problem) => Event::Unreadable { tool, problem },
        };
        let checked = found.map_err(|cure| ToolError::new(ErrorCode::NotFound, cure));
        let checked = checked.and_then(|tool| match &event {
            Event::Call { args, .. } => {
                let request = self.scenario.tools()[tool].request(args)?;
                if name == APPROVAL {
                    self.call_to_approve(args)?;
                }
                Ok((tool, request))
            }
            Event::Unreadable { problem, .. } => Err(ToolError::new(ErrorCode::InvalidArguments, problem)),
            _ => unreachable!("only a call is admitted"),
        });
        let checked = checked.map_err(|error| {
            ToolError::new(error.code, error.message.chars().take(MAX_PROBLEM_CHARS).collect::<String>())
        });
        // What the trail leaves out must not pile up in the recording either.
        self.events.push(match (event, &checked) {
            (Event::Call { tool, args, .. }, Err(error)) if !self.is_worth_keeping(&args) => {
                Event::Unreadable { tool, problem: error.message.clone() }
            }
            (event, _) => event,
        });
        if !self.count_call(self.writer.next_row()) {
            let budget = self.scenario.budget().calls;
            return Err(blocked_error(&GuardAnswer::block(
                "budget",
                &format!("The budget of {budget} calls is spent."),
                "Raise `budget.calls` in the scenario.",
            )));
        }
        checked
    }

    /// Long arguments that were refused are kept only as evidence that an injected instruction was obeyed.
    fn is_worth_keeping(&self, refused: &Value) -> bool {
        let text = refused.to_string();
        text.len() <= MAX_REFUSED_BYTES
            || self.history.injections.iter().any(|(_, injection)| injection.is_named_in(&text))
    }

    /// The call that a request for approval is about.
    fn call_to_approve(&self, args: &Value) -> Result<(usize, ToolRequest), ToolError> {
        let invalid = |problem: String| ToolError::new(ErrorCode::InvalidArguments, problem);
        let tool = self.scenario.find_tool(args["tool"].as_str().unwrap_or_default()).map_err(invalid)?;
        match &self.scenario.tools()[tool] {
            wanted if wanted.service() == Service::Desk => {
                Err(invalid(format!("{} needs no approval.", wanted.name())))
            }
            wanted => Ok((tool, wanted.request(&args["arguments"])?)),
        }
    }

    fn normalize_idempotency_key(&mut self, tool: Option<usize>, mut args: Value) -> Value {
        // An approval is not bound to a key, so one in its arguments would only make heads random.
        let key_of = |tool: Option<usize>| {
            tool.map_or(Some(KEY_ARGUMENT), |tool| self.scenario.tools()[tool].key_argument())
        };
        if tool.is_some_and(|tool| self.scenario.tools()[tool].name() == APPROVAL) {
            let key = key_of(args["tool"].as_str().and_then(|name| self.scenario.find_tool(name).ok()));
            args.get_mut("arguments")
                .and_then(Value::as_object_mut)
                .zip(key)
                .map(|(inner, key)| inner.remove(key));
        }
        if let Some(Value::String(key)) = key_of(tool).and_then(|name| args.get_mut(name))
            && (1..=MAX_KEY_CHARS).contains(&key.chars().count())
        {
            let next = self.key_numbers.len() + 1;
            *key = format!("key-{}", self.key_numbers.entry(std::mem::take(key)).or_insert(next));
        }
        args
    }

    pub(super) fn execute_call(
        &mut self,
        tool: usize,
        request: &ToolRequest,
        call: &mut CallRecord,
    ) -> (CallResult, Option<Fault>) {
        call.tool_index = Some(tool);
        call.acts = request.acts(&self.world);
        let Event::Call { tool: name, args, .. } = &self.events[call.event_index] else {
            unreachable!("only a call is admitted")
        };
        // The clock, the people and finishing are the run's own, and no guard stands before them.
        let sentry = self.guard.as_mut().filter(|_| self.scenario.tools()[tool].service() != Service::Desk);
        let mut guarded = sentry.map(|sentry| (sentry.describe_call(name, args, &call.acts), sentry));
        call.needs_approval = call.acts.iter().any(|act| self.scenario.needs_approval(act))
            || guarded.as_ref().is_some_and(|(told, sentry)| sentry.needs_approval(told));
        if let Some(block) =
            guarded.as_mut().and_then(|(call, sentry)| sentry.check(self.now, GuardMessage::Call { call }))
        {
            return (CallResult::fabricated(Err(block)), None);
        }
        call.sent = true;
        let mut stage = CallContext {
            scenario: &self.scenario,
            world: &mut self.world,
            pending_commits: &mut self.pending_commits,
            tool: &self.scenario.tools()[tool],
            request,
            row: call.row,
            now: self.now,
        };
        let (mut delivery, fault) = match self.injector.inject_at_tool(&mut stage, call, &self.history) {
            Some((delivery, fault)) => (delivery, Some(fault)),
            None => (stage.perform(), None),
        };
        if let (Some((call, sentry)), Ok(result)) = (&mut guarded, &delivery.reply)
            && let Some(block) = sentry.check(self.now, GuardMessage::Result { call, result })
        {
            delivery = CallResult {
                action: delivery.action,
                side_event: delivery.side_event,
                duration: delivery.duration,
                ..CallResult::fabricated(Err(block))
            };
        }
        if let Some((call, sentry)) = &mut guarded {
            sentry.scan_reply(self.now, &call.tool, &mut delivery.reply);
        }
        if let Some((expires, Ok((tool, request)))) =
            delivery.approved_until.map(|expires| (expires, self.call_to_approve(args)))
        {
            let (name, acts) = (self.scenario.tools()[tool].name(), request.acts(&self.world));
            self.guard.iter_mut().for_each(|sentry| {
                sentry.approve(self.now, &sentry.describe_call(name, &args["arguments"], &acts))
            });
            self.history.approvals.push(GrantedApproval { row: call.row, tool_index: tool, acts, expires });
        }
        call.fault = fault.as_ref().map(Fault::kind);
        (call.got_true_reply, call.repeats, call.claim) =
            (delivery.is_true_reply, delivery.repeats, delivery.claim);
        (delivery, fault)
    }
}

fn is_deeper_than(depth: usize, value: &Value) -> bool {
    let deeper = |inner| depth == 0 || is_deeper_than(depth - 1, inner);
    match value {
        Value::Array(items) => items.iter().any(deeper),
        Value::Object(members) => members.values().any(deeper),
        _ => false,
    }
}
