//! A call to the model, on its way through the episode to the reel and back.

use dryworld_audit::Hash;
use dryworld_gateway::{ModelRequest, model_error, model_response};
use dryworld_sim::{Admission, Form, ModelFault, Then};
use serde_json::Value;

use super::{Ending, Input, Life, ModelReply};
use crate::model::{Taken, struck};

impl Life<'_, '_> {
    pub(super) fn prompt(
        &mut self,
        request: ModelRequest,
        cleaned: Value,
        key: Hash,
        reply: ModelReply,
    ) -> Result<(), Ending> {
        let left_waiting = self.run.reel.was_left_waiting(key);
        let response = match self.run.counterpart.prompt(request.model(), key.short()) {
            Admission::End => return self.unless_over(Then::End, reply).map(drop),
            Admission::Blocked(block) => (model_error(403, "blocked", &block.message, false), None),
            Admission::Fault(fault) => (
                struck(fault, &request),
                (fault == ModelFault::Hang(Form::Held)).then(|| self.hold()).flatten(),
            ),
            Admission::Forward if left_waiting => {
                (struck(ModelFault::Hang(Form::Held), &request), self.hold())
            }
            Admission::Forward => {
                let taking = self.run.reel.take(request, cleaned, self.scrubber);
                self.thinking.spawn(async { Input::Answer(taking.await.map(Box::new), reply) });
                return Ok(());
            }
        };
        drop(reply.send(response));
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
        let response = model_response(
            taken.answer.status,
            taken.answer.stream,
            self.scrubber.filled_in(&taken.answer.body),
        );
        let then = self.run.counterpart.completion(taken.completion.clone());
        self.run.reel.record(*taken);
        self.unless_over(then, reply).map(|reply| drop(reply.send((response, None))))
    }
}
