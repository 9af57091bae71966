//! Reads the lines of MCP's stdio transport, within the limit on a message's size.

use std::io;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::MAX_MESSAGE_BYTES;

/// How much of each end of a long line is kept, to find its id in.
const END_BYTES: usize = 256;

/// The id of a message, where it is the first or the last member but for `jsonrpc`. Every SDK puts it there.
static OUTER_ID: LazyLock<Regex> = LazyLock::new(|| {
    let (id, version) = (r#""id"\s*:\s*(-?[0-9]+|"[^"\\]*")"#, r#""jsonrpc"\s*:\s*"2\.0""#);
    let pattern = format!(r"\A\s*\{{\s*(?:{version}\s*,\s*)?{id}|,\s*{id}\s*(?:,\s*{version}\s*)?\}}\s*\z");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// One line of a stream.
pub(crate) enum Line {
    Whole(Vec<u8>),
    /// It is above the limit and has been skipped. This is the id of its message, if that could be found.
    TooLong(Option<Value>),
}

/// The next line. `None` at the end of the stream.
pub(crate) async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    (&mut *reader).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
    if line.len() <= MAX_MESSAGE_BYTES || line.ends_with(b"\n") {
        return Ok((!line.is_empty()).then_some(Line::Whole(line)));
    }
    loop {
        line.drain(END_BYTES..line.len() - END_BYTES);
        if line.ends_with(b"\n") || (&mut *reader).take(1 << 20).read_until(b'\n', &mut line).await? == 0 {
            return Ok(Some(Line::TooLong(outer_id(&line))));
        }
    }
}

/// The id of the message in `text`, which need not be valid in the middle.
pub(crate) fn outer_id(text: &[u8]) -> Option<Value> {
    let found = OUTER_ID.captures(text)?;
    serde_json::from_slice(found.get(1).or(found.get(2))?.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_is_found_at_either_end_and_never_inside() {
        assert_eq!(outer_id(br#"{"jsonrpc": "2.0", "id": 7, "result": {"id": 1"#), Some(json!(7)));
        assert_eq!(outer_id(br#"{"result":{"id":1},"jsonrpc":"2.0","id":"a-1"}"#), Some(json!("a-1")));
        assert_eq!(outer_id(br#"{"result":{"a":1,"id":1}}"#), None);
    }
}
