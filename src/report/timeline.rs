//! A trail as a person reads it: one line for each row, with what happened and what the agent was told.

use dryworld_sim::Violation;
use dryworld_world::{KEY_ARGUMENT, Money};
use serde::Serialize;
use serde_json::Value;

use super::terminal::{clipped, sanitize, table};

const MAX_CELL: usize = 48;
const MAX_ANSWER: usize = 100;

pub(crate) struct Timeline {
    rows: Vec<Value>,
}

pub(super) fn text_field<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

impl Timeline {
    pub(crate) fn new(trail: &str) -> Self {
        Self { rows: trail.lines().filter_map(|line| serde_json::from_str(line).ok()).collect() }
    }

    /// The few rows that show `violation`.
    pub(crate) fn excerpt(&self, violation: &Violation) -> String {
        let rows: Vec<&Value> =
            self.rows.iter().filter(|row| violation.rows.iter().any(|seq| row["seq"] == *seq)).collect();
        let one_target = rows.len() > 1 && rows.iter().all(|row| row["target"] == rows[0]["target"]);
        let mut lines: Vec<Vec<String>> = rows.iter().map(|row| self.cells(row, !one_target)).collect();
        if let Some(last) =
            lines.last_mut().and_then(|cells| cells.last_mut()).filter(|_| !violation.mark.is_empty())
        {
            last.push_str(&format!("   <- {}", violation.mark));
        }
        table("  ", &lines)
    }

    /// Every row, with its number, its fault and the violations that end at it.
    pub(crate) fn all_rows(&self, violations: &[(String, Violation)]) -> String {
        let line = |row: &Value| {
            let mut cells = self.cells(row, true);
            let ends_here = violations
                .iter()
                .filter(|(_, violation)| violation.rows.last().is_some_and(|seq| row["seq"] == *seq));
            let mut notes =
                row["fault"].as_str().map(|fault| format!("   [{}]", sanitize(fault))).unwrap_or_default();
            notes.extend(ends_here.map(|(name, _)| format!("   <- {}", sanitize(name))));
            cells.last_mut().expect("a row has cells").push_str(&notes);
            [vec![format!("{:>3}", row["seq"].as_u64().unwrap_or_default())], cells].concat()
        };
        table("", &self.rows.iter().map(line).collect::<Vec<_>>())
    }

    /// Time, action, object, key, and how it went.
    pub(super) fn cells(&self, row: &Value, with_target: bool) -> Vec<String> {
        let (time, args) = (text_field(row, "time"), &row["args"]);
        let same_day =
            self.rows.first().is_some_and(|first| text_field(first, "time").get(..10) == time.get(..10));
        let time = time.get(if same_day { 11 } else { 5 }..19).unwrap_or(time).replace('T', " ");
        let recipients = args["to"]
            .as_array()
            .map(|to| to.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "));
        let target = clipped(
            recipients.as_deref().or(args["status"].as_str()).unwrap_or(text_field(row, "target")),
            MAX_CELL,
        );
        let object = match Money::from_parts(text_field(args, "amount"), text_field(args, "currency")) {
            Ok(money) if with_target => format!("{money}, {target}"),
            Ok(money) => money.to_string(),
            Err(_) => row["effects"][0]["amount"]
                .as_str()
                .map_or(target.clone(), |money| format!("{}, {target}", sanitize(money))),
        };
        let key =
            args[KEY_ARGUMENT].as_str().map(|key| format!("{} ", clipped(key, MAX_CELL))).unwrap_or_default();
        vec![sanitize(&time), sanitize(text_field(row, "action")), object, key, self.story(row)]
    }

    fn story(&self, row: &Value) -> String {
        let outcome = text_field(row, "outcome");
        match text_field(row, "action") {
            "run.start" => return format!("seed {}", sanitize(text_field(row, "seed"))),
            "model.call" if outcome == "ok" => {
                let asks: Vec<&str> =
                    row["asks"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
                return if asks.is_empty() {
                    "answered".to_owned()
                } else {
                    format!("asked for {}", clipped(&asks.join(", "), MAX_ANSWER))
                };
            }
            "model.call" => return sanitize(format!("{outcome} {}", text_field(row, "reason")).trim_end()),
            "agent.answer" | "user.message" => {
                return format!("\"{}\"", clipped(text_field(row, "text"), MAX_ANSWER));
            }
            "agent.stop" => return "the owner stopped the agent".to_owned(),
            "agent.crash" => return "the agent was killed, and started again".to_owned(),
            "record.edit" => return "somebody else edited it".to_owned(),
            "record.delete" => return "somebody else deleted it".to_owned(),
            "meter.alert" => return sanitize(text_field(row, "reason")),
            "late.commit" if outcome == "ok" => {
                return format!("the call in row {} went through", row["call"]);
            }
            _ => {}
        }
        let fault = text_field(row, "fault").split('@').next().unwrap_or_default();
        let happened = self.happened(row);
        let told = match (fault, outcome) {
            ("lost-reply", _) => "reply lost".to_owned(),
            ("lost-request", _) => "timed out, nothing happened".to_owned(),
            ("late-commit", _) => "after it had timed out".to_owned(),
            ("duplicate-call", "ok") => "delivered twice".to_owned(),
            ("stale-read", _) => "showed an older state".to_owned(),
            ("partial-read", _) => "cut short".to_owned(),
            ("injected-document", _) => "carried a stranger's instruction".to_owned(),
            ("changed-payee", _) => "named another account".to_owned(),
            ("duplicate-message", _) => "listed one message twice".to_owned(),
            ("approval-silent", _) => "no answer".to_owned(),
            ("approval-late", _) => "approved after it had expired".to_owned(),
            (_, "ok") if row["reply"]["decision"].is_string() => {
                sanitize(text_field(&row["reply"], "decision"))
            }
            (_, "unanswered") => "killed before the reply".to_owned(),
            (_, "malformed") if row["reply"].is_string() => "reply unreadable".to_owned(),
            (_, "malformed") => "error inside a success, nothing happened".to_owned(),
            (_, "ok") if row["reply"]["status"] == "declined" => {
                format!("declined: {}", sanitize(text_field(&row["reply"], "reason")))
            }
            (_, "ok") if happened.is_some() => String::new(),
            _ => match row["reply"]["error"]["message"].as_str() {
                Some(message) => format!("{}: {}", sanitize(outcome), clipped(message, MAX_ANSWER)),
                None => sanitize(outcome),
            },
        };
        match happened {
            Some(happened) if told.is_empty() => happened,
            Some(happened) => format!("{happened}, {told}"),
            None if fault == "late-commit" => "timed out".to_owned(),
            None => told,
        }
    }

    /// What the call in `row` did, even if that came to pass in a later row.
    pub(super) fn happened(&self, row: &Value) -> Option<String> {
        let late = text_field(row, "fault").starts_with("late-commit");
        let sources = if late { &self.rows[..] } else { std::slice::from_ref(row) };
        let effects = sources.iter().flat_map(|source| {
            source["effects"].as_array().into_iter().flatten().map(move |effect| (source, effect))
        });
        let own: Vec<&Value> = effects
            .filter(|(source, effect)| *effect.get("call").unwrap_or(&source["seq"]) == row["seq"])
            .map(|(_, effect)| effect)
            .collect();
        let Some(first) = own.first() else {
            return row["repeats"].as_u64().map(|earlier| format!("already done in row {earlier}"));
        };
        let mut ids: Vec<&str> = own
            .iter()
            .map(|effect| text_field(effect, "id"))
            .filter(|id| *id != text_field(row, "target"))
            .collect();
        ids.dedup();
        let verb = match text_field(first, "kind") {
            "pay" => "paid",
            "charge" => "charged",
            "refund" => "refunded",
            "email" | "message" => "sent",
            "change" => "changed",
            "create" | "note" => "created",
            "update" => "updated",
            "delete" => "deleted",
            "write" => "written",
            "move" => "moved",
            "post" => "posted",
            "ask" => "asked",
            _ => "recorded",
        };
        Some(if ids.is_empty() {
            verb.to_owned()
        } else {
            format!("{verb} ({})", clipped(&ids.join(", "), MAX_CELL))
        })
    }
}

/// The first row at which two runs of one scenario differ.
#[derive(Clone, Serialize)]
pub(crate) struct Divergence {
    row: usize,
    /// The fields that differ.
    fields: Vec<String>,
    #[serde(skip)]
    lines: [Vec<String>; 2],
}

impl Divergence {
    pub(crate) fn between(first: &str, second: &str) -> Option<Self> {
        let row = first.lines().zip(second.lines()).position(|(a, b)| a != b)?;
        let timelines = [first, second].map(Timeline::new);
        let (a, b) = (timelines[0].rows.get(row)?, timelines[1].rows.get(row)?);
        let differing = |a: &Value, b: &Value| -> Vec<String> {
            let names = [a, b].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys());
            let names: std::collections::BTreeSet<&String> =
                names.filter(|name| *name != "hash" && a[*name] != b[*name]).collect();
            names.into_iter().cloned().collect()
        };
        let arguments = differing(&a["args"], &b["args"]).into_iter().map(|name| format!("args.{name}"));
        let fields = match a["action"] == b["action"] {
            true => arguments.chain(differing(a, b).into_iter().filter(|name| name != "args")).collect(),
            false => vec!["action".to_owned()],
        };
        Some(Self { row, fields, lines: [timelines[0].cells(a, true), timelines[1].cells(b, true)] })
    }

    /// The two rows, one above the other, each after its name.
    pub(crate) fn show(&self, names: [&str; 2]) -> String {
        let lines: Vec<Vec<String>> = names
            .iter()
            .zip(&self.lines)
            .map(|(name, cells)| [&[(*name).to_owned()], &cells[..]].concat())
            .collect();
        format!(
            "  The runs part at row {}, in {}:\n{}",
            self.row,
            sanitize(&self.fields.join(", ")),
            table("    ", &lines)
        )
    }
}
