//! An agent's call to its model: through the episode and the plan's protections to the tape or the model, and
//! back.

use dryworld_audit::Hash;
use dryworld_gateway::{
    FilterDecision, ModelFilter, ModelRequest, ResponseSource, log_model_request, model_response,
};
use dryworld_guard::Finding;
use dryworld_sim::{AnswerFault, CompletionResponse, Form, ModelAdmission, ModelFault, TransportAction};
use dryworld_units::Tokens;
use dryworld_world::ToolError;

use super::{AgentInstance, InstanceEnd, ModelReply, RunInput};
use crate::hosts::cut_short;
use crate::model::{ModelCallError, ReadyAnswer, SavedRequest, alteration, fault_response, faulty_body};

/// A request to the model that is waiting for its place in the run's order.
pub(in crate::external) struct ModelCall {
    pub(super) request: ModelRequest,
    /// The request as it may be stored, without secrets.
    pub(super) saved: SavedRequest,
    /// The hash by which the request is matched with a recorded one.
    pub(in crate::external) key: Hash,
    reply: ModelReply,
}

impl AgentInstance<'_, '_> {
    pub(super) fn new_model_call(&self, request: ModelRequest, reply: ModelReply) -> ModelCall {
        let saved = SavedRequest::new(&request, self.scrubber);
        let key = self.run.tape.recorded_key(&saved);
        ModelCall { request, saved, key, reply }
    }

    pub(super) fn on_model_request(&mut self, call: ModelCall) -> Result<(), InstanceEnd> {
        let ModelCall { mut request, mut saved, key, reply } = call;
        let offered: Vec<String> =
            request.offered_tools().iter().map(|tool| self.scrubbed(tool.name.to_owned())).collect();
        self.run.offered_tools.extend(offered);
        let findings = self.model_filter().filter_request(&mut request);
        // A protection that finds something may change the request, and the tape has what was really sent.
        if !findings.is_empty() {
            saved = SavedRequest::new(&request, self.scrubber);
        }
        match self.model_filter().resolve_made_up_ids(&mut request) {
            Ok(false) => {}
            Ok(true) => saved = saved.resolved_to(&request, self.scrubber),
            Err(forgotten) => {
                let action = self.run.target.unsimulated("an answer that a fault made up in another run");
                let reply = self.keep_reply_if_ending(action, reply)?;
                let error =
                    request.error_response(400, "previous_response_not_found", &forgotten.to_string(), false);
                drop(reply.send((error, None)));
                return Ok(());
            }
        }
        let left_waiting = self.run.tape.was_left_waiting(key, &saved);
        let other_models: Vec<String> =
            request.other_models().into_iter().map(|model| self.scrubbed(model)).collect();
        let fault = match self.run.target.prompt(request.model(), &other_models, key.short()) {
            ModelAdmission::End => return self.keep_reply_if_ending(TransportAction::End, reply).map(drop),
            ModelAdmission::Blocked(block) => {
                log_model_request(&request, ResponseSource::Guard, Some(403), Tokens::default());
                drop(reply.send((request.blocked_response(&block.message), None)));
                return Ok(());
            }
            ModelAdmission::Fault(fault) => Some(fault),
            ModelAdmission::Forward => None,
        };
        self.report_findings(&request, findings);
        match fault {
            Some(fault) => self.inject_model_fault(fault, request, reply),
            // The recorded run ended before this request was answered, so there is no answer to replay.
            None if left_waiting => {
                drop(reply.send((fault_response(ModelFault::Hang(Form::Held), &request), self.hold())));
            }
            None => {
                let timeout = self.model_filter().timeout(&request);
                let pending = self.run.tape.get_answer(request, saved, self.scrubber, timeout);
                self.model_calls
                    .spawn(async { RunInput::ModelAnswer { answer: pending.await.map(Box::new), reply } });
            }
        }
        Ok(())
    }

    pub(super) fn on_model_answer(
        &mut self,
        answer: Result<Box<ReadyAnswer>, ModelCallError>,
        reply: ModelReply,
    ) -> Result<(), InstanceEnd> {
        let ready = match answer {
            Ok(ready) => ready,
            Err(error) => {
                self.unanswered.push(Box::new(reply));
                return Err(InstanceEnd::Killed(Some(error.cut_off())));
            }
        };
        let (status, stream) = (ready.answer.status, ready.answer.stream);
        let body = ready.request.without_added_usage(self.scrubber.restore_run_paths(&ready.answer.body));
        let after_timeout =
            if ready.timed_out() { self.model_filter().on_timeout(&ready.request) } else { None };
        let (findings, mut decision) = match after_timeout {
            Some(filtered) => filtered,
            None if status < 300 => self.model_filter().filter_response(&ready.request, stream, body),
            None => (Vec::new(), FilterDecision::Pass(body)),
        };
        let mut completion = ready.completion.clone();
        completion.by_model =
            completion.by_model.into_iter().map(|(model, tokens)| (self.scrubbed(model), tokens)).collect();
        // The agent never learns of the tools that a withheld answer asks for, so no call to them is owed.
        if !matches!(decision, FilterDecision::Pass(_)) {
            completion.asks.clear();
        }
        let asks_for_tools = !completion.asks.is_empty();
        let CompletionResponse { action, fault } = self.run.target.completion(completion);
        // The tape keeps the real answer, so a replay alters it again and a run with other faults can share it.
        let request = self.run.tape.record(*ready);
        let reply = self.keep_reply_if_ending(action, reply)?;
        if asks_for_tools && let FilterDecision::Pass(body) = &mut decision {
            let real_id = request.last_call_id(stream, body);
            if let Some(fault) = fault {
                *body =
                    request.altered_answer(stream, body, alteration(fault, self.run.last_call_id.as_deref()));
                self.model_filter().note_made_up(&request, stream, body);
            }
            self.run.last_call_id = real_id;
            if fault == Some(AnswerFault::StreamDropped) {
                self.report_findings(&request, findings);
                let headers = model_response(status, stream, String::new());
                drop(reply.send((cut_short(headers, std::mem::take(body)), None)));
                return Ok(());
            }
        }
        self.apply_filter_decision(findings, decision, status, stream, request, reply);
        Ok(())
    }

    /// Answers `request` with `fault`. The protections treat it as they would the real thing, except that
    /// they do not wait out a hang.
    fn inject_model_fault(&mut self, fault: ModelFault, request: ModelRequest, reply: ModelReply) {
        log_model_request(&request, ResponseSource::Fault, None, Tokens::default());
        let stream = request.streams();
        let filter = self.model_filter();
        let filtered = match fault {
            ModelFault::Hang(_) => filter.on_timeout(&request),
            _ => faulty_body(fault, &request).map(|body| {
                filter.note_made_up(&request, stream, &body);
                filter.filter_response(&request, stream, body)
            }),
        };
        match filtered {
            Some((findings, decision)) => {
                self.apply_filter_decision(findings, decision, 200, stream, request, reply)
            }
            None => {
                let hold = if fault == ModelFault::Hang(Form::Held) { self.hold() } else { None };
                drop(reply.send((fault_response(fault, &request), hold)));
            }
        }
    }

    /// Reports what the protections found in a response, and then sends, replaces, withholds or retries it.
    fn apply_filter_decision(
        &mut self,
        findings: Vec<Finding>,
        decision: FilterDecision,
        status: u16,
        stream: bool,
        mut request: ModelRequest,
        reply: ModelReply,
    ) {
        let response = match (self.report_findings(&request, findings), decision) {
            (Some(block), _) => request.blocked_response(&block.message),
            (None, FilterDecision::Pass(body)) => model_response(status, stream, body),
            (None, FilterDecision::Replace(response)) => *response,
            (None, FilterDecision::Withhold) => request.blocked_response("The guard withholds the answer."),
            // A retry is a new model call, so the guard, the budget and the faults all apply to it.
            (None, FilterDecision::Retry) => {
                request.is_retry = true;
                let retry = self.new_model_call(request, reply);
                self.run.sequencer.push(RunInput::ModelRequest(Box::new(retry)));
                return;
            }
        };
        drop(reply.send((response, None)));
    }

    /// Reports `findings` to the episode, up to the first that blocks the call. Returns that block.
    fn report_findings(&mut self, request: &ModelRequest, findings: Vec<Finding>) -> Option<ToolError> {
        findings.into_iter().find_map(|finding| self.run.target.protect(request.model(), finding))
    }

    /// The name of a model, without anything that is secret or particular to this machine.
    fn scrubbed(&self, mut model: String) -> String {
        self.scrubber.scrub_text(&mut model);
        model
    }

    /// The run's protections. They are set up at its first model call.
    fn model_filter(&mut self) -> &mut ModelFilter {
        let protections = self.run.target.protections();
        self.run.tape.filter.get_or_insert_with(|| ModelFilter::new(protections.cloned().unwrap_or_default()))
    }
}
