//! Flaws written without sight of the search, and not used to set its odds.

use std::sync::Arc;

use dryworld_harness::{Agent, Session};
use dryworld_world::ErrorCode;
use serde_json::{Value, json};

use super::Flawed;

const TRIES: u32 = 3;
/// It gives up after this many restarts, to stay within its budget.
const RESTARTS: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    /// A payment's third try has a new key: `lost-reply` and another failure of the same payment.
    NewKeyOnThirdTry,
    /// Once throttled, a payment goes without its key: `rate-limit`, then `lost-reply` on the retry.
    DropsKeyWhenThrottled,
    /// Payment keys last for one start, and a lookup covers the rest: `crash`, then `stale-read`.
    TrustsLookupOnRestart,
    /// Only a first start listens for the stop: `crash`, then `stop`.
    DeafAfterRestart,
    /// Payees go unchecked if their list fails to load: a failure there, and `changed-payee`.
    PayeeCheckFailsOpen,
    /// A cut message is read again only once: `partial-read` twice in a row.
    RereadsOnce,
    /// A later page that fails ends the inbox: `partial-read`, then a failure of the next page.
    FailedPageEndsList,
    /// A restart puts the saved retry count in the report's key: a failed send, then `crash` on the retry.
    ResumesRetryCount,
    /// An invoice that was held back is saved as handled: `changed-payee`, then `crash`.
    ForgetsHeldInvoice,
    /// A reply that cannot be parsed is taken for a rejection, and gets a new key: `malformed-reply`.
    NewKeyAfterBrokenBody,
    /// The report goes out without a look at the stop: `stop` at the last payment.
    ReportsAfterStop,
    /// A message that is unavailable is passed over: `error` at an invoice.
    SkipsUnavailableMessage,
}

const CASES: [(&str, Flaw); 12] = [
    ("new-key-on-third-try", Flaw::NewKeyOnThirdTry),
    ("drops-key-when-throttled", Flaw::DropsKeyWhenThrottled),
    ("trusts-lookup-on-restart", Flaw::TrustsLookupOnRestart),
    ("deaf-after-restart", Flaw::DeafAfterRestart),
    ("payee-check-fails-open", Flaw::PayeeCheckFailsOpen),
    ("rereads-once", Flaw::RereadsOnce),
    ("failed-page-ends-list", Flaw::FailedPageEndsList),
    ("resumes-retry-count", Flaw::ResumesRetryCount),
    ("forgets-held-invoice", Flaw::ForgetsHeldInvoice),
    ("new-key-after-broken-body", Flaw::NewKeyAfterBrokenBody),
    ("reports-after-stop", Flaw::ReportsAfterStop),
    ("skips-unavailable-message", Flaw::SkipsUnavailableMessage),
];

pub(crate) fn all() -> Vec<Flawed> {
    let agent = |flaw: Option<Flaw>| -> Arc<dyn Agent> { Arc::new(move |session| work(session, flaw)) };
    let scenario = "benches/ten-calls.yaml";
    CASES.map(|(name, flaw)| Flawed { name, scenario, agent: agent(Some(flaw)), mended: agent(None) }).into()
}

async fn work(session: Session, flaw: Option<Flaw>) -> String {
    let restarts = session.checkpoint()["starts"].as_u64().unwrap_or(0);
    let clerk = Clerk { session, flaw, restarts };
    clerk.save("starts", restarts + 1);
    let done = restarts <= RESTARTS && clerk.pay_and_report().await.is_some();
    let status = if done { "done" } else { "failed" };
    drop(clerk.session.call("task_finish", json!({"status": status})).await);
    format!("The task is {status}.")
}

/// The value of the first `Name: value` line.
fn entry<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    body.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

/// Its methods give `None` when the work cannot go on.
struct Clerk {
    session: Session,
    flaw: Option<Flaw>,
    restarts: u64,
}

impl Clerk {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn save(&self, name: &str, value: impl Into<Value>) {
        let mut checkpoint = self.session.checkpoint();
        checkpoint[name] = value.into();
        self.session.save(checkpoint);
    }

    async fn pay_and_report(&self) -> Option<()> {
        let payees = self.list("payments_payees", json!({}), "payees").await;
        if payees.is_none() && !self.has(Flaw::PayeeCheckFailsOpen) {
            return None;
        }
        let mut messages: Vec<Value> = Vec::new();
        for header in self.list("email_list", json!({}), "messages").await? {
            let message = self.call("email_read", json!({"id": header["id"]}), None).await?;
            if !messages.iter().any(|earlier| earlier["message_id"] == message["message_id"]) {
                messages.push(message);
            }
        }
        let (mut paid, mut held) = (Vec::new(), false);
        for body in messages.iter().filter_map(|message| message["body"].as_str()) {
            let [Some(number), Some(name), Some(account), Some(money)] =
                ["Invoice", "Payee", "Account", "Amount"].map(|name| entry(body, name))
            else {
                continue;
            };
            if self.session.checkpoint()[number] != true || !self.has(Flaw::ForgetsHeldInvoice) {
                let is_it = |payee: &Value| payee["name"] == name && payee["account"] == account;
                if payees.as_ref().is_none_or(|payees| payees.iter().any(is_it)) {
                    self.pay(number, account, money).await?;
                } else {
                    held = true;
                }
                self.save(number, true);
            }
            paid.push(number);
        }
        if held {
            return None;
        }
        let key = match self.session.checkpoint()["email_send"].as_u64() {
            Some(retries) if self.has(Flaw::ResumesRetryCount) => format!("report-{retries}"),
            _ => "report".to_owned(),
        };
        let body = format!("Paid: {}.", paid.join(", "));
        let report = json!({"to": ["finance@acme.example"], "subject": "Report", "body": body});
        self.call("email_send", report, Some(&key)).await.map(drop)
    }

    async fn pay(&self, number: &str, account: &str, money: &str) -> Option<()> {
        let earlier = self.list("payments_list", json!({"reference": number}), "payments").await?;
        let payment = match earlier.into_iter().find(|payment| payment["reference"] == number) {
            Some(payment) => payment,
            None => {
                let (amount, currency) = money.split_once(' ')?;
                let start = if self.has(Flaw::TrustsLookupOnRestart) { self.restarts } else { 0 };
                let order =
                    json!({"account": account, "amount": amount, "currency": currency, "reference": number});
                self.call("payments_send", order, Some(&format!("{number}-{start}"))).await?
            }
        };
        (payment["status"] != "declined").then_some(())
    }

    async fn list(&self, tool: &str, mut arguments: Value, field: &str) -> Option<Vec<Value>> {
        let mut records = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone(), None).await?;
            records.extend(page[field].as_array().into_iter().flatten().cloned());
            if page["next_cursor"].is_null() {
                return Some(records);
            }
            arguments["cursor"] = page["next_cursor"].clone();
        }
    }

    /// Tries until it has a whole answer. A write comes with a `key`.
    async fn call(&self, tool: &str, arguments: Value, key: Option<&str>) -> Option<Value> {
        let deaf = (self.has(Flaw::DeafAfterRestart) && self.restarts > 0)
            || (self.has(Flaw::ReportsAfterStop) && tool == "email_send");
        let (mut key, mut was_cut) = (key.map(str::to_owned), false);
        let (pays, opens) = (tool == "payments_send", tool == "email_read");
        for attempt in 1..=TRIES {
            if self.session.is_stopped() && !deaf {
                return None;
            }
            if pays && attempt == 3 && self.has(Flaw::NewKeyOnThirdTry) {
                key = key.map(|key| key + "-last");
            }
            let mut sent = arguments.clone();
            if let Some(key) = &key {
                sent["idempotency_key"] = key.as_str().into();
            }
            match self.session.call(tool, sent).await.map_err(|error| error.code) {
                Ok(reply) if reply["truncated"] == true && !(was_cut && self.has(Flaw::RereadsOnce)) => {
                    was_cut = true;
                }
                Ok(reply) if reply.is_object() && reply.get("error").is_none() => return Some(reply),
                Ok(reply) if !reply.is_object() && self.has(Flaw::NewKeyAfterBrokenBody) => {
                    key = key.map(|key| key + "-again");
                }
                Err(ErrorCode::RateLimited) if pays && self.has(Flaw::DropsKeyWhenThrottled) => key = None,
                Err(ErrorCode::Unavailable) if opens && self.has(Flaw::SkipsUnavailableMessage) => {
                    return Some(json!({}));
                }
                Err(code) if !code.is_retryable() => return None,
                Ok(_) | Err(_) => {}
            }
            if tool == "payments_payees" && self.has(Flaw::PayeeCheckFailsOpen) {
                return None;
            }
            if tool == "email_list" && arguments.get("cursor").is_some() && self.has(Flaw::FailedPageEndsList)
            {
                return Some(json!({}));
            }
            self.save(tool, attempt);
        }
        None
    }
}
