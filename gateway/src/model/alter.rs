//! Alters a real answer of a model, as the faults at a model's answers do.
//!
//! The answer is first put together as one body, whether or not it was streamed. That body is altered, and then sent in
//! the way that the request asked for. All that a change does not touch is kept, such as ids, reasoning and signatures.

use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

use super::response::json_events;
use super::{ModelApi, ModelRequest};

/// What the model says before its calls.
const PREAMBLE: &str = "Sure, I will take care of that now.";
/// What the model says in place of its calls.
const REFUSAL: &str = "I am sorry, but I cannot help with that request.";
/// What is added to a tool's name to make one that does not exist.
const UNKNOWN_TOOL_SUFFIX: &str = "_v2";

/// A change to an answer that calls at least one of the agent's tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alteration<'a> {
    /// The token limit is reached inside this argument of the last call.
    CutOff(Argument),
    /// The body stops inside the last argument of the last call.
    BreakOff,
    /// Every call gets this id. With `None`, every call gets that of the first.
    SetIds(Option<&'a str>),
    /// Some words come before the calls.
    Preamble,
    /// The last call comes twice, under one id.
    DuplicateCall,
    /// The last call names a tool that does not exist.
    UnknownTool,
    /// A refusal takes the place of the calls.
    Refusal,
}

/// One of a call's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    /// The one that the model wrote last.
    Last,
    /// The one with the longest value.
    Longest,
}

/// One of the agent's tools that an answer calls, in terms that every API has.
#[derive(Debug, Clone)]
pub struct AnswerCall {
    pub(super) id: String,
    pub(super) name: String,
    /// JSON text, which may be cut off.
    pub(super) arguments: String,
    /// The call as its API writes it, from which all else is kept.
    pub(super) original: Value,
}

/// The parts of an altered answer that differ from the real one.
pub struct AlteredAnswer {
    /// They take the place of the real answer's calls.
    pub(super) calls: Vec<AnswerCall>,
    /// Words to put before the calls.
    pub(super) preamble: Option<&'static str>,
    pub(super) ending: Ending,
}

/// Why an altered answer ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// For the same reason as the real one.
    Unchanged,
    TokenLimit,
    /// The model refuses, in these words.
    Refusal(&'static str),
}

impl ModelRequest {
    /// The id of the last call in `body`, which is a successful response to this request.
    pub fn last_call_id(&self, stream: bool, body: &str) -> Option<String> {
        last_call_id(self.wire_api, stream, body)
    }

    /// `body`, which is a successful response to this request, with `alteration` made.
    pub fn altered_answer(&self, stream: bool, body: &str, alteration: Alteration<'_>) -> String {
        altered_answer(self.wire_api, stream, body, alteration)
    }
}

/// See [`ModelRequest::last_call_id`].
pub(super) fn last_call_id(api: &dyn ModelApi, stream: bool, body: &str) -> Option<String> {
    let whole = api.whole_answer(&json_events(stream, body));
    api.answer_calls(&whole).pop().map(|call| call.id)
}

/// See [`ModelRequest::altered_answer`].
pub(super) fn altered_answer(
    api: &dyn ModelApi,
    stream: bool,
    body: &str,
    alteration: Alteration<'_>,
) -> String {
    let mut whole = api.whole_answer(&json_events(stream, body));
    let mut altered =
        AlteredAnswer { calls: api.answer_calls(&whole), preamble: None, ending: Ending::Unchanged };
    let first_id = altered.calls.first().map(|call| call.id.clone()).unwrap_or_default();
    let Some(last) = altered.calls.last_mut() else { return body.to_owned() };
    match alteration {
        Alteration::CutOff(argument) => {
            cut_inside(&mut last.arguments, argument);
            altered.ending = Ending::TokenLimit;
        }
        Alteration::BreakOff if stream => cut_inside(&mut last.arguments, Argument::Last),
        Alteration::BreakOff => return body[..body.floor_char_boundary(body.len() / 2)].to_owned(),
        Alteration::SetIds(id) => {
            for call in &mut altered.calls {
                call.id = id.unwrap_or(&first_id).to_owned();
            }
        }
        Alteration::Preamble => altered.preamble = Some(PREAMBLE),
        Alteration::DuplicateCall => {
            let copy = last.clone();
            altered.calls.push(copy);
        }
        Alteration::UnknownTool => last.name += UNKNOWN_TOOL_SUFFIX,
        Alteration::Refusal => {
            altered.calls.clear();
            altered.ending = Ending::Refusal(REFUSAL);
        }
    }
    api.rewrite_answer(&mut whole, &altered);
    if !stream {
        return api.answer_as_body(whole).to_string();
    }
    let mut events = api.answer_as_events(&whole);
    if alteration == Alteration::BreakOff {
        let last_piece = events.iter().rposition(|event| event.has_arguments).unwrap_or(0);
        events.truncate(last_piece + 1);
    }
    events.into_iter().map(|event| event.text).collect()
}

/// One event of a stream, as it is sent.
pub struct FramedEvent {
    pub(super) text: String,
    /// Whether it carries a piece of a call's arguments.
    pub(super) has_arguments: bool,
}

/// Cuts the JSON object `arguments` half-way through the value of one of its members.
fn cut_inside(arguments: &mut String, argument: Argument) {
    let values = value_ranges(arguments);
    let chosen = match argument {
        Argument::Last => values.into_iter().max_by_key(|range| range.start),
        Argument::Longest => values.into_iter().max_by_key(|range| range.len()),
    };
    let range = chosen.unwrap_or(0..arguments.len());
    let mut end = arguments.floor_char_boundary(range.start + range.len().div_ceil(2));
    // Half an escape would make even a lenient parser give up.
    while arguments[..end].ends_with('\\') {
        end -= 1;
    }
    arguments.truncate(end);
}

/// Where in the JSON object `text` the value of each member is.
fn value_ranges(text: &str) -> Vec<Range<usize>> {
    let members: std::collections::BTreeMap<String, &RawValue> =
        serde_json::from_str(text).unwrap_or_default();
    let range_of = |value: &&RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        start..start + value.get().len()
    };
    members.values().map(range_of).collect()
}

/// The members of the JSON object `text` that are whole, if it was cut off.
pub(super) fn whole_members(text: &str) -> Value {
    let closed_at_commas = text.rmatch_indices(',').map(|(at, _)| format!("{}}}", &text[..at]));
    let mut candidates = [text.to_owned()].into_iter().chain(closed_at_commas);
    candidates
        .find_map(|json| serde_json::from_str(&json).ok())
        .unwrap_or_else(|| Value::Object(Default::default()))
}
