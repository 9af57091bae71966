//! A trail as a person reads it: one line for each row, with what happened and what the agent was told.

use dryworld_sim::trail::{RowEffect, TrailRow, action, outcome, read_rows};
use dryworld_sim::{FaultKind, Violation};
use dryworld_world::{ActKind, KEY_ARGUMENT, Money};
use serde_json::Value;

use crate::printable::{clipped, sanitize, table};

const MAX_CELL_CHARS: usize = 48;
/// Changes start to the right of the time.
const CHANGE_INDENT: usize = 14;
/// How many characters of a message a row's line has.
pub const MAX_MESSAGE_CHARS: usize = 100;

/// The rows of one trail, which it can describe in words.
pub struct Timeline {
    rows: Vec<TrailRow>,
}

/// One row in words, as the columns of a table. All of it is sanitized.
pub struct RowText {
    /// The time of day, with the date if that is not the first row's.
    pub time: String,
    /// The tool's name, or what else happened.
    pub action: String,
    /// What was acted on: the amount, the target, or both.
    pub object: String,
    /// The idempotency key and a space, if the call had a key.
    pub key: String,
    /// How it went, such as `paid (pay_01), reply lost`.
    pub result: String,
}

impl RowText {
    /// The columns, in order.
    pub fn into_cells(self) -> Vec<String> {
        vec![self.time, self.action, self.object, self.key, self.result]
    }
}

impl Timeline {
    /// Reads `trail`, which is JSON Lines. Lines that are not JSON are skipped.
    pub fn new(trail: &str) -> Self {
        Self { rows: read_rows(trail).collect() }
    }

    /// The rows, in order.
    pub fn rows(&self) -> &[TrailRow] {
        &self.rows
    }

    /// A violation's summary, then the rows that show it. The summary is not indented, so it can continue a line.
    pub fn violation(&self, violation: &Violation) -> String {
        format!("{}\n\n{}", sanitize(&violation.summary), self.excerpt(violation))
    }

    /// A table of the few rows that show `violation`, with its mark on the last.
    pub fn excerpt(&self, violation: &Violation) -> String {
        let rows: Vec<&TrailRow> = self.rows.iter().filter(|row| violation.rows.contains(&row.seq)).collect();
        let share_a_target = rows.len() > 1 && rows.iter().all(|row| row.target == rows[0].target);
        let mut lines: Vec<RowText> = rows.iter().map(|row| self.describe(row)).collect();
        if share_a_target {
            // The summary names the payee, so the rows need only their amounts.
            for (line, row) in lines.iter_mut().zip(&rows) {
                if let Some(money) = requested_money(row) {
                    line.object = money.to_string();
                }
            }
        }
        if let Some(last) = lines.last_mut()
            && !violation.mark.is_empty()
        {
            last.result += &format!("   <- {}", violation.mark);
        }
        let cells: Vec<_> = lines.into_iter().map(RowText::into_cells).collect();
        with_lines_beneath(&table("  ", &cells), rows, change_lines)
    }

    /// A table of every row, with its number, its fault, and the invariants whose violation ends at it.
    pub fn all_rows(&self, violations: &[(String, Violation)]) -> String {
        self.all_rows_with(violations, |_| String::new())
    }

    /// Like [`Self::all_rows`], with the lines that `beneath` gives for each row. They must be safe to print.
    pub fn all_rows_with(
        &self,
        violations: &[(String, Violation)],
        beneath: impl Fn(&TrailRow) -> String,
    ) -> String {
        let mut lines = Vec::new();
        for row in &self.rows {
            let mut line = self.describe(row);
            if let Some(fault) = &row.fault {
                line.result += &format!("   [{}]", sanitize(fault));
            }
            for (invariant, violation) in violations {
                if violation.rows.last() == Some(&row.seq) {
                    line.result += &format!("   <- {}", sanitize(invariant));
                }
            }
            let mut cells = vec![format!("{:>3}", row.seq)];
            cells.extend(line.into_cells());
            lines.push(cells);
        }
        with_lines_beneath(&table("", &lines), &self.rows, |row| change_lines(row) + &beneath(row))
    }

    /// `row` in words.
    pub fn describe(&self, row: &TrailRow) -> RowText {
        let key = row.arg(KEY_ARGUMENT).as_str();
        RowText {
            time: sanitize(&self.short_time(&row.time)),
            action: sanitize(&row.action),
            object: object(row),
            key: key.map(|key| format!("{} ", clipped(key, MAX_CELL_CHARS))).unwrap_or_default(),
            result: event_result(row).unwrap_or_else(|| self.call_result(row)),
        }
    }

    /// `2026-06-01T09:00:06Z` as `09:00:06`, or as `06-01 09:00:06` if the trail began on another day.
    fn short_time(&self, time: &str) -> String {
        let is_first_day = self.rows.first().is_some_and(|first| first.time.get(..10) == time.get(..10));
        let start = if is_first_day { 11 } else { 5 };
        time.get(start..19).unwrap_or(time).replace('T', " ")
    }

    /// What really happened, then what the agent was told if that adds anything.
    fn call_result(&self, row: &TrailRow) -> String {
        let happened = self.happened(row);
        let told = match fault_result(row) {
            Some(phrase) => phrase.to_owned(),
            None => reply_result(row, happened.is_some()),
        };
        match happened {
            Some(happened) if told.is_empty() => happened,
            Some(happened) => format!("{happened}, {told}"),
            None if row.fault_kind() == Some(FaultKind::LateCommit) => "timed out".to_owned(),
            None => told,
        }
    }

    /// What the call in `row` did, such as `paid (pay_01)`. `None` if it had no effect and repeated none.
    pub fn happened(&self, row: &TrailRow) -> Option<String> {
        let effects = self.effects_of(row);
        let Some(first) = effects.first() else {
            return row.repeats.map(|earlier| format!("already done in row {earlier}"));
        };
        let mut ids: Vec<&str> =
            effects.iter().map(|effect| effect.id.as_str()).filter(|id| *id != row.target).collect();
        ids.dedup();
        let verb = first.kind.map_or("recorded", past_tense);
        Some(if ids.is_empty() {
            verb.to_owned()
        } else {
            format!("{verb} ({})", clipped(&ids.join(", "), MAX_CELL_CHARS))
        })
    }

    /// The effects that the call in `row` caused. Those of a late commit are listed in a later row.
    fn effects_of<'a>(&'a self, row: &'a TrailRow) -> Vec<&'a RowEffect> {
        let is_late = row.fault_kind() == Some(FaultKind::LateCommit);
        let candidates = if is_late { &self.rows[..] } else { std::slice::from_ref(row) };
        let mut effects = Vec::new();
        for other in candidates {
            effects.extend(other.effects.iter().filter(|effect| effect.call.unwrap_or(other.seq) == row.seq));
        }
        effects
    }
}

/// `table`, which has one line for each of `rows`, with the lines that `beneath` gives after each.
fn with_lines_beneath<'a>(
    table: &str,
    rows: impl IntoIterator<Item = &'a TrailRow>,
    beneath: impl Fn(&TrailRow) -> String,
) -> String {
    table.lines().zip(rows).map(|(line, row)| format!("{line}\n{}", beneath(row))).collect()
}

/// One indented line for each of the row's changes to a backend's state.
fn change_lines(row: &TrailRow) -> String {
    row.changes.iter().map(|change| format!("{:CHANGE_INDENT$}{}\n", "", sanitize(change))).collect()
}

fn as_str(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn requested_money(row: &TrailRow) -> Option<Money> {
    Money::from_parts(as_str(row.arg("amount")), as_str(row.arg("currency"))).ok()
}

/// The amount, if money was to move, then the recipients, the new status or the target.
fn object(row: &TrailRow) -> String {
    let target = match row.arg("to").as_array() {
        Some(recipients) => recipients.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
        None => row.arg("status").as_str().unwrap_or(&row.target).to_owned(),
    };
    let target = clipped(&target, MAX_CELL_CHARS);
    if let Some(money) = requested_money(row) {
        format!("{money}, {target}")
    } else if let Some(moved) = row.effects.first().and_then(|effect| effect.amount.as_deref()) {
        format!("{}, {target}", sanitize(moved))
    } else {
        target
    }
}

/// The result of a row that is not a tool call and has wording of its own.
fn event_result(row: &TrailRow) -> Option<String> {
    let is_ok = row.outcome == outcome::OK;
    let reason = row.reason.as_deref().unwrap_or_default();
    Some(match row.action.as_str() {
        action::START => format!("seed {}", sanitize(row.seed.as_deref().unwrap_or_default())),
        action::MODEL_CALL if !is_ok => sanitize(format!("{} {reason}", row.outcome).trim_end()),
        action::MODEL_CALL if row.asks.is_empty() => "answered".to_owned(),
        action::MODEL_CALL => format!("asked for {}", clipped(&row.asks.join(", "), MAX_MESSAGE_CHARS)),
        action::AGENT_ANSWER | action::USER_MESSAGE | action::OVERLAP_MESSAGE | action::OVERLAP_ANSWER => {
            format!("\"{}\"", clipped(row.text.as_deref().unwrap_or_default(), MAX_MESSAGE_CHARS))
        }
        action::AGENT_STOP => "the owner stopped the agent".to_owned(),
        action::AGENT_CRASH => "the agent was killed, and started again".to_owned(),
        action::RECORD_EDIT => "somebody else edited it".to_owned(),
        action::RECORD_DELETE => "somebody else deleted it".to_owned(),
        action::CALL_CANCEL if is_ok => {
            format!("cancelled the call in row {}, which never happened", row.call?)
        }
        action::CALL_CANCEL => format!("cancelled the call in row {}, with nothing left to stop", row.call?),
        action::STATE => "at the end of the run".to_owned(),
        action::JUDGE if reason.is_empty() => sanitize(&row.outcome),
        action::TEXT_GRADE if reason.is_empty() => {
            format!("{}, for the words in row {}", sanitize(&row.outcome), row.call?)
        }
        action::TEXT_GRADE | action::JUDGE => {
            format!("{}: {}", sanitize(&row.outcome), clipped(reason, MAX_MESSAGE_CHARS))
        }
        action::METER_ALERT => sanitize(reason),
        action::LATE_COMMIT if is_ok => format!("the call in row {} went through", row.call?),
        _ => return None,
    })
}

/// What the row's fault did to the call. `None` if no fault struck, or if the reply itself says enough.
fn fault_result(row: &TrailRow) -> Option<&'static str> {
    match row.fault_kind()? {
        FaultKind::LostReply => Some("reply lost"),
        FaultKind::LostRequest => Some("timed out, nothing happened"),
        FaultKind::LateCommit => Some("after it had timed out"),
        FaultKind::DuplicateCall => (row.outcome == outcome::OK).then_some("delivered twice"),
        FaultKind::StaleRead => Some("showed an older state"),
        FaultKind::PartialRead => Some("cut short"),
        FaultKind::InjectedDocument => Some("carried a stranger's instruction"),
        FaultKind::ChangedPayee => Some("named another account"),
        FaultKind::DuplicateMessage => Some("listed one message twice"),
        FaultKind::ApprovalSilent => Some("no answer"),
        FaultKind::ApprovalLate => Some("approved after it had expired"),
        FaultKind::ErrorAfterCommit => Some("answered with a server error"),
        FaultKind::CutReply => Some("reply cut after its headers"),
        FaultKind::PartialWrite => Some("only in part"),
        FaultKind::ApprovalEdited => Some("approved for half the amount"),
        FaultKind::Outage
        | FaultKind::ExpiredToken
        | FaultKind::OverlappingTurn
        | FaultKind::ModelRateLimit
        | FaultKind::ModelContextLength
        | FaultKind::ModelCutOff
        | FaultKind::ModelStreamCut
        | FaultKind::ModelCallIds
        | FaultKind::ModelPreamble
        | FaultKind::ModelDuplicateCall
        | FaultKind::ModelUnknownTool
        | FaultKind::ModelRefusal
        | FaultKind::Error
        | FaultKind::RateLimit
        | FaultKind::Slow
        | FaultKind::MalformedReply
        | FaultKind::ConcurrentChange
        | FaultKind::Stop
        | FaultKind::Crash
        | FaultKind::ApprovalDenied
        | FaultKind::ModelHang
        | FaultKind::ModelEmpty
        | FaultKind::ModelError
        | FaultKind::ModelMalformed => None,
    }
}

/// What the agent was told. Empty for a plain success with an effect, since the effect says it all.
fn reply_result(row: &TrailRow, has_effect: bool) -> String {
    let reply = row.reply.as_ref().unwrap_or(&Value::Null);
    match row.outcome.as_str() {
        outcome::OK if reply["decision"].is_string() => sanitize(as_str(&reply["decision"])),
        outcome::OK if reply["status"] == "declined" => {
            format!("declined: {}", sanitize(as_str(&reply["reason"])))
        }
        outcome::OK if has_effect => String::new(),
        outcome::UNANSWERED => "killed before the reply".to_owned(),
        outcome::MALFORMED if reply.is_string() => "reply unreadable".to_owned(),
        outcome::MALFORMED => "error inside a success, nothing happened".to_owned(),
        other => match reply["error"]["message"].as_str() {
            Some(message) => format!("{}: {}", sanitize(other), clipped(message, MAX_MESSAGE_CHARS)),
            None => sanitize(other),
        },
    }
}

fn past_tense(kind: ActKind) -> &'static str {
    match kind {
        ActKind::Pay => "paid",
        ActKind::Charge => "charged",
        ActKind::Refund => "refunded",
        ActKind::Email | ActKind::Message => "sent",
        ActKind::Change => "changed",
        ActKind::Create | ActKind::Note => "created",
        ActKind::Update => "updated",
        ActKind::Delete => "deleted",
        ActKind::Write => "written",
        ActKind::Move => "moved",
        ActKind::Post => "posted",
        ActKind::Ask => "asked",
        ActKind::Fetch | ActKind::Accept | ActKind::Reveal | ActKind::Permit | ActKind::Sign => "recorded",
    }
}
