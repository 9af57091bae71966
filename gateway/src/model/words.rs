//! Where each API's answer keeps its words, so that they can be read whole and redacted.
//!
//! A stream may cut a secret anywhere, so the pieces of one text are joined before anything looks at them.

use std::collections::BTreeMap;

use dryworld_guard::redact;
use serde_json::Value;

use super::ModelApi;
use super::reading::{items, text};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Said,
    Thought,
    /// Thinking that the server refuses to take back once it is changed.
    Signed,
}

/// One text of an answer.
struct Passage {
    kind: Kind,
    /// Whether it only says again what other passages do.
    repeat: bool,
    /// The part and the JSON pointer of each of its pieces.
    pieces: Vec<(usize, String)>,
    text: String,
}

/// An answer's texts, and where they are.
pub(super) struct ResponseText {
    lines: Vec<String>,
    /// Each line that is JSON, by its number. A body that is no stream is one line.
    parts: BTreeMap<usize, Value>,
    passages: Vec<Passage>,
    /// The passage that each stream of pieces adds to.
    lanes: BTreeMap<String, usize>,
    stream: bool,
    /// Whether it has sound or a picture.
    pub(super) has_media: bool,
}

impl ResponseText {
    pub(super) fn of(api: ModelApi, stream: bool, body: &str) -> Self {
        let lines = if stream {
            body.split_inclusive('\n').map(str::to_owned).collect()
        } else {
            vec![body.to_owned()]
        };
        let read = |(number, line): (usize, &String)| {
            let json = if stream { line.strip_prefix("data:")? } else { line };
            Some((number, serde_json::from_str(json).ok()?))
        };
        let parts: BTreeMap<usize, Value> = lines.iter().enumerate().filter_map(read).collect();
        let (passages, lanes) = Default::default();
        let mut words = Self { lines, parts: BTreeMap::new(), passages, lanes, stream, has_media: false };
        for (number, part) in &parts {
            match api {
                ModelApi::Chat => words.chat(*number, part),
                ModelApi::Responses => words.responses(*number, part),
                ModelApi::Messages => words.messages(*number, part),
                ModelApi::Embeddings | ModelApi::Lookup => {}
            }
        }
        // Some servers stream no pieces, and only the finished text.
        if words.passages.iter().all(|passage| passage.repeat) {
            words.passages.iter_mut().for_each(|passage| passage.repeat = false);
        }
        Self { parts, ..words }
    }

    /// Whether it says anything to the agent. Thinking alone does not.
    pub(super) fn says_something(&self) -> bool {
        self.passages.iter().any(|passage| passage.kind == Kind::Said && !passage.text.trim().is_empty())
    }

    /// All that it thinks and says.
    pub(super) fn all(&self) -> String {
        let texts =
            self.passages.iter().filter(|passage| !passage.repeat).map(|passage| passage.text.as_str());
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The body without its secrets, and how many those were, if it has any.
    pub(super) fn redacted(mut self) -> Option<(String, usize)> {
        let (mut count, mut in_repeats) = (0, 0);
        for mut passage in self.passages.into_iter().filter(|passage| passage.kind != Kind::Signed) {
            let found = redact(&mut passage.text);
            *if passage.repeat { &mut in_repeats } else { &mut count } += found;
            // The last piece takes the whole text, since clients may pass over what an opening event holds.
            for (number, pointer) in passage.pieces.iter().rev().filter(|_| found > 0) {
                let piece = self.parts.get_mut(number).and_then(|part| part.pointer_mut(pointer));
                piece.into_iter().for_each(|piece| *piece = std::mem::take(&mut passage.text).into());
            }
        }
        for (number, line) in self.lines.iter_mut().enumerate() {
            if !self.parts.contains_key(&number) {
                count += redact(line);
            }
        }
        let count = Some(count.max(in_repeats)).filter(|count| *count > 0)?;
        for (number, mut part) in self.parts {
            drop_tokens(&mut part);
            self.lines[number] = if self.stream { format!("data: {part}\n") } else { part.to_string() };
        }
        Some((self.lines.concat(), count))
    }

    /// Notes the text at `pointer`, if there is one. Pieces with the same `lane` are one text, and one with none
    /// is a repeat if the answer is a stream.
    fn note(&mut self, (number, part): (usize, &Value), pointer: String, kind: Kind, lane: Option<String>) {
        let Some(piece) = part.pointer(&pointer).and_then(Value::as_str).filter(|piece| !piece.is_empty())
        else {
            return;
        };
        let (next, repeat) = (self.passages.len(), self.stream && lane.is_none());
        let index = lane.map_or(next, |lane| *self.lanes.entry(lane).or_insert(next));
        if index == next {
            self.passages.push(Passage { kind, repeat, pieces: Vec::new(), text: String::new() });
        }
        self.passages[index].text += piece;
        self.passages[index].pieces.push((number, pointer));
    }

    fn chat(&mut self, number: usize, part: &Value) {
        const FIELDS: [(&str, Kind); 5] = [
            ("reasoning_content", Kind::Thought),
            ("reasoning", Kind::Thought),
            ("content", Kind::Said),
            ("refusal", Kind::Said),
            ("audio/transcript", Kind::Said),
        ];
        for (position, choice) in items(&part["choices"]).enumerate() {
            for holder in ["message", "delta"] {
                let (message, at) = (&choice[holder], format!("/choices/{position}/{holder}"));
                let lane = |field: &str| (holder == "delta").then(|| format!("{} {field}", choice["index"]));
                self.has_media |= message["audio"].is_object() || message["images"][0].is_object();
                for (field, kind) in FIELDS {
                    self.note((number, part), format!("{at}/{field}"), kind, lane(field));
                }
                for index in 0..items(&message["content"]).count() {
                    self.note(
                        (number, part),
                        format!("{at}/content/{index}/text"),
                        Kind::Said,
                        lane("content"),
                    );
                }
            }
        }
    }

    fn responses(&mut self, number: usize, part: &Value) {
        let kind_of = |name: &str| match name {
            "output_text" | "refusal" => Some(Kind::Said),
            "summary_text" | "reasoning_text" | "reasoning_summary_text" => Some(Kind::Thought),
            _ => None,
        };
        let event = text(&part["type"]).trim_start_matches("response.").split_once('.');
        if let Some((kind, (name, stage))) = event.and_then(|(name, _)| kind_of(name)).zip(event) {
            let place = ["output_index", "content_index", "summary_index"].map(|index| part[index].as_u64());
            let lane = (stage == "delta").then(|| format!("{name} {place:?}"));
            for field in ["/delta", "/text", "/refusal"] {
                self.note((number, part), field.to_owned(), kind, lane.clone());
            }
        }
        let listed = |list: String| {
            let length = part.pointer(&list).map_or(0, |list| items(list).count());
            (0..length).map(move |index| format!("{list}/{index}"))
        };
        let output = ["/output", "/response/output"].map(str::to_owned).into_iter().flat_map(listed);
        let lists = output
            .chain(["/item".to_owned()])
            .flat_map(|item| [format!("{item}/summary"), item + "/content"]);
        for at in lists.flat_map(listed).chain(["/part".to_owned()]) {
            let Some(kind) = part.pointer(&at).and_then(|content| kind_of(text(&content["type"]))) else {
                continue;
            };
            for field in ["text", "refusal"] {
                self.note((number, part), format!("{at}/{field}"), kind, None);
            }
        }
        for field in ["/output_text", "/response/output_text"] {
            self.note((number, part), field.to_owned(), Kind::Said, None);
        }
    }

    fn messages(&mut self, number: usize, part: &Value) {
        let listed = |list: &'static str| {
            let length = part.pointer(list).map_or(0, |list| items(list).count());
            (0..length).map(move |index| (format!("{list}/{index}"), Some(index as u64)))
        };
        let streamed = ["/content_block", "/delta"].map(|at| (at.to_owned(), part["index"].as_u64()));
        for (at, index) in listed("/content").chain(listed("/message/content")).chain(streamed) {
            for (field, kind) in [("thinking", Kind::Signed), ("text", Kind::Said)] {
                self.note((number, part), format!("{at}/{field}"), kind, Some(format!("{index:?} {field}")));
            }
        }
    }
}

/// Log probabilities spell the answer out again, token by token.
fn drop_tokens(part: &mut Value) {
    match part {
        Value::Array(items) => items.iter_mut().for_each(drop_tokens),
        Value::Object(members) => {
            for (name, member) in members {
                match (name.as_str(), &mut *member) {
                    ("logprobs", Value::Array(tokens)) => tokens.clear(),
                    ("logprobs", _) => *member = Value::Null,
                    _ => drop_tokens(member),
                }
            }
        }
        _ => {}
    }
}
