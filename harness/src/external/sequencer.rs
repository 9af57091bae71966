//! Holds parallel calls to the order in which an earlier run recorded them.
//!
//! What comes out of turn waits for a bounded time. If the call whose turn it is has not come by then, the
//! agent has departed from the recording, and nothing waits any more.

use std::collections::VecDeque;
use std::time::Duration;

use dryworld_sim::{Arguments, Event};
use serde_json::Value;
use tokio::time::Instant;

use super::instance::RunInput;

/// Shorter than any client's own timeout.
const MAX_WAIT: Duration = Duration::from_secs(2);

pub(super) struct ReplaySequencer<'a> {
    expected: VecDeque<&'a Event>,
    waiting: VecDeque<RunInput>,
    /// When the oldest wait is too long.
    pub(super) deadline: Option<Instant>,
}

#[derive(PartialEq)]
enum Similarity {
    Same,
    /// The same but for an argument that is new, or a prompt that has changed.
    Near,
    Other,
}

impl<'a> ReplaySequencer<'a> {
    pub(super) fn new(events: &'a [Event]) -> Self {
        let ordered = |event: &&Event| {
            event.tool().is_some() || matches!(event, Event::Prompt { .. } | Event::Completion(_))
        };
        Self { expected: events.iter().filter(ordered).collect(), waiting: VecDeque::new(), deadline: None }
    }

    pub(super) fn push(&mut self, input: RunInput) {
        self.waiting.push_back(input);
    }

    /// The next input whose turn has come.
    pub(super) fn next(&mut self) -> Option<RunInput> {
        let Some(&event) = self.expected.front() else { return self.waiting.pop_front() };
        let is_due_later =
            |input: &RunInput| self.expected.iter().any(|later| similarity(later, input) == Similarity::Same);
        let same = self.waiting.iter().position(|input| similarity(event, input) == Similarity::Same);
        let near = || {
            self.waiting
                .iter()
                .position(|input| similarity(event, input) == Similarity::Near && !is_due_later(input))
        };
        let Some(found) = same.or_else(near) else {
            self.deadline =
                self.waiting.front().map(|_| self.deadline.unwrap_or_else(|| Instant::now() + MAX_WAIT));
            return None;
        };
        self.expected.pop_front();
        self.deadline = None;
        self.waiting.remove(found)
    }

    pub(super) fn give_up(&mut self) {
        self.expected.clear();
        self.deadline = None;
    }

    /// Takes out the waiting inputs that are `wanted`.
    pub(super) fn withdraw(&mut self, wanted: impl Fn(&RunInput) -> bool) -> Vec<RunInput> {
        let (taken, left): (Vec<RunInput>, Vec<RunInput>) = self.waiting.drain(..).partition(wanted);
        (self.waiting, self.deadline) = (left.into(), None);
        taken
    }
}

fn similarity(event: &Event, input: &RunInput) -> Similarity {
    let like = |same: bool| if same { Similarity::Same } else { Similarity::Near };
    match (event, input) {
        (
            Event::Call { tool, args, .. },
            RunInput::Call {
                tool: name, arguments: Arguments::Json(given) | Arguments::Keyless(given), ..
            },
        ) if tool == name && covers(given, args) => {
            like(args.as_object().map(|args| args.len()) == given.as_object().map(|given| given.len()))
        }
        (Event::Unreadable { tool, .. }, RunInput::Call { tool: name, .. }) if tool == name => {
            Similarity::Near
        }
        (Event::Prompt { request, .. }, RunInput::Prompt { key, .. }) => like(request == key.short()),
        (Event::Completion(recorded), RunInput::Answer(Ok(taken), _)) => {
            like(recorded.answer == taken.completion.answer)
        }
        _ => Similarity::Other,
    }
}

/// Whether `given` has all that was `recorded`. A recording has only the names of idempotency keys.
fn covers(given: &Value, recorded: &Value) -> bool {
    match recorded {
        Value::Object(members) => members.iter().all(|(name, member)| covers(&given[name], member)),
        Value::String(text)
            if text.strip_prefix("key-").is_some_and(|number| number.parse::<u32>().is_ok()) =>
        {
            given.is_string()
        }
        _ => given == recorded,
    }
}
