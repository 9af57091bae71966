//! Turns IMAP's search keys and sets of message numbers into conditions.

use std::ops::RangeInclusive;

use imap_codec::imap_types::datetime::NaiveDate;
use imap_codec::imap_types::search::SearchKey;
use imap_codec::imap_types::sequence::{SeqOrUid, Sequence, SequenceSet};

use super::command::text_of;
use crate::hosts::mail::MailFailure;
use crate::hosts::mail::mailbox::{ListedMessage, SEEN};
use crate::hosts::mail::search::{Condition, DAY, gmail_label, parse_gmail_query, start_of_day};

/// Whether the message numbers in a command are sequence numbers or UIDs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbering {
    /// Positions in the folder, from 1.
    Sequence,
    /// A UID is the message's number in the whole mailbox.
    Uid,
}

impl Numbering {
    pub(super) fn of(uid: bool) -> Self {
        if uid { Self::Uid } else { Self::Sequence }
    }

    /// The number of the entry at `index`.
    pub(super) fn number(self, entries: &[ListedMessage], index: usize) -> u32 {
        match self {
            Self::Sequence => index as u32 + 1,
            Self::Uid => entries[index].view.number,
        }
    }

    /// The indexes of the entries that `set` names. A number that no message has is skipped.
    pub(super) fn select(self, entries: &[ListedMessage], set: &SequenceSet) -> Vec<usize> {
        let Some(last) = entries.len().checked_sub(1) else { return Vec::new() };
        let value = |number: &SeqOrUid| match number {
            SeqOrUid::Value(number) => number.get(),
            SeqOrUid::Asterisk => self.number(entries, last),
        };
        let range = |sequence: &Sequence| match sequence {
            Sequence::Single(only) => value(only)..=value(only),
            Sequence::Range(a, b) => value(a).min(value(b))..=value(a).max(value(b)),
        };
        let ranges: Vec<RangeInclusive<u32>> = set.0.as_ref().iter().map(range).collect();
        (0..=last)
            .filter(|index| ranges.iter().any(|range| range.contains(&self.number(entries, *index))))
            .collect()
    }
}

/// The condition that all of `keys` hold, in a folder of `entries`.
pub(super) fn all_of(keys: &[SearchKey<'_>], entries: &[ListedMessage]) -> Result<Condition, MailFailure> {
    Ok(Condition::All(keys.iter().map(|key| condition(key, entries)).collect::<Result<_, _>>()?))
}

fn condition(key: &SearchKey<'_>, entries: &[ListedMessage]) -> Result<Condition, MailFailure> {
    let among = |numbering: Numbering, set: &SequenceSet| {
        let numbers = numbering.select(entries, set).into_iter().map(|index| entries[index].view.number);
        Condition::Any(numbers.map(|number| Condition::Numbers(number..=number)).collect())
    };
    Ok(match key {
        SearchKey::And(keys) => all_of(keys.as_ref(), entries)?,
        SearchKey::Or(a, b) => Condition::Any(vec![condition(a, entries)?, condition(b, entries)?]),
        SearchKey::Not(key) => condition(key, entries)?.negated(),
        SearchKey::All => Condition::ALWAYS,
        SearchKey::SequenceSet(set) => among(Numbering::Sequence, set),
        SearchKey::Uid(set) => among(Numbering::Uid, set),
        SearchKey::From(text) => Condition::header("From", &text_of(text)),
        SearchKey::To(text) => Condition::header("To", &text_of(text)),
        SearchKey::Cc(text) => Condition::header("Cc", &text_of(text)),
        SearchKey::Bcc(text) => Condition::header("Bcc", &text_of(text)),
        SearchKey::Subject(text) => Condition::header("Subject", &text_of(text)),
        SearchKey::Header(name, text) => header(&text_of(name), &text_of(text))?,
        SearchKey::Body(text) => Condition::Body(text_of(text)),
        SearchKey::Text(text) => Condition::Text(text_of(text)),
        // A message counts as recent until it is seen.
        SearchKey::Seen | SearchKey::Old => Condition::flag(SEEN),
        SearchKey::Unseen | SearchKey::New | SearchKey::Recent => Condition::flag(SEEN).negated(),
        SearchKey::Answered => Condition::flag("\\Answered"),
        SearchKey::Unanswered => Condition::flag("\\Answered").negated(),
        SearchKey::Flagged => Condition::flag("\\Flagged"),
        SearchKey::Unflagged => Condition::flag("\\Flagged").negated(),
        SearchKey::Draft => Condition::flag("\\Draft"),
        SearchKey::Undraft => Condition::flag("\\Draft").negated(),
        SearchKey::Deleted => Condition::NEVER,
        SearchKey::Undeleted => Condition::ALWAYS,
        SearchKey::Keyword(name) => Condition::flag(name.as_ref()),
        SearchKey::Unkeyword(name) => Condition::flag(name.as_ref()).negated(),
        SearchKey::Since(date) | SearchKey::SentSince(date) => Condition::Since(start_of(date)?),
        SearchKey::Before(date) | SearchKey::SentBefore(date) => Condition::Before(start_of(date)?),
        SearchKey::On(date) | SearchKey::SentOn(date) => {
            Condition::All(vec![Condition::Since(start_of(date)?), Condition::Before(start_of(date)? + DAY)])
        }
        SearchKey::Larger(_) | SearchKey::Smaller(_) => {
            return Err(MailFailure::not_simulated("an IMAP search by size"));
        }
    })
}

/// A search in a header, or for one of Gmail's attributes, which arrive as headers.
fn header(name: &str, text: &str) -> Result<Condition, MailFailure> {
    Ok(match name.to_uppercase().as_str() {
        "X-GM-THRID" => text.parse().map_or(Condition::NEVER, Condition::Thread),
        "X-GM-MSGID" => text.parse().map_or(Condition::NEVER, |number| Condition::Numbers(number..=number)),
        "X-GM-RAW" => parse_gmail_query(text)?,
        "X-GM-LABELS" => gmail_label(text.trim_start_matches('\\'))
            .ok_or_else(|| MailFailure::not_simulated("a Gmail label of the user's own"))?,
        _ => Condition::header(name, text),
    })
}

fn start_of(date: &NaiveDate) -> Result<i64, MailFailure> {
    start_of_day(&date.as_ref().to_string())
        .ok_or_else(|| MailFailure::not_simulated("an IMAP search by a date out of range"))
}
