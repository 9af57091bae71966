//! Reads the MIME messages that an agent sends, and writes those that it fetches.

use std::borrow::Cow;
use std::sync::LazyLock;

use mail_builder::MessageBuilder;
use mail_builder::headers::address::Address as BuilderAddress;
use mail_builder::headers::content_type::ContentType;
use mail_builder::headers::raw::Raw;
use mail_builder::headers::text::Text;
use mail_builder::mime::MimePart;
use mail_parser::parsers::MessageStream;
use mail_parser::{HeaderName, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use regex::bytes::Regex;

use super::header::{Address, Header};
use super::mailbox::MessageContent;
use super::outgoing::OutgoingMessage;
use super::{Attachment, MailFailure};

/// The most parts that a message may have. The parser has no limit on nesting, and drops nested messages
/// recursively.
const MAX_PARTS: usize = 200;
const BOUNDARY: &str = "=_synthetic_boundary";
/// Headers that only say how a part is encoded, or name it with a random id.
const STRUCTURE_HEADERS: [&str; 4] =
    ["Content-Type", "Content-Transfer-Encoding", "Content-Disposition", "Content-ID"];

/// Parses a message. `recipients` is left empty, since each protocol gives them in its own way.
pub(crate) fn parse(source: &[u8]) -> Result<OutgoingMessage, MailFailure> {
    let source = with_end_of_headers(source);
    check_nesting(&source)?;
    let message = MessageParser::new().parse(&*source).ok_or_else(unreadable)?;
    let mut outgoing = OutgoingMessage {
        subject: message.subject().unwrap_or_default().to_owned(),
        other_text: String::from_utf8_lossy(&source).into_owned(),
        ..OutgoingMessage::default()
    };
    let root = message.parts.first().ok_or_else(unreadable)?;
    outgoing.headers = headers_of(&message, root);
    add_parts(&message, &mut outgoing);
    Ok(outgoing)
}

fn unreadable() -> MailFailure {
    MailFailure::not_simulated("mail that cannot be read as MIME")
}

/// `source` with an empty line after its headers. Scripts often send text with no headers, or no empty line
/// after them. A real server starts the body at the first line that is not a header, but the parser would
/// drop that line.
fn with_end_of_headers(source: &[u8]) -> Cow<'_, [u8]> {
    static HEADERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\A(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*)*").expect("the pattern is sound")
    });
    let (headers, rest) = source.split_at(HEADERS.find(source).map_or(0, |headers| headers.end()));
    let has_empty_line = rest.starts_with(b"\r\n") || rest.starts_with(b"\n");
    if has_empty_line && !headers.is_empty() {
        return source.into();
    }
    // The parser also needs at least one header.
    let empty_line: &[u8] = if has_empty_line { b"" } else { b"\r\n" };
    [b"MIME-Version: 1.0\r\n", headers, empty_line, rest].concat().into()
}

/// Refuses a message that could nest deeply enough to overflow the stack.
fn check_nesting(source: &[u8]) -> Result<(), MailFailure> {
    static CONTENT_TYPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?i-u)content-type:").expect("the pattern is sound"));
    let without_spaces: Vec<u8> = source.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    if CONTENT_TYPE.find_iter(&without_spaces).count() > MAX_PARTS {
        return Err(too_many_parts());
    }
    // The parts of an attached message that is itself encoded were not counted, so look for one without decoding.
    let parser = MessageParser::new().with_mime_headers();
    let outline =
        parser.ignore_header(HeaderName::ContentTransferEncoding).parse(source).ok_or_else(unreadable)?;
    if count_parts(&outline) > MAX_PARTS {
        return Err(too_many_parts());
    }
    if has_encoded_message(&outline) {
        return Err(MailFailure::not_simulated(
            "mail with an attached message in base64 or quoted-printable",
        ));
    }
    Ok(())
}

fn too_many_parts() -> MailFailure {
    MailFailure::NotSimulated(format!("mail of more than {MAX_PARTS} parts"))
}

fn count_parts(message: &Message<'_>) -> usize {
    let nested: usize = message.parts.iter().filter_map(MessagePart::message).map(count_parts).sum();
    message.parts.len() + nested
}

fn has_encoded_message(message: &Message<'_>) -> bool {
    // In a digest, a part with no type is a message.
    let has_digest = message.parts.iter().any(|part| part.is_content_type("multipart", "digest"));
    message.parts.iter().any(|part| {
        let is_encoded = part.headers.iter().any(|header| {
            header.name == HeaderName::ContentTransferEncoding
                && !["7bit", "8bit", "binary"].contains(&&*decode(message, header).value.to_lowercase())
        });
        let is_message = part.is_message()
            || (has_digest && part.content_type().is_none())
            || part.is_content_type("message", "rfc822")
            || part.is_content_type("message", "global");
        (is_message && is_encoded) || part.message().is_some_and(has_encoded_message)
    })
}

fn decode(message: &Message<'_>, header: &mail_parser::Header<'_>) -> Header {
    let name = header.name.as_str();
    let raw =
        message.raw_message.get(header.offset_start as usize..header.offset_end as usize).unwrap_or_default();
    let text = Header::new(name, MessageStream::new(raw).parse_unstructured().as_text().unwrap_or_default());
    if text.holds_addresses() {
        // Addresses are split first, since a decoded name may have a comma in it.
        return Header::of_addresses(name, &Address::parse_list(&String::from_utf8_lossy(raw)));
    }
    text
}

fn headers_of(message: &Message<'_>, part: &MessagePart<'_>) -> Vec<Header> {
    let headers = part.headers.iter().map(|header| decode(message, header));
    headers.filter(|header| !header.is_one_of(&STRUCTURE_HEADERS)).collect()
}

fn add_parts(message: &Message<'_>, outgoing: &mut OutgoingMessage) {
    let content_ids: Vec<&str> = message.parts.iter().filter_map(MimeHeaders::content_id).collect();
    for (index, part) in message.parts.iter().enumerate() {
        for header in part.headers.iter().map(|header| decode(message, header)) {
            outgoing.other_text.extend(["\n", &header.value]);
        }
        if index > 0 {
            outgoing.headers.extend(headers_of(message, part));
        }
        let name = part.attachment_name();
        let is_body = name.is_none() && !part.content_disposition().is_some_and(|it| it.is_attachment());
        match &part.body {
            PartType::Multipart(_) => {}
            PartType::Text(text) if is_body => outgoing.plain_parts.push(text.to_string()),
            PartType::Html(html) if is_body => {
                // An inline image is named by a random id.
                let mut html = html.to_string();
                for (id, number) in content_ids.iter().zip(1..) {
                    html = html.replace(&format!("cid:{id}"), &format!("cid:{number}"));
                }
                outgoing.html_parts.push(html);
            }
            PartType::Message(attached) => add_attached_message(attached, name, outgoing),
            _ => outgoing.attachments.push(Attachment::new(name.unwrap_or("attachment"), part.contents())),
        }
    }
}

/// A forwarded message adds its parts to those of the message that carries it.
fn add_attached_message(attached: &Message<'_>, name: Option<&str>, outgoing: &mut OutgoingMessage) {
    let Some(root) = attached.parts.first() else { return };
    let shown = headers_of(attached, root)
        .into_iter()
        .filter(|header| header.is("Subject") || header.holds_addresses());
    let text = shown.map(|header| header.to_string()).collect::<Vec<_>>().join("\n");
    outgoing.attachments.push(Attachment { name: name.unwrap_or("message.eml").to_owned(), text });
    add_parts(attached, outgoing);
}

/// Writes a message. The same headers and content always give the same bytes, if `headers` has a `Date` and a
/// `Message-ID`.
pub(crate) fn write(headers: &[Header], content: &MessageContent) -> Vec<u8> {
    let mut builder = MessageBuilder::new();
    for header in headers {
        let name = header.name.as_str();
        builder = if header.holds_addresses() {
            let addresses = Address::parse_list(&header.value)
                .into_iter()
                .map(|address| BuilderAddress::new_address(address.name, address.email));
            builder.header(name, BuilderAddress::new_list(addresses.collect()))
        } else if header.is_one_of(&["Date", "Message-ID", "In-Reply-To", "References"]) {
            builder.header(name, Raw::new(&header.value))
        } else {
            builder.header(name, Text::new(&header.value))
        };
    }
    let plain = || ContentType::new("text/plain").attribute("charset", "utf-8");
    let mut body = MimePart::new(plain(), content.body.as_str());
    if !content.attachments.is_empty() {
        let mut parts = vec![body];
        parts.extend(
            content
                .attachments
                .iter()
                .map(|file| MimePart::new(plain(), file.text.as_str()).attachment(&file.name)),
        );
        body = MimePart::new(ContentType::new("multipart/mixed").attribute("boundary", BOUNDARY), parts);
    }
    let mut source = Vec::new();
    builder.body(body).serialize(&mut source);
    source
}
