//! A call to the model, on its way through the episode and the plan's protections to the reel and back.

use dryworld_audit::Hash;
use dryworld_gateway::{ModelRequest, Ruling, Screen, model_blocked, model_response};
use dryworld_guard::Finding;
use dryworld_sim::{Admission, Form, ModelFault, Then};
use dryworld_world::ToolError;
use serde_json::Value;

use super::{Ending, Input, Life, ModelReply};
use crate::model::{Reel, Taken, spoilt_answer, struck};

impl Life<'_, '_> {
    pub(super) fn prompt(
        &mut self,
        mut request: ModelRequest,
        mut cleaned: Value,
        key: Hash,
        reply: ModelReply,
    ) -> Result<(), Ending> {
        let (findings, mut sent) = (self.screen().request(&mut request), key);
        if !findings.is_empty() {
            cleaned = Reel::cleaned(&request, self.scrubber);
            sent = self.run.reel.key(&request.endpoint, &cleaned);
        }
        let left_waiting = self.run.reel.was_left_waiting(key, sent);
        let fault = match self.run.counterpart.prompt(request.model(), key.short()) {
            Admission::End => return self.unless_over(Then::End, reply).map(drop),
            Admission::Blocked(block) => {
                drop(reply.send((model_blocked(&block.message), None)));
                return Ok(());
            }
            Admission::Fault(fault) => Some(fault),
            Admission::Forward => None,
        };
        self.report(&request, findings);
        match fault {
            Some(fault) => self.strike(fault, request, reply),
            None if left_waiting => {
                drop(reply.send((struck(ModelFault::Hang(Form::Held), &request), self.hold())));
            }
            None => {
                let patience = self.screen().patience(&request);
                let taking = self.run.reel.take(request, cleaned, self.scrubber, patience);
                self.thinking.spawn(async { Input::Answer(taking.await.map(Box::new), reply) });
            }
        }
        Ok(())
    }

    pub(super) fn give_answer(
        &mut self,
        answer: Result<Box<Taken>, String>,
        reply: ModelReply,
    ) -> Result<(), Ending> {
        let taken = match answer {
            Ok(taken) => taken,
            Err(reason) => {
                self.unanswered.push(Box::new(reply));
                return Err(Ending::Killed(Some(self.outside.models.cut_off(reason))));
            }
        };
        let (status, stream) = (taken.answer.status, taken.answer.stream);
        let body = self.scrubber.filled_in(&taken.answer.body);
        let screened = match taken.timed_out().then(|| self.screen().hang(&taken.request)).flatten() {
            Some(screened) => screened,
            None if status < 300 => self.screen().answer(&taken.request, stream, body),
            None => (Vec::new(), Ruling::Pass(body)),
        };
        let mut completion = taken.completion.clone();
        // The agent never learns of the tools that a withheld answer asks for, so no call to them is owed.
        if !matches!(screened.1, Ruling::Pass(_)) {
            completion.asks.clear();
        }
        let then = self.run.counterpart.completion(completion);
        let request = self.run.reel.record(*taken);
        self.unless_over(then, reply).map(|reply| self.carry_out(screened, (status, stream), request, reply))
    }

    /// A fault meets the protections as the real thing would, except that nobody waits for a hang.
    fn strike(&mut self, fault: ModelFault, request: ModelRequest, reply: ModelReply) {
        let (screen, stream) = (self.screen(), request.streams());
        let screened = match fault {
            ModelFault::Hang(_) => screen.hang(&request),
            _ => spoilt_answer(fault, &request).map(|body| screen.answer(&request, stream, body)),
        };
        match screened {
            Some(screened) => self.carry_out(screened, (200, stream), request, reply),
            None => {
                let hold = (fault == ModelFault::Hang(Form::Held)).then(|| self.hold()).flatten();
                drop(reply.send((struck(fault, &request), hold)));
            }
        }
    }

    fn carry_out(
        &mut self,
        (findings, ruling): (Vec<Finding>, Ruling),
        (status, stream): (u16, bool),
        mut request: ModelRequest,
        reply: ModelReply,
    ) {
        let response = match (self.report(&request, findings), ruling) {
            (Some(block), _) => model_blocked(&block.message),
            (None, Ruling::Pass(body)) => model_response(status, stream, body),
            (None, Ruling::Replace(response)) => *response,
            (None, Ruling::Withhold) => model_blocked("The guard withholds the answer."),
            // It is a call of its own, which the guard, the budget and the faults all meet.
            (None, Ruling::Retry) => {
                request.is_retry = true;
                let cleaned = Reel::cleaned(&request, self.scrubber);
                let key = self.run.reel.key(&request.endpoint, &cleaned);
                return self.run.turnstile.push(Input::Prompt {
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
    fn report(&mut self, request: &ModelRequest, findings: Vec<Finding>) -> Option<ToolError> {
        findings.into_iter().find_map(|finding| self.run.counterpart.protect(request.model(), finding))
    }

    fn screen(&mut self) -> &mut Screen {
        let protections = self.run.counterpart.protections();
        self.run.reel.screen.get_or_insert_with(|| Screen::new(protections.cloned().unwrap_or_default()))
    }
}
