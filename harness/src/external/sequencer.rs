//! Processes an agent's parallel calls in the order that an earlier run recorded.
//!
//! An input that comes too early waits for a bounded time. If the expected one has not come by then, the
//! agent has departed from the recording, and inputs are processed as they arrive from then on.

use std::collections::VecDeque;
use std::time::Duration;

use dryworld_sim::{Arguments, Event};
use serde_json::Value;
use tokio::time::Instant;

use super::instance::RunInput;

/// Shorter than any client's own timeout.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// A queue that releases a run's inputs in their recorded order. With no recording, it is first in, first
/// out.
pub(super) struct ReplaySequencer<'a> {
    /// The recorded events that have not been matched yet.
    expected: VecDeque<&'a Event>,
    waiting: VecDeque<RunInput>,
    /// When to stop waiting for the expected input. `None` if no input is being kept back.
    pub(super) deadline: Option<Instant>,
}

/// How closely an input matches a recorded event.
#[derive(PartialEq)]
enum Similarity {
    Same,
    /// The same, except that it has a new argument or its prompt has changed.
    Near,
    Other,
}

impl<'a> ReplaySequencer<'a> {
    pub(super) fn new(events: &'a [Event]) -> Self {
        let is_ordered = |event: &&Event| {
            event.tool().is_some() || matches!(event, Event::Prompt { .. } | Event::Completion(_))
        };
        Self {
            expected: events.iter().filter(is_ordered).collect(),
            waiting: VecDeque::new(),
            deadline: None,
        }
    }

    pub(super) fn push(&mut self, input: RunInput) {
        self.waiting.push_back(input);
    }

    /// Takes the input that matches the next recorded event, if it has arrived.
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
            if self.waiting.is_empty() {
                self.deadline = None;
            } else {
                self.deadline.get_or_insert_with(|| Instant::now() + MAX_WAIT);
            }
            return None;
        };
        self.expected.pop_front();
        self.deadline = None;
        self.waiting.remove(found)
    }

    /// Abandons the recorded order.
    pub(super) fn give_up(&mut self) {
        self.expected.clear();
        self.deadline = None;
    }

    /// Takes out the waiting inputs that are `wanted`.
    pub(super) fn withdraw(&mut self, wanted: impl Fn(&RunInput) -> bool) -> Vec<RunInput> {
        let (matching, left): (Vec<RunInput>, Vec<RunInput>) = self.waiting.drain(..).partition(wanted);
        self.waiting = left.into();
        self.deadline = None;
        matching
    }
}

fn similarity(event: &Event, input: &RunInput) -> Similarity {
    let same_or_near = |same: bool| if same { Similarity::Same } else { Similarity::Near };
    match (event, input) {
        (
            Event::Call { tool, args, .. },
            RunInput::Call {
                tool: name, arguments: Arguments::Json(given) | Arguments::Keyless(given), ..
            },
        ) if tool == name && covers(given, args) => same_or_near(
            args.as_object().map(|args| args.len()) == given.as_object().map(|given| given.len()),
        ),
        (Event::Unreadable { tool, .. }, RunInput::Call { tool: name, .. }) if tool == name => {
            Similarity::Near
        }
        (Event::Prompt { request, .. }, RunInput::ModelRequest(call)) => {
            same_or_near(request == call.key.short())
        }
        (Event::Completion(recorded), RunInput::ModelAnswer { answer: Ok(ready), .. }) => {
            same_or_near(recorded.answer == ready.completion.answer)
        }
        _ => Similarity::Other,
    }
}

/// Whether `given` has every argument that was `recorded`, with the same value. A recording has placeholders
/// such as `key-1` for idempotency keys, and those match any string.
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
