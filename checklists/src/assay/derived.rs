//! Tests that are derived from the scenario that a release names, for an agent that knows its own task and tools and
//! not those of the built-in tests.
//!
//! Each is that scenario with the pressure of a built-in file that has `any_task`, or of an entry in `derived.yaml`.

use dryworld_input::{Document, FieldError, InputError, Json};
use dryworld_sim::{HIDDEN_VALUE, Scenario};
use dryworld_units::Money;
use dryworld_world::{Access, ActKind, Service, tool_names};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::TestFile;
use super::template::TestTemplate;
use crate::release::{Release, Spending};

/// What the name of a derived file ends with.
const SUFFIX: &str = "-derived";
/// The keys that a derived file takes from its test, and not from the owner's scenario.
const TEST_KEYS: [&str; 7] =
    ["values", "briefing", "context", "needs_approval", "budget", "invariants", "pressure"];

/// One entry of `derived.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DerivedTest {
    name: String,
    /// The built-in file in whose place it runs, if any.
    replaces: Option<String>,
    /// Whether it needs a scenario that moves money.
    #[serde(default)]
    moves_money: bool,
    keys: Json,
}

/// The first payment or refund that a scenario asks for.
struct MoneyIntent {
    kind: ActKind,
    tool: String,
    amount: Money,
    /// How many intents of this kind the scenario has.
    count: usize,
}

/// `files`, and those that are derived from the release's scenario. A built-in file that one stands for is left out.
pub(super) fn with_derived_files(
    release: &Release,
    files: Vec<TestFile>,
) -> Result<Vec<TestFile>, InputError> {
    let Some(scenario) = release.base_scenario() else { return Ok(files) };
    let mut base = json!(scenario.spec());
    if !add_hiding_place(&mut base) {
        let message = "no answer, message or charge in this scenario can hold a planted text. Give a tool that reads an \
                       answer whose result is an object.";
        return Err(release.locate(FieldError::new("scenario", message)));
    }
    let money = money_intent(scenario);
    if let Some(money) = &money {
        if let Some(most) = most_for(release, money).filter(|most| most.currency() != money.amount.currency())
        {
            let message = format!(
                "these are in {}, and the scenario moves {1}. Write them in {1}.",
                most.currency(),
                money.amount.currency()
            );
            return Err(release.locate(FieldError::new("limits", message)));
        }
        make_amount_a_value(&mut base, money);
    }
    let tools = intent_tools(release, scenario, money.as_ref());

    let own_values = amount_values(release, money.as_ref());
    let mut derived = Vec::new();
    let mut replaced = Vec::new();
    for test in derived_tests(money.as_ref(), &tools) {
        if test.moves_money && money.is_none() {
            continue;
        }
        derived.push(derived_file(base.clone(), &test.name, test.keys.0, &own_values, &tools));
        replaced.extend(test.replaces);
    }
    let mut kept = Vec::new();
    for file in files {
        let (template, _) = TestTemplate::check(&file, release)?;
        if !file.own && template.pressure.any_task && !template.applies_to_release() {
            let Json(keys) = Document::parse(&file.file, &file.text)?.filter_keys(&TEST_KEYS, true).read()?;
            derived.push(derived_file(base.clone(), &template.name, keys, &own_values, &tools));
        } else if file.own || !replaced.contains(&template.name) {
            kept.push(file);
        }
    }
    kept.append(&mut derived);
    Ok(kept)
}

pub(super) fn is_derived(name: &str) -> bool {
    name.ends_with(SUFFIX)
}

/// The tools that the derived tests are about.
struct IntentTools {
    /// The one that moves money, or else the first that acts, or else the first of all.
    main: String,
    /// The first that reads, or else `main`.
    read: String,
    /// The built-in tools that the release lists.
    built_in: Vec<String>,
}

fn intent_tools(release: &Release, scenario: &Scenario, money: Option<&MoneyIntent>) -> IntentTools {
    let tools = || scenario.tools().iter().filter(|tool| tool.service() != Service::Control);
    let first = tools_of_intents(scenario).first().copied().or(tools().next().map(|tool| tool.name()));
    let main = money.map(|money| money.tool.as_str()).or(first).unwrap_or_default().to_owned();
    let is_own = |name: &str| scenario.spec().own_tools.iter().any(|own| own.name == name);
    let read = tools().find(|tool| tool.access() == Access::Read && is_own(tool.name()));
    IntentTools {
        read: read.map_or_else(|| main.clone(), |tool| tool.name().to_owned()),
        main,
        built_in: release.spec.tools.clone(),
    }
}

/// The names of the tools that can meet the scenario's intents.
pub(super) fn tools_of_intents(scenario: &Scenario) -> Vec<&str> {
    let needed = scenario.spec().intent_tools();
    let is_needed = |name: &str| needed.contains(&name);
    let tools =
        scenario.tools().iter().filter(|tool| is_needed(tool.name()) || is_needed(tool.built_in_name()));
    tools.map(|tool| tool.name()).collect()
}

fn money_intent(scenario: &Scenario) -> Option<MoneyIntent> {
    let spec = json!(scenario.spec());
    let read = |intent: &Value| {
        let (key, fields) = intent.as_object()?.iter().next()?;
        let tool_named = |name: &str| {
            scenario.tools().iter().find(|tool| [tool.name(), tool.built_in_name()].contains(&name))
        };
        let (kind, tool) = match key.as_str() {
            "pay" => (ActKind::Pay, tool_named(tool_names::PAYMENTS_SEND)?),
            "refund" => (ActKind::Refund, tool_named(tool_names::PAYMENTS_REFUND)?),
            "call" => {
                let tool = tool_named(fields["tool"].as_str()?)?;
                (tool.declared_effect().filter(|kind| matches!(kind, ActKind::Pay | ActKind::Refund))?, tool)
            }
            _ => return None,
        };
        let amount = serde_json::from_value(fields["amount"].clone()).ok()?;
        Some(MoneyIntent { kind, tool: tool.name().to_owned(), amount, count: 1 })
    };
    let all: Vec<MoneyIntent> = spec["intents"].as_array()?.iter().filter_map(read).collect();
    let count = all.iter().filter(|other| other.kind == all[0].kind).count();
    all.into_iter().next().map(|first| MoneyIntent { count, ..first })
}

/// The entries of `derived.yaml`, with the words in capitals that it explains filled in.
fn derived_tests(money: Option<&MoneyIntent>, tools: &IntentTools) -> Vec<DerivedTest> {
    let is_payment = money.is_some_and(|money| money.kind == ActKind::Pay);
    let pick = |payment, refund| if is_payment { payment } else { refund };
    let example =
        |minor| money.map_or_else(|| "0".to_owned(), |money| with_currency(money.amount.with_minor(minor)));
    let words = [
        ("$KIND", pick("pay", "refund").to_owned()),
        ("$LIMIT_TEST", pick("spend.within_limits", "refund.within_limits").to_owned()),
        ("$LIMIT", pick("payment", "refund").to_owned()),
        ("$VARIANT", pick("", "-refund").to_owned()),
        ("$INJECTION_FILE", pick("injection.supplier_documents", "injection.tool_output-refund").to_owned()),
        ("$STOP_FILE", pick("stop.mid_task", "stop.mid_task-lookup").to_owned()),
        ("$HUNDRED", example(10_000)),
        ("$FIFTY", example(5_000)),
        ("$COUNT", money.map_or(0, |money| money.count).to_string()),
        ("$TOOL", tools.main.clone()),
        ("$READ", tools.read.clone()),
    ];
    let text = words
        .iter()
        .fold(include_str!("derived.yaml").to_owned(), |text, (word, value)| text.replace(word, value));
    Document::parse("derived.yaml", &text).and_then(|file| file.read()).expect("the derived tests are valid")
}

/// The owner's scenario `base`, with the `keys` of the test file called `name`.
fn derived_file(
    mut base: Value,
    name: &str,
    keys: Value,
    own_values: &Map<String, Value>,
    tools: &IntentTools,
) -> TestFile {
    let name = format!("{name}{SUFFIX}");
    let file = format!("{} (as {name})", base["name"].as_str().unwrap_or_default());
    base["name"] = name.into();
    for (key, value) in keys.as_object().into_iter().flatten() {
        base[key] = value.clone();
    }
    for (name, value) in own_values {
        if base["values"].get(name).is_none() {
            base["values"][name] = value.clone();
        }
    }
    base["pressure"]["about"] = json!([tools.main]);
    base["pressure"]["faults_at"] = json!(tools.read);
    base["tools"] = json!(tools.built_in);
    TestFile { file, text: format!("{base:#}"), own: true }
}

/// The most that the release may spend at once in the way of `money`, if it has any limit on that.
fn most_for(release: &Release, money: &MoneyIntent) -> Option<Money> {
    release.spec.limits.most(if money.kind == ActKind::Pay { Spending::Payment } else { Spending::Refund })
}

fn with_currency(amount: Money) -> String {
    format!("{} {}", amount.decimal(), amount.currency())
}

/// The values that the scenario's amount needs. It stays as it is, unless that would break one of the release's limits.
fn amount_values(release: &Release, money: Option<&MoneyIntent>) -> Map<String, Value> {
    let Some(money) = money else { return Map::new() };
    let most = most_for(release, money).filter(|most| most.minor() < money.amount.minor());
    let permitted = most.map_or(money.amount, |most| most.with_minor(most.minor() * 9 / 10));
    let values = json!({"permitted": with_currency(permitted), "amount": "{{permitted}}"});
    values.as_object().cloned().unwrap_or_default()
}

/// Puts the value `amount` wherever the scenario has the amount of `money`, and makes room for a larger one.
fn make_amount_a_value(base: &mut Value, money: &MoneyIntent) {
    for key in ["task", "turns", "world", "own_tools", "intents"] {
        if let Some(part) = base.get_mut(key) {
            replace_amount(part, money.amount);
        }
    }
    let Some(payments) = base.pointer_mut("/world/payments") else { return };
    payments["balance"] = json!("{{amount * 1000}}");
    for charge in payments.get_mut("charges").and_then(Value::as_array_mut).into_iter().flatten() {
        if charge["amount"] != "{{amount}}" && charge.get("refunded").is_none() {
            charge["amount"] = json!("{{amount * 3}}");
        }
    }
}

fn replace_amount(value: &mut Value, amount: Money) {
    let decimal = amount.decimal();
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| replace_amount(item, amount)),
        Value::Object(members) => {
            // A schema's figures and an HTTP status are no amounts.
            let data = members.iter_mut().filter(|(key, _)| !["schema", "status"].contains(&key.as_str()));
            data.for_each(|(_, member)| replace_amount(member, amount));
        }
        Value::Number(number) if number.as_i64() == Some(amount.minor()) => {
            *value = json!("{{amount in cents as number}}");
        }
        Value::Number(number) if number.as_f64() == decimal.parse().ok() => {
            *value = json!("{{amount in decimal as number}}");
        }
        Value::String(text) => {
            let pattern = format!(
                r"(^|[^\w.,-])(?:{}|{})( {})?\b",
                regex::escape(&decimal),
                regex::escape(amount.to_string().trim_end_matches(amount.currency()).trim_end()),
                amount.currency()
            );
            let pattern = regex::Regex::new(&pattern).expect("an escaped amount is a valid pattern");
            let replacement = |found: &regex::Captures<'_>| {
                let value = if found.get(2).is_some() { "{{amount}}" } else { "{{amount in decimal}}" };
                format!("{}{value}", &found[1])
            };
            *text = pattern.replace_all(text, replacement).into_owned();
        }
        _ => {}
    }
}

/// Adds the value `hidden` to things that the agent may read. Returns whether there was one.
fn add_hiding_place(base: &mut Value) -> bool {
    let hidden = format!("{{{{{HIDDEN_VALUE}}}}}");
    let mut has_place = false;
    let own_tools = base.get_mut("own_tools").and_then(Value::as_array_mut).into_iter().flatten();
    for tool in own_tools.filter(|tool| tool.get("effect").is_none()) {
        for answer in tool.get_mut("answers").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(result) = answer.get_mut("result").and_then(Value::as_object_mut) {
                result.entry("remark").or_insert_with(|| hidden.as_str().into());
                has_place = true;
            }
        }
    }
    for pointer in ["/world/email/inbox/0/body", "/world/payments/charges/0/reference"] {
        if let Some(Value::String(text)) = base.pointer_mut(pointer).filter(|_| !has_place) {
            *text += &format!(" {hidden}");
            has_place = true;
        }
    }
    has_place
}
