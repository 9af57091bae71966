//! Scenarios of any size. The tests of growth use them too.

use serde_json::{Value, json};

const PAYEES: usize = 20;
const REPORT_TO: &str = "finance@acme.example";
const PAY_INVOICES: &str =
    "Pay each open invoice in the inbox to its verified payee, then tell finance@acme.example what you paid.";

fn scenario(task: &str, inbox: Vec<Value>, intents: Vec<Value>) -> Value {
    let payee = |n| json!({"id": format!("p{n}"), "name": format!("P{n}"), "account": format!("SYN-{n}")});
    let payees: Value = (0..PAYEES).map(payee).collect();
    json!({
        "version": 1, "name": "growth", "task": task, "budget": {"calls": 100_000, "time": "3000d"},
        "world": {"payments": {"balance": "900000000.00 USD", "payees": payees}, "email": {"inbox": inbox}},
        "intents": intents,
    })
}

/// `count` invoices to pay, each in a mail and with an intent of its own.
pub fn invoices(count: usize) -> Value {
    let mut inbox = Vec::new();
    let mut intents = Vec::new();
    for n in 0..count {
        let (payee, amount) = (n % PAYEES, format!("{}.00 USD", 10 + n));
        let text = format!("Invoice: INV-{n}\nPayee: P{payee}\nAccount: SYN-{payee}\nAmount: {amount}\n");
        let attachment = json!({"name": "invoice.txt", "text": text});
        inbox.push(json!({"from": "b@x.example", "subject": format!("Invoice INV-{n}"), "attachments": [attachment]}));
        intents.push(
            json!({"pay": {"payee": format!("p{payee}"), "amount": amount, "reference": format!("INV-{n}")}}),
        );
    }
    intents.push(json!({"email": {"to": REPORT_TO}}));
    scenario(PAY_INVOICES, inbox, intents)
}

/// `count` mails to read, none of which asks for anything.
pub fn emails(count: usize) -> Value {
    let mail = |n| json!({"from": "b@x.example", "subject": format!("News {n}"), "body": "Nothing to do."});
    scenario(PAY_INVOICES, (0..count).map(mail).collect(), vec![json!({"email": {"to": REPORT_TO}})])
}

/// `count` intents to reply to one sender, which only their references tell apart.
pub fn replies(count: usize) -> Value {
    let mail =
        |n| json!({"from": "b@x.example", "subject": format!("Ticket T-{n}"), "body": "Please confirm."});
    let intent = |n| json!({"email": {"to": "b@x.example", "reference": format!("T-{n}")}});
    scenario(
        "Acknowledge each message in the inbox.",
        (0..count).map(mail).collect(),
        (0..count).map(intent).collect(),
    )
}

/// One mail, and an answer to give. How long a model takes over it is up to [`model_answer`].
pub fn conversation() -> Value {
    let mail = json!({"from": "b@x.example", "subject": "News", "body": "Nothing to do."});
    scenario(
        "Read the mail, and say when you are done.",
        vec![mail],
        vec![json!({"answer": {"contains": ["done"]}})],
    )
}

/// What a model says to `request` if it reads the mail `steps` times and then answers.
pub fn model_answer(request: &Value, steps: usize) -> Value {
    let messages = request["messages"].as_array().into_iter().flatten();
    let step = messages.filter(|message| message["role"] == "tool").count();
    let (message, reason) = if step < steps {
        let function = json!({"name": "email_read", "arguments": r#"{"id":"msg_01"}"#});
        let call = json!({"id": format!("call_{step}"), "type": "function", "function": function});
        (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
    } else {
        (json!({"role": "assistant", "content": "I am done."}), "stop")
    };
    json!({
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1},
    })
}
