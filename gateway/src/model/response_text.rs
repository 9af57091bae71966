//! The text in a model's response, and where it is, so that the protections can read it whole and redact it.
//!
//! A stream may split a secret at any point, so the pieces of one text are joined before anything looks at them.

use std::collections::BTreeMap;

use dryworld_guard::redact;
use serde_json::Value;

use super::ModelApi;
use crate::sse::{split_lines, sse_payloads};

/// What a text in a response is.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    /// What the model says to the agent.
    Output,
    /// The model's reasoning.
    Reasoning,
    /// Reasoning with a signature. It is never redacted, because the server would refuse it in the next request.
    SignedReasoning,
}

/// A JSON event of a stream, or the whole body of a response that is not a stream.
struct JsonEvent {
    json: Value,
    /// The lines of the body that hold it. There is at least one.
    lines: Vec<usize>,
}

/// The place of one string in a response.
struct Piece {
    /// The index of its event.
    event: usize,
    /// Its JSON pointer in that event.
    pointer: String,
}

/// One text of a response, joined from its pieces.
struct Passage {
    kind: TextKind,
    /// Whether it only repeats other passages, as the closing event of a stream may.
    is_repeat: bool,
    pieces: Vec<Piece>,
    text: String,
}

/// Collects the passages of a response, as [`ModelApi::find_text`] points them out event by event.
#[derive(Default)]
pub struct TextCollector {
    passages: Vec<Passage>,
    /// The index of the passage for each key that pieces were added under.
    passage_by_key: BTreeMap<String, usize>,
    /// The index of the event that is being searched.
    current_event: usize,
    is_stream: bool,
    has_media: bool,
}

impl TextCollector {
    /// Adds the string at `pointer` in `event`, if there is one. Pieces with the same `passage_key` are joined into
    /// one text. A piece with no key is a whole text, which in a stream is taken to repeat earlier pieces.
    pub(super) fn add(
        &mut self,
        event: &Value,
        pointer: String,
        kind: TextKind,
        passage_key: Option<String>,
    ) {
        let text = event.pointer(&pointer).and_then(Value::as_str).unwrap_or_default();
        if text.is_empty() {
            return;
        }
        let is_repeat = self.is_stream && passage_key.is_none();
        let new_index = self.passages.len();
        let index = match passage_key {
            Some(key) => *self.passage_by_key.entry(key).or_insert(new_index),
            None => new_index,
        };
        if index == new_index {
            self.passages.push(Passage { kind, is_repeat, pieces: Vec::new(), text: String::new() });
        }
        let passage = &mut self.passages[index];
        passage.text += text;
        passage.pieces.push(Piece { event: self.current_event, pointer });
    }

    /// Notes that the response has sound or a picture.
    pub(super) fn note_media(&mut self) {
        self.has_media = true;
    }
}

/// A response's body with its secrets taken out.
pub(super) struct RedactedBody {
    pub(super) body: String,
    /// How many secrets there were.
    pub(super) count: usize,
}

/// A response's body, with the passages of text in it located.
pub(super) struct ResponseText {
    api: &'static dyn ModelApi,
    is_stream: bool,
    /// The body's lines, with their line ends. A body that is not a stream is one line.
    lines: Vec<String>,
    events: Vec<JsonEvent>,
    passages: Vec<Passage>,
    has_media: bool,
}

impl ResponseText {
    pub(super) fn parse(api: &'static dyn ModelApi, is_stream: bool, body: &str) -> Self {
        let json_event =
            |data: &str, lines| Some(JsonEvent { json: serde_json::from_str(data).ok()?, lines });
        let (lines, events): (Vec<&str>, Vec<JsonEvent>) = if is_stream {
            let payloads = sse_payloads(body).into_iter();
            (split_lines(body), payloads.filter_map(|event| json_event(&event.data, event.lines)).collect())
        } else {
            (vec![body], json_event(body, vec![0]).into_iter().collect())
        };

        let mut collector = TextCollector { is_stream, ..TextCollector::default() };
        for (index, event) in events.iter().enumerate() {
            collector.current_event = index;
            api.find_text(&event.json, &mut collector);
        }
        let TextCollector { mut passages, has_media, .. } = collector;
        // Some servers stream no pieces, and only the finished text.
        if passages.iter().all(|passage| passage.is_repeat) {
            for passage in &mut passages {
                passage.is_repeat = false;
            }
        }
        let lines = lines.into_iter().map(str::to_owned).collect();
        Self { api, is_stream, lines, events, passages, has_media }
    }

    /// Whether it has any text, sound or picture for the agent. Reasoning alone does not count.
    pub(super) fn has_output(&self) -> bool {
        let is_output =
            |passage: &Passage| passage.kind == TextKind::Output && !passage.text.trim().is_empty();
        self.has_media || self.passages.iter().any(is_output)
    }

    /// All its reasoning and output, each text once.
    pub(super) fn joined(&self) -> String {
        let originals = self.passages.iter().filter(|passage| !passage.is_repeat);
        originals.map(|passage| passage.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// The body without its secrets, or `None` if it has none. JSON events are written anew, each on one line.
    /// Every other line keeps its bytes, unless it holds a secret itself.
    pub(super) fn redacted(mut self) -> Option<RedactedBody> {
        let (mut in_originals, mut in_repeats) = (0, 0);
        for mut passage in std::mem::take(&mut self.passages) {
            if passage.kind == TextKind::SignedReasoning {
                continue;
            }
            let found = redact(&mut passage.text);
            if passage.is_repeat {
                in_repeats += found;
            } else {
                in_originals += found;
            }
            if found > 0 {
                self.write_back(passage);
            }
        }
        in_originals += self.redact_other_lines();
        let count = in_originals.max(in_repeats);
        (count > 0).then(|| RedactedBody { body: self.into_body(), count })
    }

    /// Puts the whole text in the passage's last piece and empties the others. The first piece would not do,
    /// because clients may ignore the text of an opening event.
    fn write_back(&mut self, mut passage: Passage) {
        for piece in passage.pieces.iter().rev() {
            if let Some(string) = self.events[piece.event].json.pointer_mut(&piece.pointer) {
                *string = std::mem::take(&mut passage.text).into();
            }
        }
    }

    /// Redacts the lines that are not part of a JSON event, and counts their secrets.
    fn redact_other_lines(&mut self) -> usize {
        let mut is_json = vec![false; self.lines.len()];
        for number in self.events.iter().flat_map(|event| &event.lines) {
            is_json[*number] = true;
        }
        self.lines.iter_mut().zip(is_json).filter(|(_, is_json)| !is_json).map(|(line, _)| redact(line)).sum()
    }

    fn into_body(mut self) -> String {
        for JsonEvent { mut json, lines } in self.events {
            self.api.remove_token_copies(&mut json);
            for number in &lines {
                self.lines[*number].clear();
            }
            self.lines[lines[0]] = if self.is_stream { format!("data: {json}\n") } else { json.to_string() };
        }
        self.lines.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::model_api_at;

    #[test]
    fn a_secret_in_a_multi_line_event_is_redacted_and_other_lines_keep_their_bytes() {
        let body = ": ping\r\n\r\ndata: {\"choices\":[{\"delta\":\r\ndata: {\"content\":\"4242 4242 \"}}]}\r\n\r\n\
            data: {\"choices\":[{\"delta\":{\"content\":\"4242 4242\"}}]}\n\ndata:[DONE]\r\n\r\n";
        let expected = ": ping\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\r\n\
            data: {\"choices\":[{\"delta\":{\"content\":\"[redacted]\"}}]}\n\ndata:[DONE]\r\n\r\n";
        let chat = model_api_at("chat/completions").unwrap();
        let redacted = ResponseText::parse(chat, true, body).redacted().unwrap();
        assert_eq!((redacted.body.as_str(), redacted.count), (expected, 1));
    }
}
