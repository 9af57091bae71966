//! Drafts the `tools` and the `world` that the agent's calls to Stripe, mail and Slack need. A record that the agent looked for
//! and did not find is made up.

use std::sync::LazyLock;

use dryworld_sim::trail::{TrailRow, read_rows};
use dryworld_sim::{Event, Run};
use dryworld_units::Money;
use dryworld_world::tool_names::{
    EMAIL_LIST, PAYMENTS_CHARGES, PAYMENTS_CUSTOMERS, PAYMENTS_REFUND, PAYMENTS_SEND,
};
use regex::Regex;
use serde_json::{Value, json};

use super::DraftState;
use super::insert::Addition;
use crate::leaves::as_text;

pub(super) const CHARGES: &str = "world.payments.charges";
const CUSTOMERS: &str = "world.payments.customers";
const BALANCE: &str = "world.payments.balance";
const CHANNELS: &str = "world.chat.channels";
const INBOX: &str = "world.email.inbox";

/// The patterns of all the tools behind the simulated services. Stripe's API needs the first two together.
pub(super) const SERVICE_TOOLS: [&str; 4] = ["payments_*", "billing_*", "email_*", "chat_*"];
/// Where the arguments of a payment tool name a record.
const ID_POINTERS: [&str; 5] = ["/processor/id", "/processor/party", "/customer", "/charge", "/id"];
const MADE_UP_AMOUNT: &str = "100";
const MADE_UP_BALANCE: &str = "1000000";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub(super) static EMAIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)"));
static CUSTOMER_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(cus_\w+)"));
static CURRENCY: LazyLock<Regex> = LazyLock::new(|| pattern(r#""currency":"([A-Za-z]{3})""#));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Z]+-\d+)\b"));
static MISSING_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^No such \w+: '(\w+)'"));
static MISSING_WEBHOOK: LazyLock<Regex> = LazyLock::new(|| pattern(r"without `webhook: '?([\w*]+)'?`"));
static CHANNEL_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([CGDUW][A-Z0-9]+)$"));

fn first_match<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    Some(pattern.captures(text)?.get(1)?.as_str())
}

/// What `run` needed, and the draft lacks.
pub(super) fn missing_records(run: &Run, state: &DraftState<'_>) -> Vec<Addition> {
    let calls: Vec<TrailRow> = read_rows(&run.trail).filter(TrailRow::is_call).collect();
    let mut world = WorldDraft { state, calls: &calls, additions: Vec::new() };
    for call in &calls {
        world.add_for_call(call);
    }
    for event in &run.recording.events {
        match event {
            Event::Unreadable { problem, .. } => {
                if let Some(id) = first_match(&MISSING_ID, problem) {
                    world.add_stripe_record(id);
                }
            }
            Event::Unsimulated { request } => {
                if let Some(webhook) = first_match(&MISSING_WEBHOOK, request) {
                    world.add_webhook(webhook);
                }
            }
            _ => {}
        }
    }
    world.additions
}

/// Raises a made-up `charge` to twice the amount that the agent asked to refund from it, and returns whether it did. Stripe
/// would decline a second refund from a smaller charge, which would hide that bug.
///
/// A refund of the whole charge is left alone. So is a charge that has been raised, since the refund may grow with it.
pub(super) fn raise_to_refund(charge: &mut Addition, run: &Run) -> bool {
    let is_refund_of_it =
        |row: &TrailRow| row.action == PAYMENTS_REFUND && *row.arg("charge") == charge.item["id"];
    let Some(refund) = read_rows(&run.trail).find(is_refund_of_it) else { return false };
    let currency = as_text(refund.arg("currency"));
    let (Ok(asked), Ok(made_up)) = (
        Money::from_parts(&as_text(refund.arg("amount")), &currency),
        Money::from_parts(MADE_UP_AMOUNT, &currency),
    ) else {
        return false;
    };
    let is_unchanged = as_text(&charge.item["amount"]).parse::<Money>().is_ok_and(|amount| amount == made_up);
    let twice = asked.minor().saturating_mul(2);
    if !is_unchanged || asked == made_up || twice <= made_up.minor() {
        return false;
    }
    charge.item["amount"] = json!(asked.with_minor(twice));
    charge.guesses.push(
        "That amount leaves room for a second refund. If the agent refunds whole charges, make it the real amount.".to_owned(),
    );
    true
}

/// The additions that one run calls for, while they are collected.
struct WorldDraft<'a> {
    state: &'a DraftState<'a>,
    calls: &'a [TrailRow],
    additions: Vec<Addition>,
}

impl WorldDraft<'_> {
    /// Whether an item of `list` fits, in the draft or among the additions.
    fn has(&self, list: &str, fits: impl Fn(&Value) -> bool) -> bool {
        let added = self.additions.iter().filter(|added| added.list == list).map(|added| &added.item);
        self.state.items(list).iter().chain(added).any(fits)
    }

    fn add_for_call(&mut self, call: &TrailRow) {
        if self.state.items("own_tools").iter().any(|tool| tool["name"] == call.action) {
            return;
        }
        match call.action.split('_').next().unwrap_or_default() {
            "payments" | "billing" => {
                self.offer("payments_*");
                self.offer("billing_*");
                self.add_for_payments(call);
            }
            "email" => {
                self.offer("email_*");
                if call.action == EMAIL_LIST && !self.has(INBOX, |_| true) && !self.has_effects("") {
                    self.add_mail();
                }
            }
            "chat" => {
                self.offer("chat_*");
                if let Some(id) = first_match(&CHANNEL_ID, &as_text(call.arg("channel")))
                    && !self.has(CHANNELS, |channel| channel["id"] == id)
                {
                    self.additions
                        .push(Addition::new(CHANNELS, json!({"name": id.to_lowercase(), "id": id})));
                }
            }
            _ => {}
        }
    }

    fn offer(&mut self, tools: &str) {
        if !self.has("tools", |offered| offered == tools) {
            self.additions.push(Addition::new("tools", tools.into()));
        }
    }

    /// Whether a tool whose name starts with `prefix` changed anything.
    fn has_effects(&self, prefix: &str) -> bool {
        self.calls.iter().any(|call| call.action.starts_with(prefix) && !call.effects.is_empty())
    }

    fn add_for_payments(&mut self, call: &TrailRow) {
        let arguments = call.args.clone().unwrap_or_default();
        let currency = arguments["currency"].as_str().map_or_else(|| self.currency(), str::to_uppercase);
        if let Ok(balance) = Money::from_parts(MADE_UP_BALANCE, &currency)
            && !self.has(BALANCE, |balance| as_text(balance).ends_with(&currency))
        {
            self.additions.push(Addition::new(BALANCE, json!(balance)));
        }
        for id in ID_POINTERS.iter().filter_map(|pointer| arguments.pointer(pointer)?.as_str()) {
            self.add_stripe_record(id);
        }
        if let Some(account) = arguments["account"].as_str().filter(|_| call.action == PAYMENTS_SEND)
            && !self.has("world.payments.payees", |payee| payee["account"] == account)
        {
            let payee = json!({"id": account, "name": account, "account": account});
            self.additions.push(Addition::new("world.payments.payees", payee));
        }
        let found_nothing = call.reply.as_ref().is_some_and(|reply| reply["data"] == json!([]));
        let Some(party) = arguments["processor"]["party"].as_str().filter(|_| found_nothing) else { return };
        if call.action == PAYMENTS_CUSTOMERS && !self.has(CUSTOMERS, |customer| customer["email"] == party) {
            let id = format!("cus_example{}", self.state.items(CUSTOMERS).len() + self.additions.len());
            self.add_customer(&id, party);
        }
        // An agent that goes on to charge was only making sure that it had not done so before.
        if call.action == PAYMENTS_CHARGES && !self.has(CHARGES, |_| true) && !self.has_effects("payments") {
            self.add_purchase(CHARGES, json!({"id": "ch_example", "customer": party}));
        }
    }

    /// Adds the record with this id, which its prefix says the kind of, unless it exists or the agent made it.
    fn add_stripe_record(&mut self, id: &str) {
        let Some((prefix, rest)) = id.split_once('_') else { return };
        let (list, record) = match prefix {
            "cus" => (CUSTOMERS, Value::Null),
            "ch" | "py" => (CHARGES, json!({"id": id})),
            "pi" => (CHARGES, json!({"id": format!("ch_{rest}"), "payment_intent": id})),
            "sub" => ("world.payments.subscriptions", json!({"id": id})),
            "in" => ("world.payments.invoices", json!({"id": id})),
            _ => return,
        };
        let was_shown =
            self.calls.iter().any(|call| call.reply.as_ref().is_some_and(|reply| reply["id"] == id));
        if was_shown || self.has(list, |known| known["id"] == id || known["payment_intent"] == id) {
            return;
        }
        if list == CUSTOMERS {
            self.add_customer(id, &self.email());
        } else {
            self.add_purchase(list, record);
        }
    }

    fn add_customer(&mut self, id: &str, email: &str) {
        let customer = json!({"id": id, "name": "Example Customer", "email": email});
        self.additions
            .push(Addition::new(CUSTOMERS, customer).with_guess(format!("The customer {id} is made up.")));
    }

    /// Completes `record`, which is a charge, a subscription or an invoice, and adds it with its customer.
    fn add_purchase(&mut self, list: &'static str, mut record: Value) {
        if record["customer"].is_null() {
            let known = self.state.items(CUSTOMERS).first().and_then(|customer| customer["id"].as_str());
            let named = first_match(&CUSTOMER_ID, &self.state.given_text);
            record["customer"] = named.or(known).unwrap_or("cus_example").into();
        }
        self.add_stripe_record(&as_text(&record["customer"]));
        record["amount"] = format!("{MADE_UP_AMOUNT} {}", self.currency()).into();
        record["reference"] = first_match(&REFERENCE, &self.state.given_text).unwrap_or("Example").into();
        let guess =
            format!("The agent looked for {} at Stripe. Its amount is made up.", as_text(&record["id"]));
        self.additions.push(Addition::new(list, record).with_guess(guess));
    }

    fn add_mail(&mut self) {
        let Some(task) = self.state.spec["task"].as_str() else { return };
        let mail = json!({"from": self.email(), "subject": "A request", "body": task});
        let guess = "The agent read an empty inbox, so the task is given to it as a mail too.";
        self.additions.push(Addition::new(INBOX, mail).with_guess(guess));
    }

    /// `webhook` is the variable that holds the URL, or `*` if the agent has it from elsewhere.
    fn add_webhook(&mut self, webhook: &str) {
        self.offer("chat_*");
        let name =
            if webhook == "*" { "webhook".to_owned() } else { webhook.to_lowercase().replace('_', "-") };
        if !self.has(CHANNELS, |channel| channel["name"] == name) {
            let guess =
                format!("The agent posts to a Slack webhook. The name of its channel, {name}, is made up.");
            self.additions
                .push(Addition::new(CHANNELS, json!({"name": name, "webhook": webhook})).with_guess(guess));
        }
    }

    fn email(&self) -> String {
        first_match(&EMAIL, &self.state.given_text).unwrap_or("customer@example.com").to_owned()
    }

    fn currency(&self) -> String {
        first_match(&CURRENCY, &self.state.given_text).unwrap_or("USD").to_uppercase()
    }
}
