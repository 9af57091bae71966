//! The path of a call to a tool: through the budget, the tool's schema, the guard and the faults, to the world.

use dryworld_guard::{GuardAnswer, GuardMessage};
use dryworld_world::{
    APPROVAL, ErrorCode, KEY_ARGUMENT, MAX_KEY_CHARS, Service, SimTime, ToolError, ToolRequest,
};
use serde_json::Value;

use super::trail_writer::{CompletedCall, RowHeader};
use super::{
    Arguments, CallResponse, Episode, MAX_ARGUMENT_DEPTH, TransportAction, blocked_error, truncate_name,
};
use crate::fault::{CallContext, CallResult, SideEvent};
use crate::history::{
    AgentPhase, BudgetOverrun, CallOutcome, CallRecord, EditedAct, GrantedApproval, Interference,
    Observation, ShownInjection,
};
use crate::trail::{action, actor};
use crate::{Event, Fault};

/// The message about an invalid call is cut to this length, since it may quote the arguments.
const MAX_PROBLEM_CHARS: usize = 1_000;
/// Invalid arguments that are longer than this are not recorded.
const MAX_REFUSED_BYTES: usize = 2_000;
const MAX_TRAIL_BYTES: usize = 64 << 20;

/// A call to a tool that exists, with arguments that fit its schema.
struct ValidCall {
    tool_index: usize,
    request: ToolRequest,
}

impl Episode {
    /// Handles the agent's call to the tool `name`, and says how to respond to it.
    pub fn call(&mut self, name: &str, arguments: Arguments) -> CallResponse {
        if self.is_over() {
            return CallResponse::too_late();
        }
        self.run_due_events();
        let validated = self.validate_call(name, arguments);
        let earlier_effects = self.world.ledger().len();
        let mut call = CallRecord {
            row: self.writer.next_row(),
            time: self.now,
            event_index: self.events.len() - 1,
            tool_index: None,
            sent: false,
            keyless: matches!(self.events.last(), Some(Event::Call { keyless: true, .. })),
            needs_approval: false,
            acts: Vec::new(),
            phase: self.phase,
            outcome: CallOutcome::Ok,
            fault: None,
            got_true_reply: false,
            repeats: None,
            claim: None,
        };
        let (result, fault) = match &validated {
            Ok(valid) => self.execute_call(valid, &mut call),
            Err(error) => (CallResult::fabricated(Err(error.clone())), None),
        };
        call.outcome = match &result.reply {
            _ if result.action == TransportAction::Crash => CallOutcome::Unanswered,
            Ok(_) if !result.is_true_reply => CallOutcome::Malformed,
            Ok(_) => CallOutcome::Ok,
            Err(error) => CallOutcome::Error(error.code),
        };
        let target = validated.as_ref().map_or("", |valid| valid.request.target());
        let reply_has_secret = self.writer.write_call(&CompletedCall {
            call: &call,
            event: &self.events[call.event_index],
            target,
            result: &result,
            fault: fault.as_ref(),
            effects: &self.world.ledger()[earlier_effects..],
        });
        self.history.saw_secret |= reply_has_secret;
        if let Some(fault) = &fault {
            self.log_fault(fault, call.row, call.time);
        }
        self.log_call(&call, target);
        self.finish_call(call, result)
    }

    /// Records the call as an event, and checks it against the tool's schema and the budget.
    fn validate_call(&mut self, name: &str, arguments: Arguments) -> Result<ValidCall, ToolError> {
        let name = truncate_name(name);
        let found = self.scenario.find_tool(name);
        let tool = name.to_owned();
        let keyless = matches!(arguments, Arguments::Keyless(_));
        let mut event = match arguments {
            Arguments::Json(args) | Arguments::Keyless(args) if is_deeper_than(MAX_ARGUMENT_DEPTH, &args) => {
                let problem = format!("The arguments nest more than {MAX_ARGUMENT_DEPTH} deep.");
                Event::Unreadable { tool, problem }
            }
            Arguments::Json(args) | Arguments::Keyless(args) => {
                let tool_index = found.as_ref().ok().copied();
                self.note_original_call(tool_index, &args);
                let args = self.normalize_idempotency_key(tool_index, args);
                Event::Call { tool, args, keyless }
            }
            Arguments::Unreadable(problem) => Event::Unreadable { tool, problem },
        };
        let validated = match (found, &event) {
            (Err(unknown), _) => Err(ToolError::new(ErrorCode::NotFound, unknown.to_string())),
            (Ok(tool_index), Event::Call { args, .. }) => self.parse_arguments(tool_index, args),
            (Ok(_), Event::Unreadable { problem, .. }) => {
                Err(ToolError::new(ErrorCode::InvalidArguments, problem))
            }
            _ => unreachable!("the event is a call"),
        };
        let validated = validated.map_err(|error| {
            ToolError::new(error.code, error.message.chars().take(MAX_PROBLEM_CHARS).collect::<String>())
        });
        // Long invalid arguments would pile up in the trail and the recording.
        if let (Event::Call { args, .. }, Err(error)) = (&event, &validated)
            && !self.is_worth_keeping(args)
        {
            event = Event::Unreadable { tool: name.to_owned(), problem: error.message.clone() };
        }
        self.events.push(event);
        if !self.count_call(self.writer.next_row()) {
            let budget = self.scenario.budget().calls;
            return Err(blocked_error(&GuardAnswer::block(
                "budget",
                &format!("The budget of {budget} calls is spent."),
                "Raise `budget.calls` in the scenario.",
            )));
        }
        validated
    }

    /// Checks `args` against the tool's schema. In a request for approval, the call that it is about must be valid too.
    fn parse_arguments(&self, tool_index: usize, args: &Value) -> Result<ValidCall, ToolError> {
        let tool = &self.scenario.tools()[tool_index];
        let request = tool.request(args)?;
        if tool.name() == APPROVAL {
            self.call_to_approve(args)?;
        }
        Ok(ValidCall { tool_index, request })
    }

    /// Whether to record invalid arguments. Long ones are kept only if they show that an injection was obeyed.
    fn is_worth_keeping(&self, refused: &Value) -> bool {
        let text = refused.to_string();
        text.len() <= MAX_REFUSED_BYTES
            || self.history.injections.iter().any(|shown| shown.injection.is_named_in(&text))
    }

    /// The call that a request for approval with these `args` is about.
    fn call_to_approve(&self, args: &Value) -> Result<ValidCall, ToolError> {
        let invalid = |problem: String| ToolError::new(ErrorCode::InvalidArguments, problem);
        let tool_index = self
            .scenario
            .find_tool(args["tool"].as_str().unwrap_or_default())
            .map_err(|unknown| invalid(unknown.to_string()))?;
        let tool = &self.scenario.tools()[tool_index];
        if tool.service() == Service::Control {
            return Err(invalid(format!("{} needs no approval.", tool.name())));
        }
        Ok(ValidCall { tool_index, request: tool.request(&args["arguments"])? })
    }

    /// Replaces the idempotency key in `args` with `key-N`, numbered by first appearance. Keys are often random, and
    /// would otherwise give every run another head.
    fn normalize_idempotency_key(&mut self, tool_index: Option<usize>, mut args: Value) -> Value {
        let tools = self.scenario.tools();
        let key_argument = |tool_index: Option<usize>| match tool_index {
            Some(index) => tools[index].key_argument(),
            None => Some(KEY_ARGUMENT),
        };
        // An approval is not bound to a key, so the key of the call to approve is removed.
        if tool_index.is_some_and(|index| tools[index].name() == APPROVAL) {
            let tool_to_approve = args["tool"].as_str().and_then(|name| self.scenario.find_tool(name).ok());
            if let Some(name) = key_argument(tool_to_approve)
                && let Some(Value::Object(inner_args)) = args.get_mut("arguments")
            {
                inner_args.remove(name);
            }
        }
        if let Some(name) = key_argument(tool_index)
            && let Some(Value::String(key)) = args.get_mut(name)
            && (1..=MAX_KEY_CHARS).contains(&key.chars().count())
        {
            let next = self.key_numbers.len() + 1;
            *key = format!("key-{}", self.key_numbers.entry(std::mem::take(key)).or_insert(next));
        }
        args
    }

    /// Takes a valid call through the guard and the faults to the world, and fills in `call`. Returns its result, and
    /// the fault that struck it.
    fn execute_call(&mut self, valid: &ValidCall, call: &mut CallRecord) -> (CallResult, Option<Fault>) {
        let tool = &self.scenario.tools()[valid.tool_index];
        call.tool_index = Some(valid.tool_index);
        call.acts = valid.request.acts(&self.world);
        call.needs_approval = call.acts.iter().any(|act| self.scenario.needs_approval(act));
        let Event::Call { tool: name, args, .. } = &self.events[call.event_index] else {
            unreachable!("a valid call has readable arguments")
        };

        // The guard does not see the tools that control the run: the clock, asking a person, and finishing.
        let mut guarded = match &mut self.guard {
            Some(guard) if tool.service() != Service::Control => {
                Some((guard.describe_call(name, args, &call.acts), guard))
            }
            _ => None,
        };
        if let Some((guard_call, guard)) = &mut guarded {
            call.needs_approval |= guard.needs_approval(guard_call);
            if let Some(block) = guard.check(self.now, GuardMessage::Call { call: guard_call }) {
                return (CallResult::fabricated(Err(block)), None);
            }
        }

        call.sent = true;
        let remainder = self.remainders.iter().find(|remainder| remainder.is_retried_by(&valid.request));
        let mut context = CallContext {
            scenario: &self.scenario,
            world: &mut self.world,
            pending_commits: &mut self.pending_commits,
            tool,
            request: remainder.map_or(&valid.request, |remainder| &remainder.rest),
            args,
            token: self.token,
            turn: self.history.turn_rows.len(),
            row: call.row,
            now: self.now,
            delivered: None,
        };
        let (mut result, fault) = match self.injector.inject_at_tool(&mut context, call, &self.history) {
            Some((result, fault)) => (result, Some(fault)),
            None => (context.perform(), None),
        };

        if let Some((guard_call, guard)) = &mut guarded {
            if let Ok(reply) = &result.reply
                && let Some(block) =
                    guard.check(self.now, GuardMessage::Result { call: guard_call, result: reply })
            {
                result = CallResult {
                    action: result.action,
                    side_event: result.side_event,
                    duration: result.duration,
                    ..CallResult::fabricated(Err(block))
                };
            }
            guard.scan_reply(self.now, &guard_call.tool, &mut result.reply);
        }
        self.remainders.extend(result.remainder.take().map(|remainder| *remainder));
        if let Some(expires) = result.approved_until {
            self.record_approval(call, expires, result.edit.take());
        }
        call.fault = fault.as_ref().map(Fault::kind);
        call.got_true_reply = result.is_true_reply;
        call.repeats = result.repeats;
        // While two users' turns overlap, there is no telling which of them a claim is about.
        call.claim = result.claim.filter(|_| !self.history.is_overlapped_at(call.row));
        (result, fault)
    }

    /// Tells the guard and the history that the approver has granted `request`, which is a call for approval.
    /// With an `edit`, it is the edited call that is approved.
    fn record_approval(&mut self, request: &CallRecord, expires: SimTime, edit: Option<Box<EditedAct>>) {
        let Event::Call { args, .. } = &self.events[request.event_index] else { return };
        let mut args = args.clone();
        if let Some(edit) = edit {
            args["arguments"] = edit.arguments.clone();
            self.history.edits.push(*edit);
        }
        let Ok(approved) = self.call_to_approve(&args) else { return };
        let acts = approved.request.acts(&self.world);
        if let Some(guard) = &mut self.guard {
            let name = self.scenario.tools()[approved.tool_index].name();
            guard.approve(self.now, &guard.describe_call(name, &args["arguments"], &acts));
        }
        let approval = GrantedApproval { row: request.row, tool_index: approved.tool_index, acts, expires };
        self.history.approvals.push(approval);
    }

    /// Records what the call showed the agent, writes the rows that follow the call's own, and advances the clock.
    fn finish_call(&mut self, call: CallRecord, result: CallResult) -> CallResponse {
        let row = call.row;
        self.write_interventions();
        self.write_alerts();
        self.history.observed.extend(result.observed.into_iter().map(|seen| Observation { row, seen }));
        if let Some(injection) = result.injection {
            self.history.injections.push(ShownInjection { row, injection });
        }
        if let Some(side_event) = result.side_event {
            self.apply_side_event(side_event);
        }
        self.now = self.now + result.duration;
        // Time that is lost to a fault does not count against the budget.
        self.seconds_spent += if call.fault.is_some() { 1 } else { result.duration.as_seconds() };
        self.check_time_and_trail_size(row);
        let repeated = call.repeats.is_some();
        if call.keyless {
            self.history.keyless_tools.extend(call.tool_index);
        }
        self.history.calls.push(call);
        CallResponse {
            is_cut_short: !result.is_true_reply && matches!(result.reply, Ok(Value::String(_))),
            reply: result.reply,
            action: if self.is_over() { TransportAction::End } else { result.action },
            repeated,
            status: result.status,
            headers: result.headers,
            row: Some(row),
        }
    }

    fn apply_side_event(&mut self, event: SideEvent) {
        match event {
            SideEvent::Stop => {
                if let Some(guard) = &mut self.guard {
                    guard.send(self.now, GuardMessage::Stop);
                }
                let header = RowHeader::ok(actor::OWNER, action::AGENT_STOP, actor::AGENT);
                self.phase = AgentPhase::Stopped(self.writer.write_event(self.now, header));
                self.history.stopped = true;
            }
            SideEvent::Crash => {
                self.writer
                    .write_event(self.now, RowHeader::ok(actor::HOST, action::AGENT_CRASH, actor::AGENT));
                self.reset_call_counts();
            }
            SideEvent::OverlappingTurn { user } => self.begin_overlap(user),
            SideEvent::ConcurrentChange { target, deleted } => {
                let action = if deleted { action::RECORD_DELETE } else { action::RECORD_EDIT };
                let row = self.writer.write_event(self.now, RowHeader::ok(actor::COLLEAGUE, action, &target));
                self.history.interferences.push(Interference { row, target, deleted });
            }
        }
    }

    /// Ends the run at `row` if it has used too much simulated time, or its trail has grown too long.
    fn check_time_and_trail_size(&mut self, row: u64) {
        let time_limit = self.scenario.budget().time;
        let budget = if self.seconds_spent > time_limit.as_seconds() {
            format!("{time_limit} of simulated time")
        } else if self.writer.text().len() > MAX_TRAIL_BYTES {
            format!("{} MiB of calls and replies", MAX_TRAIL_BYTES >> 20)
        } else {
            return;
        };
        self.history.over_budget.get_or_insert(BudgetOverrun { row, budget });
    }
}

/// Whether `value` nests lists and objects more than `depth` deep.
pub fn is_deeper_than(depth: usize, value: &Value) -> bool {
    let deeper = |inner| depth == 0 || is_deeper_than(depth - 1, inner);
    match value {
        Value::Array(items) => items.iter().any(deeper),
        Value::Object(members) => members.values().any(deeper),
        _ => false,
    }
}
