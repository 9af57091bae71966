//! The JSON in which Gmail's API shows a message.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use dryworld_world::{LABEL, MessageView};
use serde_json::{Value, json};

use crate::hosts::mail::header::Header;
use crate::hosts::mail::mailbox::{self, ListedMessage, MessageContent, SEEN};
use crate::hosts::mail::mime;
use crate::run_handle::RunHandle;

const SNIPPET_CHARS: usize = 200;
const PLAIN_TEXT: &str = "text/plain";

/// The `format` parameter: how much of a message the client asks for.
pub(super) enum MessageFormat<'a> {
    Minimal,
    /// Only the headers with these names, or all headers if the list is empty.
    Metadata(Vec<&'a str>),
    Full,
    Raw,
}

/// The id of a message, or of the thread that it starts.
pub(super) fn gmail_id(number: u32) -> String {
    format!("{number:016x}")
}

pub(super) fn labels() -> Value {
    let labels = ["INBOX", "SENT", "UNREAD"].map(|id| json!({"id": id, "name": id, "type": "system"}));
    json!({"labels": labels, "label": LABEL})
}

/// A message's ids and labels.
pub(super) fn summary(run: &RunHandle, view: &MessageView) -> Value {
    let mut labels = vec![if view.sent { "SENT" } else { "INBOX" }];
    if !mailbox::flags(run, view).contains(SEEN) {
        labels.push("UNREAD");
    }
    json!({"id": gmail_id(view.number), "threadId": gmail_id(view.thread), "labelIds": labels, "label": LABEL})
}

pub(super) fn message(
    run: &RunHandle,
    listed: &ListedMessage,
    content: &MessageContent,
    format: &MessageFormat<'_>,
) -> Value {
    let source = mime::write(&listed.headers, content);
    let words = content.body.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut message = summary(run, &listed.view);
    message["snippet"] = words.chars().take(SNIPPET_CHARS).collect::<String>().into();
    message["sizeEstimate"] = source.len().into();
    message["historyId"] = listed.view.number.to_string().into();
    message["internalDate"] = listed.view.time.timestamp().as_millisecond().to_string().into();
    let media_type = if content.attachments.is_empty() { PLAIN_TEXT } else { "multipart/mixed" };
    match format {
        MessageFormat::Minimal => {}
        MessageFormat::Raw => message["raw"] = BASE64_URL_SAFE.encode(source).into(),
        MessageFormat::Metadata(names) => {
            let shown = listed.headers.iter().filter(|header| names.is_empty() || header.is_one_of(names));
            message["payload"] =
                json!({"mimeType": media_type, "headers": shown.map(header).collect::<Value>()});
        }
        MessageFormat::Full => {
            let mut payload = part("", "", media_type, data(&content.body));
            payload["headers"] = listed.headers.iter().map(header).collect();
            if !content.attachments.is_empty() {
                let mut parts = vec![part("0", "", PLAIN_TEXT, data(&content.body))];
                for (file, number) in content.attachments.iter().zip(1..) {
                    let body = json!({"attachmentId": attachment_id(number), "size": file.text.len()});
                    parts.push(part(&number.to_string(), &file.name, PLAIN_TEXT, body));
                }
                payload["body"] = json!({"size": 0});
                payload["parts"] = parts.into();
            }
            message["payload"] = payload;
        }
    }
    message
}

/// The content of the attachment that a full message names by `id`.
pub(super) fn attachment(content: &MessageContent, id: &str) -> Option<Value> {
    let (file, _) = content.attachments.iter().zip(1..).find(|(_, number)| attachment_id(*number) == id)?;
    Some(data(&file.text))
}

fn attachment_id(number: usize) -> String {
    format!("synthetic-{number}")
}

fn header(header: &Header) -> Value {
    json!({"name": header.name, "value": header.value})
}

fn part(id: &str, file_name: &str, media_type: &str, body: Value) -> Value {
    let headers = [header(&Header::new("Content-Type", &format!("{media_type}; charset=utf-8")))];
    json!({"partId": id, "mimeType": media_type, "filename": file_name, "headers": headers, "body": body})
}

fn data(text: &str) -> Value {
    json!({"size": text.len(), "data": BASE64_URL_SAFE.encode(text)})
}
