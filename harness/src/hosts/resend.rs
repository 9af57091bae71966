//! Resend's `POST /emails` and `POST /emails/batch`. A request is one call to `email_send`, and its
//! `Idempotency-Key` header is the call's key.

use std::collections::BTreeMap;

use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use dryworld_world::LABEL;
use dryworld_world::tool_names::EMAIL_SEND;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mail::header::{Address, Header};
use super::mail::http::{ResponseFormat, check_other_fields, decode_base64, read_json, template_text};
use super::mail::outgoing::{self, OutgoingMessage};
use super::mail::{Attachment, MailFailure, invalid};
use crate::hosts::idempotency::Idempotency;
use crate::run_handle::RunHandle;
use crate::server::json_response;

const API: &str = "Resend";
const RESPONSE_FORMAT: ResponseFormat = ResponseFormat { success: 200, error };
const MAX_BATCH: usize = 100;

/// One message in the body of a request to Resend.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Email {
    from: Addresses,
    to: Addresses,
    cc: Addresses,
    bcc: Addresses,
    reply_to: Addresses,
    subject: Option<String>,
    text: Option<String>,
    html: Option<String>,
    template: Option<Template>,
    headers: BTreeMap<String, String>,
    attachments: Vec<AttachedFile>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

/// A field that holds one address or a list of them.
#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Addresses {
    #[default]
    None,
    One(String),
    Several(Vec<String>),
}

/// A template that is stored at Resend, and the values to fill it with.
#[derive(Deserialize)]
struct Template {
    id: String,
    #[serde(default)]
    variables: Value,
}

/// An attachment in a request.
#[derive(Deserialize)]
struct AttachedFile {
    filename: Option<String>,
    /// Absent if Resend is to fetch the file from a URL.
    content: Option<FileContent>,
}

/// The forms in which clients send an attachment's content.
#[derive(Deserialize)]
#[serde(untagged)]
enum FileContent {
    Base64(String),
    Bytes(Vec<u8>),
    /// A Node.js `Buffer`, serialised as JSON.
    Buffer {
        data: Vec<u8>,
    },
}

pub(super) async fn answer(run: RunHandle, request: Request) -> Response {
    let answer = match (request.method(), request.uri().path()) {
        (&Method::POST, "/emails") => send(&run, request, false).await,
        (&Method::POST, "/emails/batch") => send(&run, request, true).await,
        _ => return super::not_simulated(&run, API, request).await,
    };
    RESPONSE_FORMAT.respond(&run, answer).await
}

async fn send(run: &RunHandle, request: Request, is_batch: bool) -> Result<Response, MailFailure> {
    let (parts, body) = request.into_parts();
    let emails: Vec<Email> =
        if is_batch { read_json(API, body).await? } else { vec![read_json(API, body).await?] };
    let messages = emails.iter().map(Email::message).collect::<Result<Vec<_>, _>>()?;
    if !(1..=MAX_BATCH).contains(&emails.len()) {
        return Err(invalid(run, EMAIL_SEND, &format!("A batch has 1 to {MAX_BATCH} emails.")).await);
    }
    if let Some(problem) = emails.iter().find_map(Email::problem) {
        if parts.headers.get("x-batch-validation").is_some_and(|mode| mode == "permissive") {
            return Err(MailFailure::not_simulated("a batch of which Resend would send only a part"));
        }
        return Err(invalid(run, EMAIL_SEND, problem).await);
    }
    let idempotency = Idempotency::in_header(parts.headers.get("idempotency-key"));
    let ids = outgoing::send(run, &messages, idempotency).await?;
    let sent: Value = ids.iter().map(|id| json!({"id": uuid_of(id), "label": LABEL})).collect();
    let body = if is_batch { json!({"data": sent}) } else { sent[0].clone() };
    Ok(json_response(200, body.to_string()))
}

/// Resend's ids are UUIDs. This one ends in the number of the message.
fn uuid_of(id: &str) -> String {
    format!("00000000-0000-4000-8000-{:0>12}", id.trim_start_matches("msg_"))
}

fn error(status: u16, message: &str) -> Value {
    let name = match status {
        409 => "invalid_idempotent_request",
        429 => "rate_limit_exceeded",
        500.. => "application_error",
        _ => "validation_error",
    };
    json!({"statusCode": status, "name": name, "message": message})
}

impl Addresses {
    fn parse(&self) -> Vec<Address> {
        match self {
            Self::None => Vec::new(),
            Self::One(text) => Address::parse_list(text),
            Self::Several(texts) => texts.iter().flat_map(|text| Address::parse_list(text)).collect(),
        }
    }
}

impl Email {
    /// The reason why Resend would refuse this message, if it would.
    fn problem(&self) -> Option<&'static str> {
        if self.to.parse().is_empty() {
            Some("Give a recipient in `to`.")
        } else if self.template.is_some() {
            None
        } else if self.from.parse().is_empty() || self.subject.is_none() {
            Some("Give `from` and `subject`.")
        } else if self.text.is_none() && self.html.is_none() {
            Some("Give `text`, `html` or a `template`.")
        } else {
            None
        }
    }

    fn message(&self) -> Result<OutgoingMessage, MailFailure> {
        check_other_fields(API, &self.other, &["tags", "topic_id"])?;
        let mut message = OutgoingMessage {
            subject: self.subject.clone().unwrap_or_default(),
            ..OutgoingMessage::default()
        };
        message.add_address_header("From", &self.from.parse());
        message.add_recipients("To", &self.to.parse());
        message.add_recipients("Cc", &self.cc.parse());
        message.add_recipients("Bcc", &self.bcc.parse());
        message.add_address_header("Reply-To", &self.reply_to.parse());
        message.headers.extend(self.headers.iter().map(|(name, value)| Header::new(name, value)));
        message.plain_parts.extend(self.text.clone());
        message.html_parts.extend(self.html.clone());
        if let Some(template) = &self.template {
            message.plain_parts.push(template_text(&template.id, &template.variables));
        }
        for file in &self.attachments {
            let content = match &file.content {
                Some(FileContent::Base64(text)) => decode_base64(text)?,
                Some(FileContent::Bytes(data) | FileContent::Buffer { data }) => data.clone(),
                None => {
                    return Err(MailFailure::not_simulated("an attachment that Resend fetches from a URL"));
                }
            };
            message
                .attachments
                .push(Attachment::new(file.filename.as_deref().unwrap_or("attachment"), &content));
        }
        Ok(message)
    }
}
