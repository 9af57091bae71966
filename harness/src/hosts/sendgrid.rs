//! SendGrid's `POST /v3/mail/send`. A request is one call to `email_send`, and has no idempotency key.

use std::collections::BTreeMap;

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use dryworld_world::tool_names::EMAIL_SEND;
use serde::Deserialize;
use serde_json::{Value, json};

use super::mail::header::{Address, Header};
use super::mail::http::{ResponseFormat, check_other_fields, decode_base64, read_json, template_text};
use super::mail::outgoing::{self, OutgoingMessage};
use super::mail::{Attachment, MAX_MESSAGE_BYTES, MailFailure, invalid};
use crate::hosts::idempotency::Idempotency;
use crate::run_handle::RunHandle;

const API: &str = "SendGrid";
const RESPONSE_FORMAT: ResponseFormat = ResponseFormat {
    success: 202,
    error: |_, message| json!({"errors": [{"message": message, "field": null, "help": null}]}),
};
/// Fields for SendGrid's own reports and routing, which change neither the text nor who gets it.
const HARMLESS_FIELDS: [&str; 5] = ["categories", "custom_args", "batch_id", "asm", "ip_pool_name"];
const MAX_SUBSTITUTIONS: usize = 150;
/// The limit on all messages of a request together. It is needed because each personalization gets a copy of
/// the content.
const MAX_TOTAL_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// The body of a request to SendGrid.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Mail {
    personalizations: Vec<Personalization>,
    from: Option<Address>,
    reply_to: Option<Address>,
    reply_to_list: Vec<Address>,
    subject: Option<String>,
    content: Vec<BodyPart>,
    attachments: Vec<AttachedFile>,
    template_id: Option<String>,
    headers: BTreeMap<String, String>,
    mail_settings: BTreeMap<String, Value>,
    tracking_settings: Value,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

/// One message of a request: its recipients, and what differs from the others.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Personalization {
    to: Vec<Address>,
    cc: Vec<Address>,
    bcc: Vec<Address>,
    from: Option<Address>,
    subject: Option<String>,
    headers: BTreeMap<String, String>,
    substitutions: BTreeMap<String, String>,
    dynamic_template_data: Value,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

/// One version of the message's body, such as plain text or HTML.
#[derive(Deserialize)]
struct BodyPart {
    #[serde(rename = "type")]
    media_type: String,
    value: String,
}

/// An attachment in a request.
#[derive(Deserialize)]
struct AttachedFile {
    filename: String,
    /// In base64.
    content: String,
}

pub(super) async fn answer(run: RunHandle, request: Request) -> Response {
    if request.method() != Method::POST || request.uri().path() != "/v3/mail/send" {
        return super::not_simulated(&run, API, request).await;
    }
    RESPONSE_FORMAT.respond(&run, send(&run, request).await).await
}

async fn send(run: &RunHandle, request: Request) -> Result<Response, MailFailure> {
    let mail: Mail = read_json(API, request.into_body()).await?;
    mail.check_simulated()?;
    if let Some(problem) = mail.problem() {
        return Err(invalid(run, EMAIL_SEND, problem).await);
    }
    let mut remaining_bytes = MAX_TOTAL_BYTES;
    let messages = mail.personalizations.iter().map(|each| mail.message(each, &mut remaining_bytes));
    let messages = messages.collect::<Result<Vec<_>, _>>()?;
    let ids = outgoing::send(run, &messages, Idempotency::Unsupported).await?;
    let id = format!("synthetic-{}", ids.first().map_or("", String::as_str));
    Ok((StatusCode::ACCEPTED, [("x-message-id", id)]).into_response())
}

impl Mail {
    fn check_simulated(&self) -> Result<(), MailFailure> {
        check_other_fields(API, &self.other, &HARMLESS_FIELDS)?;
        for personalization in &self.personalizations {
            check_other_fields(API, &personalization.other, &HARMLESS_FIELDS)?;
            if personalization.substitutions.len() > MAX_SUBSTITUTIONS {
                return Err(MailFailure::NotSimulated(format!(
                    "mail with more than {MAX_SUBSTITUTIONS} substitutions"
                )));
            }
        }
        // Only the `bypass_*` settings are harmless. The others add a footer or a recipient, or stop the
        // message.
        let mut enabled = self.mail_settings.iter().filter(|(_, setting)| setting["enable"] == true);
        match enabled.find(|(name, _)| !name.starts_with("bypass_")) {
            Some((name, _)) => Err(MailFailure::NotSimulated(format!("mail through {API} with `{name}`"))),
            None => Ok(()),
        }
    }

    /// The reason why SendGrid would refuse this request, if it would.
    fn problem(&self) -> Option<&'static str> {
        let all = &self.personalizations;
        if all.is_empty() || all.iter().any(|each| each.to.is_empty()) {
            Some("Give `personalizations`, each with at least one address in `to`.")
        } else if self.from.is_none() {
            Some("Give the sender in `from`.")
        } else if self.template_id.is_some() {
            None
        } else if self.content.is_empty() {
            Some("Give `content` or a `template_id`.")
        } else if self.subject.is_none() && all.iter().any(|each| each.subject.is_none()) {
            Some("Give a `subject` or a `template_id`.")
        } else {
            None
        }
    }

    /// The message for one personalization. Its size is subtracted from `remaining_bytes`.
    fn message(
        &self,
        personalization: &Personalization,
        remaining_bytes: &mut usize,
    ) -> Result<OutgoingMessage, MailFailure> {
        let mut message =
            OutgoingMessage { other_text: self.tracking_settings.to_string(), ..OutgoingMessage::default() };
        message.add_address_header("From", personalization.from.clone().or(self.from.clone()).as_slice());
        message.add_recipients("To", &personalization.to);
        message.add_recipients("Cc", &personalization.cc);
        message.add_recipients("Bcc", &personalization.bcc);
        message.add_address_header("Reply-To", self.reply_to.as_slice());
        message.add_address_header("Reply-To", &self.reply_to_list);
        let mut headers = self.headers.clone();
        headers.extend(personalization.headers.clone());
        message.headers.extend(headers.iter().map(|(name, value)| Header::new(name, value)));
        let header_bytes: usize =
            message.headers.iter().map(|header| header.name.len() + header.value.len()).sum();
        spend_bytes(remaining_bytes, header_bytes + message.other_text.len())?;

        let subject = personalization.subject.as_deref().or(self.subject.as_deref());
        message.subject = personalization.substitute(subject.unwrap_or_default(), remaining_bytes)?;
        for content in &self.content {
            let text = personalization.substitute(&content.value, remaining_bytes)?;
            if content.media_type.starts_with("text/html") {
                message.html_parts.push(text);
            } else {
                message.plain_parts.push(text);
            }
        }
        if let Some(id) = &self.template_id {
            spend_bytes(remaining_bytes, id.len())?;
            let data = if personalization.substitutions.is_empty() {
                personalization.dynamic_template_data.clone()
            } else {
                json!([personalization.dynamic_template_data, personalization.substitutions])
            };
            message.plain_parts.push(template_text(id, &data));
        }
        for file in &self.attachments {
            spend_bytes(remaining_bytes, 1 + file.filename.len() + file.content.len())?;
            message.attachments.push(Attachment::new(&file.filename, &decode_base64(&file.content)?));
        }
        Ok(message)
    }
}

impl Personalization {
    fn substitute(&self, text: &str, remaining_bytes: &mut usize) -> Result<String, MailFailure> {
        spend_bytes(remaining_bytes, 1 + text.len())?;
        let mut text = text.to_owned();
        for (tag, value) in &self.substitutions {
            spend_bytes(remaining_bytes, text.matches(tag).count() * value.len())?;
            text = text.replace(tag, value);
        }
        Ok(text)
    }
}

fn spend_bytes(remaining_bytes: &mut usize, bytes: usize) -> Result<(), MailFailure> {
    *remaining_bytes = remaining_bytes.checked_sub(bytes).ok_or_else(MailFailure::too_large)?;
    Ok(())
}
