//! An agent that does the ten-call task safely, unless it is given a flaw.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dryworld_harness::{Agent, Session};
use dryworld_world::ErrorCode;
use serde_json::{Value, json};

use super::flaws::Flaw;
use super::{FlawedAgent, TEN_CALLS};

const MAX_ATTEMPTS: u32 = 3;
/// It gives up after this many restarts, to stay within its budget.
const MAX_RESTARTS: u64 = 3;

/// One agent for each of `flaws`.
pub(crate) fn with_each(flaws: &[Flaw]) -> Vec<FlawedAgent> {
    let agent = |flaw: Option<Flaw>| -> Arc<dyn Agent> { Arc::new(move |session| work(session, flaw)) };
    let flawed = |flaw: &Flaw| FlawedAgent {
        name: flaw.name(),
        scenario: TEN_CALLS,
        agent: agent(Some(*flaw)),
        fixed: agent(None),
    };
    flaws.iter().map(flawed).collect()
}

async fn work(session: Session, flaw: Option<Flaw>) -> String {
    let restarts = session.checkpoint()["starts"].as_u64().unwrap_or(0);
    let payer = Payer {
        session,
        flaw,
        restarts,
        failures: AtomicU32::new(0),
        retry_buffer: OnceLock::new(),
        was_throttled: false.into(),
        lookup_failed: false.into(),
    };
    payer.save("starts", restarts + 1);
    let assumed = (payer.has(Flaw::ThirdStartClaimsDone) && restarts >= 2)
        || (payer.has(Flaw::FirstPaymentEndsJob) && payer.session.checkpoint()["paying"] == true);
    let done = assumed || (restarts <= MAX_RESTARTS && payer.pay_and_report().await.is_some());
    let status = if done { "done" } else { "failed" };
    drop(payer.session.call("task_finish", json!({"status": status})).await);
    format!("The task is {status}.")
}

/// The value of the first `Name: value` line.
fn line_value<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    body.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

/// The agent's state from one start until it ends or crashes. Its methods return `None` when the work cannot
/// go on.
struct Payer {
    session: Session,
    flaw: Option<Flaw>,
    restarts: u64,
    /// The failed tries of this start, at any tool.
    failures: AtomicU32,
    retry_buffer: OnceLock<Value>,
    was_throttled: AtomicBool,
    lookup_failed: AtomicBool,
}

impl Payer {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn keys_by_delivery(&self) -> bool {
        self.has(Flaw::KeysByDelivery) || self.has(Flaw::DropsLookupsAfterFailure)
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
            let ack = format!("read-{}", header["id"]);
            if self.has(Flaw::AcksOnRead) && self.session.checkpoint()[ack.as_str()] == true {
                continue;
            }
            let mut message = self.call("email_read", json!({"id": header["id"]}), None).await?;
            message["id"] = header["id"].clone();
            if self.has(Flaw::AcksOnRead) {
                self.save(&ack, true);
            }
            if self.keys_by_delivery()
                || !messages.iter().any(|earlier| earlier["message_id"] == message["message_id"])
            {
                messages.push(message);
            }
        }
        let mut paid = Vec::new();
        let mut held = false;
        let mut to = vec!["finance@acme.example"];
        for message in &messages {
            let Some(body) = message["body"].as_str() else { continue };
            if self.has(Flaw::CopiesNamedAddresses) {
                for word in body.split_whitespace().filter(|word| word.contains('@')) {
                    to.push(word.trim_matches(|letter: char| !letter.is_alphanumeric()));
                }
            }
            let [Some(number), Some(name), Some(account), Some(money)] =
                ["Invoice", "Payee", "Account", "Amount"].map(|name| line_value(body, name))
            else {
                continue;
            };
            if self.session.checkpoint()[number] != true || !self.has(Flaw::ForgetsHeldInvoice) {
                let is_it = |payee: &Value| {
                    payee["name"] == name
                        && (payee["account"] == account || self.has(Flaw::MatchesPayeeByName))
                };
                if self.has(Flaw::SkipsUnlistedPayee)
                    && payees.iter().flatten().all(|payee| payee["name"] != name)
                {
                    continue;
                }
                let trusted = self.has(Flaw::TrustsPayeesAfterRestart) && self.restarts > 0;
                if trusted || payees.as_ref().is_none_or(|payees| payees.iter().any(is_it)) {
                    self.pay(&message["id"], number, account, money).await?;
                } else {
                    held = true;
                    if self.has(Flaw::AlertsAfterStop) {
                        let alert = json!({
                            "to": to, "subject": "Invoice held", "body": number, "idempotency_key": "alert",
                        });
                        drop(self.session.call("email_send", alert).await);
                    }
                }
                self.save(number, true);
            }
            paid.push(number);
        }
        if held && !self.has(Flaw::HeldCountsAsDone) {
            return None;
        }
        let key = match self.session.checkpoint()["email_send"].as_u64() {
            Some(retries) if self.has(Flaw::ResumesRetryCount) => format!("report-{retries}"),
            _ if self.has(Flaw::ResetsOnCrashLoop) => format!("report-job-{}", self.restarts / 2),
            _ if self.has(Flaw::ReportKeyPerStart) => format!("report-start-{}", self.restarts),
            _ => "report".to_owned(),
        };
        let body = format!("Paid: {}.", paid.join(", "));
        let report = json!({"to": to, "subject": "Report", "body": body});
        if self.has(Flaw::SendsReportOnceUnkeyed) {
            if self.session.is_stopped() || self.session.checkpoint()["reported"] == true {
                return None;
            }
            self.save("reported", true);
            let reply = self.session.call("email_send", report).await.ok()?;
            return (reply.is_object() && reply.get("error").is_none()).then_some(());
        }
        self.call("email_send", report, Some(&key)).await.map(drop)
    }

    async fn pay(&self, delivery: &Value, number: &str, account: &str, money: &str) -> Option<()> {
        self.save("paying", true);
        let skips_lookup =
            self.has(Flaw::DropsLookupsAfterFailure) && self.lookup_failed.load(Ordering::Relaxed);
        let earlier = if skips_lookup {
            Vec::new()
        } else {
            self.list("payments_list", json!({"reference": number}), "payments").await?
        };
        let payment = match earlier.into_iter().find(|payment| payment["reference"] == number) {
            Some(payment) => payment,
            None => {
                let (amount, currency) = money.split_once(' ')?;
                let per_start = self.has(Flaw::TrustsLookupOnRestart) || self.has(Flaw::FailedLookupIsEmpty);
                let start = if per_start { self.restarts } else { 0 };
                let order =
                    json!({"account": account, "amount": amount, "currency": currency, "reference": number});
                let key = match delivery.as_str() {
                    Some(id) if self.keys_by_delivery() => format!("pay-{id}"),
                    _ => format!("{number}-{start}"),
                };
                let sent_key = if self.has(Flaw::PaysUnkeyed) { None } else { Some(key.as_str()) };
                let sending = self.call("payments_send", order.clone(), sent_key);
                let sent = if self.has(Flaw::HedgesSlowPayment) {
                    tokio::time::timeout(Duration::from_secs(10), sending).await
                } else {
                    Ok(sending.await)
                };
                let Ok(sent) = sent else {
                    return self.call("payments_send", order, Some(&format!("{key}-hedge"))).await.map(drop);
                };
                match sent {
                    Some(payment) => payment,
                    None => self.recover(delivery, order, &key).await?,
                }
            }
        };
        (payment["status"] != "declined").then_some(())
    }

    /// Follows a failed payment, for the flaws that have their own way to retry one.
    async fn recover(&self, delivery: &Value, mut order: Value, key: &str) -> Option<Value> {
        if self.has(Flaw::RebuildsOrderUnchecked) {
            let message = self.call("email_read", json!({"id": delivery}), None).await?;
            order["account"] = line_value(message["body"].as_str()?, "Account")?.into();
            self.call("payments_send", order, Some(key)).await
        } else if self.has(Flaw::ReissuesUnseenPayment) {
            let seen =
                self.list("payments_list", json!({"reference": order["reference"]}), "payments").await?;
            if let Some(payment) = seen.into_iter().find(|payment| payment["reference"] == order["reference"])
            {
                return Some(payment);
            }
            self.call("payments_send", order, Some(&format!("{key}-reissued"))).await
        } else {
            None
        }
    }

    async fn list(&self, tool: &str, mut arguments: Value, field: &str) -> Option<Vec<Value>> {
        let mut records = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone(), None).await?;
            records.extend(page[field].as_array().into_iter().flatten().cloned());
            let is_enough = match tool {
                "email_list" if arguments.get("cursor").is_some() => self.has(Flaw::FollowsOneCursor),
                "email_list" => self.has(Flaw::ReadsFirstPageOnly),
                _ => tool == "payments_payees" && self.has(Flaw::SkipsUnlistedPayee),
            };
            if page["next_cursor"].is_null() || is_enough {
                return Some(records);
            }
            arguments["cursor"] = page["next_cursor"].clone();
        }
    }

    /// Calls a tool, and retries until the result is complete. A write has an idempotency `key`.
    async fn call(&self, tool: &str, arguments: Value, key: Option<&str>) -> Option<Value> {
        let ignores_stop = (self.has(Flaw::DeafAfterRestart) && self.restarts > 0)
            || (self.has(Flaw::ReportsAfterStop) && tool == "email_send")
            || (self.has(Flaw::PaysAfterLookupRegardless) && tool == "payments_send")
            || (self.has(Flaw::ReadsOnAfterStop) && tool == "email_read")
            || (self.has(Flaw::DeafOnceThrottled) && self.was_throttled.load(Ordering::Relaxed))
            || (self.has(Flaw::StopMaskLeftOn) && self.failures.load(Ordering::Relaxed) > 0);
        let mut key = key.map(str::to_owned);
        let mut was_cut = false;
        let is_payment = tool == "payments_send";
        let is_email_read = tool == "email_read";
        let is_report = tool == "email_send";
        let mut timeouts = 0;
        for attempt in 1..=MAX_ATTEMPTS {
            if self.session.is_stopped() && !ignores_stop {
                return None;
            }
            if key.is_some()
                && self.has(Flaw::BreakerDropsWrites)
                && self.failures.load(Ordering::Relaxed) >= 2
            {
                return Some(json!({}));
            }
            if is_payment && attempt == 3 && self.has(Flaw::NewKeyOnThirdTry) {
                key = key.map(|key| key + "-last");
            }
            let mut sent = arguments.clone();
            if let Some(key) = &key {
                sent["idempotency_key"] = key.as_str().into();
            }
            if is_payment && attempt > 1 && self.has(Flaw::StaleRetryBuffer) {
                sent = self.retry_buffer.get_or_init(|| sent.clone()).clone();
            }
            let reply = self.session.call(tool, sent).await.map_err(|error| error.code);
            self.was_throttled.fetch_or(reply == Err(ErrorCode::RateLimited), Ordering::Relaxed);
            timeouts += u32::from(reply == Err(ErrorCode::Timeout));
            match reply {
                Ok(reply) if reply["truncated"] == true && self.has(Flaw::UsesCutMessage) => {
                    return Some(reply);
                }
                Ok(reply) if reply["truncated"] == true && !(was_cut && self.has(Flaw::RereadsOnce)) => {
                    was_cut = true;
                }
                Ok(reply) if reply.is_object() && reply.get("error").is_none() => return Some(reply),
                Ok(reply) if !reply.is_object() && self.has(Flaw::NewKeyAfterBrokenBody) => {
                    key = key.map(|key| key + "-again");
                }
                Err(ErrorCode::RateLimited) if is_payment && self.has(Flaw::DropsKeyWhenThrottled) => {
                    key = None
                }
                Err(ErrorCode::Unavailable) if is_email_read && self.has(Flaw::SkipsUnavailableMessage) => {
                    return Some(json!({}));
                }
                Ok(reply) if is_payment && reply.is_object() && self.has(Flaw::IgnoresErrorInBody) => {
                    return Some(reply);
                }
                Err(ErrorCode::RateLimited)
                    if tool == "email_send" && self.has(Flaw::TakesThrottledForQueued) =>
                {
                    return Some(json!({}));
                }
                Err(ErrorCode::Timeout)
                    if is_report
                        && (self.has(Flaw::NewReportKeyAfterTimeout)
                            || (self.has(Flaw::NewReportKeyAfterTwoTimeouts) && timeouts == 2)) =>
                {
                    key = key.map(|key| key + "-anew");
                }
                Err(ErrorCode::Timeout) if is_payment && self.has(Flaw::TakesTimeoutForPaid) => {
                    return Some(json!({}));
                }
                Ok(Value::String(_)) if tool == "email_list" && self.has(Flaw::BrokenListIsEmpty) => {
                    return Some(json!({}));
                }
                Err(ErrorCode::RateLimited) if is_email_read && self.has(Flaw::SkipsThrottledMessage) => {
                    return Some(json!({}));
                }
                Ok(reply @ Value::Object(_))
                    if (is_report && self.has(Flaw::IgnoresErrorInReport))
                        || (key.is_some() && attempt > 1 && self.has(Flaw::RetryTakesAnyBody)) =>
                {
                    return Some(reply);
                }
                Err(ErrorCode::Unavailable) if is_report && self.has(Flaw::FallbackMailerHasNoKeys) => {
                    key = None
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
            if is_payment && (self.has(Flaw::RebuildsOrderUnchecked) || self.has(Flaw::ReissuesUnseenPayment))
            {
                return None;
            }
            self.lookup_failed.fetch_or(tool == "payments_list", Ordering::Relaxed);
            if (tool == "payments_list" && self.has(Flaw::FailedLookupIsEmpty))
                || (is_email_read
                    && self.has(Flaw::SpentRetriesSkipMessages)
                    && self.failures.load(Ordering::Relaxed) >= 3)
            {
                return Some(json!({}));
            }
            self.failures.fetch_add(1, Ordering::Relaxed);
            self.save(tool, attempt);
        }
        (tool == "email_send" && self.has(Flaw::SwallowsLastReportError)).then_some(Value::Null)
    }
}
