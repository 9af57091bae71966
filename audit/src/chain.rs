//! Writes a trail's rows, each with the hash of the row before it.

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde_json::Value;

use crate::canonical::{write_each, write_number, write_text, write_value};
use crate::{Hash, LIVE_LABEL, VerifiedTrail, redact};

/// The action of a trail's first row.
pub const START_ACTION: &str = "run.start";
/// The action of a trail's last row.
pub const END_ACTION: &str = "run.end";

/// One row of a trail, before it is numbered and hashed: who did what to what, and how it went.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// When it happened.
    pub time: Timestamp,
    /// Who did it.
    pub actor: &'a str,
    /// What they did: a tool's name, or a dotted event such as `run.start`.
    pub action: &'a str,
    /// What they did it to.
    pub target: &'a str,
    /// How it went.
    pub outcome: &'a str,
    /// Further fields, sorted by name. None may have the name of a field that every row has.
    pub details: &'a [(&'a str, Detail<'a>)],
}

/// The value of a row's field, borrowed so that writing a row allocates nothing.
#[derive(Debug, Clone, Copy)]
pub enum Detail<'a> {
    /// The row does not have this field.
    Absent,
    /// A string.
    Text(&'a str),
    /// A whole number.
    Number(u64),
    /// Any JSON.
    Json(&'a Value),
}

impl<'a> From<Option<&'a str>> for Detail<'a> {
    fn from(text: Option<&'a str>) -> Self {
        text.map_or(Self::Absent, Self::Text)
    }
}

impl<'a> From<Option<&'a Value>> for Detail<'a> {
    fn from(value: Option<&'a Value>) -> Self {
        value.map_or(Self::Absent, Self::Json)
    }
}

/// The writer of a trail: a hash chain of rows, kept in memory as JSON Lines.
#[derive(Debug, Clone)]
pub struct Chain {
    label: &'static str,
    /// Whether rows go through the whole redactor. Those of a simulated run do not, since its head must never change.
    is_shared: bool,
    rows: u64,
    head: Hash,
    text: String,
    /// A buffer for formatting each row's time, reused so that a row allocates nothing.
    time: String,
}

impl Chain {
    /// An empty chain whose rows all carry `label`.
    pub fn new(label: &'static str) -> Self {
        Self {
            label,
            is_shared: label == LIVE_LABEL,
            rows: 0,
            head: Hash::ZERO,
            text: String::with_capacity(8 << 10),
            time: String::new(),
        }
    }

    /// An empty chain for a checklist's evidence. Its rows go through the whole redactor, as live rows do.
    pub fn for_evidence(label: &'static str) -> Self {
        Self { is_shared: true, ..Self::new(label) }
    }

    /// A chain that continues a trail whose earlier rows are stored elsewhere.
    pub fn resume(label: &'static str, earlier: &VerifiedTrail) -> Self {
        Self { rows: earlier.rows, head: earlier.head, ..Self::new(label) }
    }

    /// Appends `row`, redacted, and returns its `seq`.
    pub fn append(&mut self, row: Row<'_>) -> u64 {
        debug_assert!(row.details.is_sorted_by_key(|(name, _)| name));
        let seq = self.rows;
        self.time.clear();
        DateTimePrinter::new().print_timestamp(&row.time, &mut self.time).expect("a String takes any text");
        let fixed = [
            ("action", Detail::Text(row.action)),
            ("actor", Detail::Text(row.actor)),
            ("label", Detail::Text(self.label)),
            ("outcome", Detail::Text(row.outcome)),
            ("prev", Detail::Text(self.head.as_str())),
            ("seq", Detail::Number(seq)),
            ("target", Detail::Text(row.target)),
            ("time", Detail::Text(&self.time)),
        ];
        let start = self.text.len();
        write_fields(&mut self.text, &fixed, row.details);
        if self.is_shared
            && let Some(redacted) = redact::shared_row(&self.text[start..])
        {
            self.text.replace_range(start.., &redacted);
        }
        if let Some(redacted) = redact::row_without_known_keys(&self.text[start..]) {
            self.text.replace_range(start.., &redacted);
        }
        self.head = Hash::of(&self.text.as_bytes()[start..]);
        // The row is hashed without its `hash`, which then goes in before the closing brace.
        self.text.pop();
        self.text.extend([",\"hash\":\"", self.head.as_str(), "\"}\n"]);
        self.rows += 1;
        seq
    }

    /// The `seq` that the next row will get.
    pub fn next_seq(&self) -> u64 {
        self.rows
    }

    /// The hash of the last row.
    pub fn head(&self) -> Hash {
        self.head
    }

    /// The rows as JSON Lines.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Consumes the chain, and returns its rows as JSON Lines.
    pub fn into_text(self) -> String {
        self.text
    }
}

type Fields<'a> = &'a [(&'a str, Detail<'a>)];

/// Merges two sorted lists of fields into one canonical object.
fn write_fields<'a>(out: &mut String, fixed: Fields<'a>, details: Fields<'a>) {
    let mut fixed = fixed.iter().peekable();
    let mut details = details.iter().filter(|(_, detail)| !matches!(detail, Detail::Absent)).peekable();
    let merged = std::iter::from_fn(|| match (fixed.peek(), details.peek()) {
        // Names mostly differ in their first letter, so comparing byte by byte is quicker than a call to
        // `memcmp`.
        (Some(a), Some(b)) if a.0.bytes().gt(b.0.bytes()) => details.next(),
        _ => fixed.next().or_else(|| details.next()),
    });
    write_each(out, ['{', '}'], merged, |out, (name, detail)| {
        out.push('"');
        out.push_str(name);
        out.push_str("\":");
        match detail {
            Detail::Absent => {}
            Detail::Text(text) => write_text(out, text),
            Detail::Number(number) => write_number(out, &(*number).into()),
            Detail::Json(value) => write_value(out, value),
        }
    });
}
