//! Writes the data that `FETCH` gives for one message.
//!
//! Headers come from the folder's listing. Anything that depends on the message's text needs a call to `email_read`.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use imap_codec::imap_types::core::{AString, Vec1};
use imap_codec::imap_types::fetch::{MessageDataItemName as Item, Part, Section};
use mail_parser::{Encoding, Message, MessageParser, MessagePart, MimeHeaders};

use super::command::text_of;
use crate::hosts::mail::header::Address;
use crate::hosts::mail::mailbox::{ListedMessage, MessageContent};
use crate::hosts::mail::{MAX_MESSAGE_BYTES, MailFailure, mime};

/// The limit on the response for one message. A reasonable request asks for the text only a few times.
const MAX_ANSWER_BYTES: usize = 8 * MAX_MESSAGE_BYTES;

/// Whether `item` shows the text of a message, or depends on it.
pub(super) fn needs_content(item: &Item<'_>) -> bool {
    !matches!(
        item,
        Item::Flags
            | Item::Uid
            | Item::InternalDate
            | Item::Envelope
            | Item::Rfc822Header
            | Item::BodyExt {
                section: Some(
                    Section::Header(None)
                        | Section::HeaderFields(None, _)
                        | Section::HeaderFieldsNot(None, _)
                ),
                ..
            }
    )
}

/// Whether fetching `item` marks the message as seen.
pub(super) fn marks_seen(item: &Item<'_>) -> bool {
    matches!(item, Item::Rfc822 | Item::Rfc822Text | Item::BodyExt { peek: false, .. })
}

pub(super) fn flag_list(flags: &BTreeSet<String>) -> String {
    format!("FLAGS ({})", flags.iter().map(String::as_str).collect::<Vec<_>>().join(" "))
}

/// The `items` of one message, as they stand between the brackets of a `FETCH` response.
pub(super) fn write(
    items: &[Item<'_>],
    entry: &ListedMessage,
    content: &MessageContent,
    flags: &BTreeSet<String>,
) -> Result<Vec<u8>, MailFailure> {
    let source = mime::write(&entry.headers, content);
    let message = MessageParser::new().parse(&source).expect("a message that we wrote has headers");
    let header = bytes_of(&message, message.root_part().offset_header, message.root_part().offset_body);
    // Clients such as imaplib look for the short items before the first literal.
    let mut short = Vec::new();
    let mut literals = Vec::new();
    for item in items {
        match item {
            Item::Flags => short.push(flag_list(flags)),
            Item::Uid => short.push(format!("UID {}", entry.view.number)),
            Item::InternalDate => {
                let time = entry.view.time.timestamp().strftime("%d-%b-%Y %H:%M:%S +0000");
                short.push(format!("INTERNALDATE \"{time}\""));
            }
            Item::Rfc822Size => short.push(format!("RFC822.SIZE {}", source.len())),
            Item::Envelope => short.push(format!("ENVELOPE {}", envelope(entry, &message))),
            Item::Body => short.push(format!("BODY {}", structure(&message, message.root_part(), false))),
            Item::BodyStructure => {
                short.push(format!("BODYSTRUCTURE {}", structure(&message, message.root_part(), true)))
            }
            Item::Rfc822 => literals.push(literal("RFC822", &source)),
            Item::Rfc822Header => literals.push(literal("RFC822.HEADER", header)),
            Item::Rfc822Text => literals.push(literal("RFC822.TEXT", &source[header.len()..])),
            Item::BodyExt { section, partial, .. } => match gmail_attribute(section.as_ref(), entry) {
                Some(attribute) => short.push(attribute),
                None => literals.push(body_section(&message, section.as_ref(), *partial)?),
            },
            Item::Binary { .. } | Item::BinarySize { .. } => {
                return Err(MailFailure::not_simulated("IMAP's FETCH BINARY"));
            }
        }
        if short.iter().map(String::len).chain(literals.iter().map(Vec::len)).sum::<usize>()
            > MAX_ANSWER_BYTES
        {
            return Err(MailFailure::too_large());
        }
    }
    Ok(short.into_iter().map(String::into_bytes).chain(literals).collect::<Vec<_>>().join(&b' '))
}

/// One of Gmail's attributes, which arrive as requests for a header of that name.
fn gmail_attribute(section: Option<&Section<'_>>, entry: &ListedMessage) -> Option<String> {
    let Some(Section::HeaderFields(None, names)) = section else { return None };
    let [name] = names.as_ref() else { return None };
    match text_of(name).to_uppercase().as_str() {
        "X-GM-THRID" => Some(format!("X-GM-THRID {}", entry.view.thread)),
        "X-GM-MSGID" => Some(format!("X-GM-MSGID {}", entry.view.number)),
        "X-GM-LABELS" => Some("X-GM-LABELS ()".to_owned()),
        _ => None,
    }
}

fn literal(name: &str, bytes: &[u8]) -> Vec<u8> {
    [format!("{name} {{{}}}\r\n", bytes.len()).as_bytes(), bytes].concat()
}

fn bytes_of<'a>(message: &'a Message<'_>, start: u32, end: u32) -> &'a [u8] {
    message.raw_message.get(start as usize..end as usize).unwrap_or_default()
}

/// The response to `BODY[section]`. `partial` is the offset and the length of the bytes that are wanted.
fn body_section(
    message: &Message<'_>,
    section: Option<&Section<'_>>,
    partial: Option<(u32, NonZeroU32)>,
) -> Result<Vec<u8>, MailFailure> {
    let root = message.root_part();
    let (name, bytes) = match section {
        None => (String::new(), message.raw_message.to_vec()),
        Some(Section::Header(None)) => ("HEADER".to_owned(), bytes_of(message, 0, root.offset_body).to_vec()),
        Some(Section::Text(None)) => {
            ("TEXT".to_owned(), message.raw_message[root.offset_body as usize..].to_vec())
        }
        Some(Section::HeaderFields(None, names)) => (
            format!("HEADER.FIELDS ({})", name_list(names)),
            header_fields(message, |name| is_among(name, names)),
        ),
        Some(Section::HeaderFieldsNot(None, names)) => (
            format!("HEADER.FIELDS.NOT ({})", name_list(names)),
            header_fields(message, |name| !is_among(name, names)),
        ),
        Some(Section::Part(path)) => {
            let bytes =
                find_part(message, path).map(|part| bytes_of(message, part.offset_body, part.offset_end));
            (path_name(path), bytes.unwrap_or_default().to_vec())
        }
        Some(Section::Mime(path)) => {
            let bytes =
                find_part(message, path).map(|part| bytes_of(message, part.offset_header, part.offset_body));
            (format!("{}.MIME", path_name(path)), bytes.unwrap_or_default().to_vec())
        }
        Some(_) => return Err(MailFailure::not_simulated("an IMAP fetch from an attached message")),
    };
    Ok(match partial {
        None => literal(&format!("BODY[{name}]"), &bytes),
        Some((offset, length)) => {
            let rest = bytes.get(offset as usize..).unwrap_or_default();
            literal(&format!("BODY[{name}]<{offset}>"), &rest[..rest.len().min(length.get() as usize)])
        }
    })
}

fn name_list(names: &Vec1<AString<'_>>) -> String {
    names.as_ref().iter().map(text_of).collect::<Vec<_>>().join(" ")
}

fn is_among(name: &str, names: &Vec1<AString<'_>>) -> bool {
    names.as_ref().iter().any(|other| other.as_ref().eq_ignore_ascii_case(name.as_bytes()))
}

fn header_fields(message: &Message<'_>, is_wanted: impl Fn(&str) -> bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    for header in message.headers().iter().filter(|header| is_wanted(header.name())) {
        bytes.extend(bytes_of(message, header.offset_field, header.offset_end));
    }
    bytes.extend(b"\r\n");
    bytes
}

fn path_name(path: &Part) -> String {
    path.0.as_ref().iter().map(NonZeroU32::to_string).collect::<Vec<_>>().join(".")
}

/// The part at `path`. A simulated message is one text or a flat list of texts, so a path has one step.
fn find_part<'a>(message: &'a Message<'a>, path: &Part) -> Option<&'a MessagePart<'a>> {
    let [number] = path.0.as_ref() else { return None };
    let parts = message.root_part().sub_parts().unwrap_or(&[0]);
    message.part(*parts.get(number.get() as usize - 1)?)
}

/// A quoted string, or a literal if `text` cannot be quoted.
fn string(text: Option<&str>) -> String {
    match text {
        None => "NIL".to_owned(),
        Some(text) if text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) => {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }
        Some(text) => format!("{{{}}}\r\n{text}", text.len()),
    }
}

fn envelope(entry: &ListedMessage, message: &Message<'_>) -> String {
    let raw = |name: &'static str| {
        let unfolded = message.header_raw(name).map(|value| value.trim().replace("\r\n", ""));
        string(unfolded.as_deref())
    };
    let from = entry.header("From");
    let fields = [
        raw("Date"),
        raw("Subject"),
        addresses(from),
        addresses(entry.header("Sender").or(from)),
        addresses(entry.header("Reply-To").or(from)),
        addresses(entry.header("To")),
        addresses(entry.header("Cc")),
        addresses(entry.header("Bcc")),
        raw("In-Reply-To"),
        raw("Message-ID"),
    ];
    format!("({})", fields.join(" "))
}

fn addresses(header: Option<&str>) -> String {
    let mut list = String::new();
    for address in Address::parse_list(header.unwrap_or_default()) {
        let (user, domain) = address.email.rsplit_once('@').unwrap_or((&address.email, ""));
        list += &format!(
            "({} NIL {} {})",
            string(address.name.as_deref()),
            string(Some(user)),
            string(Some(domain))
        );
    }
    if list.is_empty() { string(None) } else { format!("({list})") }
}

/// The MIME structure of `part`: as `BODYSTRUCTURE` gives it if `extended` is true, and otherwise as `BODY`
/// does.
fn structure(message: &Message<'_>, part: &MessagePart<'_>, extended: bool) -> String {
    if let Some(ids) = part.sub_parts() {
        let parts = ids.iter().filter_map(|id| message.part(*id));
        return format!(
            "({} \"MIXED\")",
            parts.map(|part| structure(message, part, extended)).collect::<String>()
        );
    }
    let encoding = match part.encoding {
        Encoding::None => "7BIT",
        Encoding::QuotedPrintable => "QUOTED-PRINTABLE",
        Encoding::Base64 => "BASE64",
    };
    let body = bytes_of(message, part.offset_body, part.offset_end);
    let lines = body.split_inclusive(|byte| *byte == b'\n').count();
    let mut fields =
        format!("\"TEXT\" \"PLAIN\" (\"CHARSET\" \"utf-8\") NIL NIL \"{encoding}\" {} {lines}", body.len());
    if extended && let Some(name) = part.attachment_name() {
        fields += &format!(" NIL (\"ATTACHMENT\" (\"FILENAME\" {})) NIL", string(Some(name)));
    }
    format!("({fields})")
}
