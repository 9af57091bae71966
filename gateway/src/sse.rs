//! The workspace's one reader of server-sent events (SSE), as the HTML standard defines them.
//!
//! An event's name is not read: the model APIs repeat it in the event's JSON. Each event keeps the numbers
//! of its lines, so that a caller can rewrite one event and leave every other byte of the stream as it is.

use serde::de::IgnoredAny;

/// The data of one event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SseEvent {
    /// The values of its `data` lines, joined with newlines.
    pub data: String,
    /// The numbers of those lines, counting from 0 as [`split_lines`] does.
    pub(crate) lines: Vec<usize>,
}

impl SseEvent {
    /// One event for each `data` line of this one.
    fn split(&self) -> impl Iterator<Item = Self> {
        let values = self.data.split('\n').zip(&self.lines);
        values.map(|(value, line)| Self { data: value.to_owned(), lines: vec![*line] })
    }
}

/// A stream that is read as it arrives.
#[derive(Default)]
pub(crate) struct SseStream {
    /// The bytes after the last whole event.
    unread: Vec<u8>,
    last_id: Option<String>,
}

impl SseStream {
    /// The events that `chunk` completes.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Vec<SseEvent> {
        let known = self.unread.len();
        self.unread.extend_from_slice(chunk);
        let ends_an_event = |end: &usize| {
            [&b"\n\n"[..], b"\r\r", b"\n\r\n"]
                .iter()
                .any(|blank_line| self.unread[..*end].ends_with(blank_line))
        };
        let Some(end) = (known + 1..=self.unread.len()).rev().find(ends_an_event) else { return Vec::new() };
        let whole: Vec<u8> = self.unread.drain(..end).collect();
        let whole = String::from_utf8_lossy(&whole);
        if let Some(id) = split_lines(&whole).iter().rev().find_map(|line| line.strip_prefix("id:")) {
            self.last_id = Some(id.trim().to_owned());
        }
        read_events(&whole)
    }

    /// The id of the latest event that had one. A broken stream is resumed from there.
    pub(crate) fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref()
    }

    /// The size so far of the event that is still arriving.
    pub(crate) fn unfinished_bytes(&self) -> usize {
        self.unread.len()
    }

    /// Forgets the event in which the stream broke off.
    pub(crate) fn discard_unfinished_event(&mut self) {
        self.unread.clear();
    }
}

/// The events of `stream` as the standard reads them, with one allowance: some servers leave out the blank line
/// between events, so `data` lines that are not one JSON value together are returned one by one.
pub fn sse_payloads(stream: &str) -> Vec<SseEvent> {
    let mut payloads = Vec::new();
    for event in read_events(stream) {
        if event.lines.len() == 1 || serde_json::from_str::<IgnoredAny>(&event.data).is_ok() {
            payloads.push(event);
        } else {
            payloads.extend(event.split());
        }
    }
    payloads
}

/// The events of `stream`. Unlike the standard, this keeps a last event that no blank line follows, because a
/// stream that broke off must still be metered and searched for secrets.
fn read_events(stream: &str) -> Vec<SseEvent> {
    let mut events = Vec::new();
    let mut current: Option<SseEvent> = None;
    for (number, line) in split_lines(stream).into_iter().enumerate() {
        let line = if number == 0 { line.strip_prefix('\u{feff}').unwrap_or(line) } else { line };
        if without_line_end(line).is_empty() {
            events.extend(current.take());
            continue;
        }
        let Some(value) = data_value(line) else { continue };
        match &mut current {
            Some(event) => {
                event.data.push('\n');
                event.data.push_str(value);
                event.lines.push(number);
            }
            None => current = Some(SseEvent { data: value.to_owned(), lines: vec![number] }),
        }
    }
    events.extend(current);
    events
}

/// The lines of `stream`, each with its line end, which is CRLF, LF or CR. Joined, they are `stream` again.
pub(crate) fn split_lines(stream: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = stream;
    while let Some(end) = rest.find(['\r', '\n']) {
        let line_end_length = if rest[end..].starts_with("\r\n") { 2 } else { 1 };
        let (line, after) = rest.split_at(end + line_end_length);
        lines.push(line);
        rest = after;
    }
    if !rest.is_empty() {
        lines.push(rest);
    }
    lines
}

/// The value of `line`, if it is a `data` field. One space after the colon is not part of the value.
pub(crate) fn data_value(line: &str) -> Option<&str> {
    let line = without_line_end(line);
    let (field, value) = line.split_once(':').unwrap_or((line, ""));
    (field == "data").then(|| value.strip_prefix(' ').unwrap_or(value))
}

fn without_line_end(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn data_of(events: Vec<SseEvent>) -> Vec<String> {
        events.into_iter().map(|event| event.data).collect()
    }

    #[test]
    fn data_lines_of_one_event_are_joined_with_newlines() {
        let events =
            read_events("event: a\ndata: one\n: a comment\ndata\ndata:  two\nid: 1\n\ndata:three\n\n");
        assert_eq!(events[0].lines, [1, 3, 4]);
        assert_eq!(data_of(events), ["one\n\n two", "three"]);
    }

    #[test]
    fn every_line_end_and_a_byte_order_mark_are_understood() {
        for line_end in ["\n", "\r\n", "\r"] {
            let stream = "\u{feff}data: a\ndata: b\n\ndata: c\n\n".replace('\n', line_end);
            assert_eq!(data_of(read_events(&stream)), ["a\nb", "c"]);
            assert_eq!(split_lines(&stream).concat(), stream);
        }
    }

    #[test]
    fn a_stream_gives_the_same_events_wherever_it_is_cut() {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = "id: 7\ndata: å\ndata: b\n\n: ping\n\ndata: c\n\ndata: d".replace('\n', line_end);
            for size in 1..text.len() {
                let mut stream = SseStream::default();
                let events = text.as_bytes().chunks(size).flat_map(|chunk| stream.push(chunk)).collect();
                assert_eq!(data_of(events), ["å\nb", "c"]);
                assert_eq!(stream.last_id(), Some("7"));
            }
        }
    }

    #[test]
    fn other_fields_make_no_event() {
        assert_eq!(read_events("event: ping\n\n: data: a\n\ndatabase: b\n\n data: c\n\n"), []);
    }

    #[test]
    fn an_event_that_breaks_off_is_kept() {
        assert_eq!(data_of(read_events("data: a\n\ndata: {\"id\":")), ["a", "{\"id\":"]);
    }

    #[test]
    fn json_is_joined_across_lines_but_separate_values_stay_apart() {
        assert_eq!(data_of(sse_payloads("data: {\"a\":\ndata: 1}\n\n")), ["{\"a\":\n1}"]);
        assert_eq!(data_of(sse_payloads("data: {}\ndata: {}\ndata: [DONE]\n")), ["{}", "{}", "[DONE]"]);
    }
}
