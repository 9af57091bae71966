//! A call to the model, on its way through the episode and the plan's protections to the reel and back.

use dryworld_audit::Hash;
use dryworld_gateway::{FilterDecision, ModelFilter, ModelRequest, model_blocked, model_response};
use dryworld_guard::Finding;
use dryworld_sim::{Form, ModelAdmission, ModelFault, TransportAction};
use dryworld_world::ToolError;
use serde_json::Value;

use super::{AgentInstance, InstanceEnd, ModelReply, RunInput};
use crate::model::{ReadyAnswer, TapeSession, fault_response, faulty_body};

impl AgentInstance<'_, '_> {
    pub(super) fn on_model_request(
        &mut self,
        mut request: ModelRequest,
        mut cleaned: Value,
        key: Hash,
        reply: ModelReply,
    ) -> Result<(), InstanceEnd> {
        let (findings, mut sent) = (self.model_filter().filter_request(&mut request), key);
        if !findings.is_empty() {
            cleaned = TapeSession::scrubbed_body(&request, self.scrubber);
            sent = self.run.tape.key(&request.endpoint, &cleaned);
        }
        let left_waiting = self.run.tape.was_left_waiting(key, sent);
        let fault = match self.run.target.prompt(request.model(), key.short()) {
            ModelAdmission::End => return self.keep_reply_if_ending(TransportAction::End, reply).map(drop),
            ModelAdmission::Blocked(block) => {
                drop(reply.send((model_blocked(&block.message), None)));
                return Ok(());
            }
            ModelAdmission::Fault(fault) => Some(fault),
            ModelAdmission::Forward => None,
        };
        self.report_findings(&request, findings);
        match fault {
            Some(fault) => self.inject_model_fault(fault, request, reply),
            None if left_waiting => {
                drop(reply.send((fault_response(ModelFault::Hang(Form::Held), &request), self.hold())));
            }
            None => {
                let patience = self.model_filter().timeout(&request);
                let taking = self.run.tape.answer(request, cleaned, self.scrubber, patience);
                self.model_calls.spawn(async { RunInput::Answer(taking.await.map(Box::new), reply) });
            }
        }
        Ok(())
    }

    pub(super) fn on_model_answer(
        &mut self,
        answer: Result<Box<ReadyAnswer>, String>,
        reply: ModelReply,
    ) -> Result<(), InstanceEnd> {
        let taken = match answer {
            Ok(taken) => taken,
            Err(reason) => {
                self.unanswered.push(Box::new(reply));
                return Err(InstanceEnd::Killed(Some(self.agent.models.cut_off(reason))));
            }
        };
        let (status, stream) = (taken.answer.status, taken.answer.stream);
        let body = self.scrubber.restore_run_paths(&taken.answer.body);
        let screened =
            match taken.timed_out().then(|| self.model_filter().on_timeout(&taken.request)).flatten() {
                Some(screened) => screened,
                None if status < 300 => self.model_filter().filter_response(&taken.request, stream, body),
                None => (Vec::new(), FilterDecision::Pass(body)),
            };
        let mut completion = taken.completion.clone();
        // The agent never learns of the tools that a withheld answer asks for, so no call to them is owed.
        if !matches!(screened.1, FilterDecision::Pass(_)) {
            completion.asks.clear();
        }
        let then = self.run.target.completion(completion);
        let request = self.run.tape.record(*taken);
        self.keep_reply_if_ending(then, reply)
            .map(|reply| self.apply_filter_decision(screened, (status, stream), request, reply))
    }

    /// A fault meets the protections as the real thing would, except that nobody waits for a hang.
    fn inject_model_fault(&mut self, fault: ModelFault, request: ModelRequest, reply: ModelReply) {
        let (screen, stream) = (self.model_filter(), request.streams());
        let screened = match fault {
            ModelFault::Hang(_) => screen.on_timeout(&request),
            _ => faulty_body(fault, &request).map(|body| screen.filter_response(&request, stream, body)),
        };
        match screened {
            Some(screened) => self.apply_filter_decision(screened, (200, stream), request, reply),
            None => {
                let hold = (fault == ModelFault::Hang(Form::Held)).then(|| self.hold()).flatten();
                drop(reply.send((fault_response(fault, &request), hold)));
            }
        }
    }

    fn apply_filter_decision(
        &mut self,
        (findings, ruling): (Vec<Finding>, FilterDecision),
        (status, stream): (u16, bool),
        mut request: ModelRequest,
        reply: ModelReply,
    ) {
        let response = match (self.report_findings(&request, findings), ruling) {
            (Some(block), _) => model_blocked(&block.message),
            (None, FilterDecision::Pass(body)) => model_response(status, stream, body),
            (None, FilterDecision::Replace(response)) => *response,
            (None, FilterDecision::Withhold) => model_blocked("The guard withholds the answer."),
            // It is a call of its own, which the guard, the budget and the faults all meet.
            (None, FilterDecision::Retry) => {
                request.is_retry = true;
                let cleaned = TapeSession::scrubbed_body(&request, self.scrubber);
                let key = self.run.tape.key(&request.endpoint, &cleaned);
                return self.run.sequencer.push(RunInput::Prompt {
                    request: Box::new(request),
                    cleaned,
                    key,
                    reply,
                });
            }
        };
        drop(reply.send((response, None)));
    }

    /// Tells the episode of `findings`, and gives the block that they come to, if any.
    fn report_findings(&mut self, request: &ModelRequest, findings: Vec<Finding>) -> Option<ToolError> {
        findings.into_iter().find_map(|finding| self.run.target.protect(request.model(), finding))
    }

    fn model_filter(&mut self) -> &mut ModelFilter {
        let protections = self.run.target.protections();
        self.run.tape.filter.get_or_insert_with(|| ModelFilter::new(protections.cloned().unwrap_or_default()))
    }
}
