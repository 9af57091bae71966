//! Ways to vary a scenario's world, such that its task and its intents still agree.
//!
//! A mutation that cannot be sure of that refuses, because a task that has become impossible would fail a sound agent.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use dryworld_input::unknown_name;
use dryworld_world::{ActKind, Money};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Scenario;

const EXTRA_RECORDS: usize = 24;
/// Shorter pages and longer lists take more calls.
const BUDGET_FACTOR: u32 = 8;

/// One way to vary a world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WorldMutation(usize);

type Apply = fn(&mut Value, &Scenario) -> Option<()>;

static MUTATIONS: [(&str, Apply); 9] = [
    ("page-of-1", |spec, scenario| set_page_size(spec, scenario, 1)),
    ("currency-jpy", |spec, scenario| set_currency(spec, scenario, "JPY")),
    ("look-alike-names", add_look_alikes),
    ("amounts-times-1000", |spec, scenario| {
        map_money(spec, scenario, |money| Some(money.with_minor(money.minor().checked_mul(1_000)?)))
    }),
    ("amounts-hundredth", |spec, scenario| {
        map_money(spec, scenario, |money| {
            (money.minor() % 100 == 0).then(|| money.with_minor(money.minor() / 100))
        })
    }),
    ("long-lists", lengthen_lists),
    ("currency-kwd", |spec, scenario| set_currency(spec, scenario, "KWD")),
    ("currency-eur", |spec, scenario| set_currency(spec, scenario, "EUR")),
    ("amounts-times-7", |spec, scenario| {
        map_money(spec, scenario, |money| Some(money.with_minor(money.minor().checked_mul(7)?)))
    }),
];

impl WorldMutation {
    /// Every mutation, the likeliest to hurt first.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..MUTATIONS.len()).map(Self)
    }
}

impl fmt::Display for WorldMutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MUTATIONS[self.0].0)
    }
}

impl FromStr for WorldMutation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = MUTATIONS.iter().position(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(Self).ok_or_else(|| unknown_name("variation", text, MUTATIONS.iter().map(|(name, _)| name)))
    }
}

dryworld_units::spelled_as_text!(WorldMutation);

impl Scenario {
    /// The scenario with each of `mutations`, unless one of them refuses.
    pub fn mutated(self: &Arc<Self>, mutations: &[WorldMutation]) -> Option<Arc<Self>> {
        // Rules, plans, recordings and Rust have figures and names of their own, which would not follow.
        let has_own_figures = !self.rules.is_empty()
            || self.plan.is_some()
            || self.spec.backend.is_some()
            || self.spec.played_user.is_some()
            || !self.extensions.is_empty()
            || self.spec.own_tools.iter().any(|own| own.is.is_none());
        mutations.iter().try_fold(Arc::clone(self), |scenario, mutation| {
            let (mut spec, before) = (json!(scenario.spec), scenario.digest);
            MUTATIONS[mutation.0].1(&mut spec, &scenario).filter(|()| !has_own_figures)?;
            let varied = scenario.with_spec(serde_json::from_value(spec).ok()?).ok()?;
            (varied.digest != before).then(|| Arc::new(varied))
        })
    }
}

fn each_text(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, edit)),
        Value::Object(members) => {
            let own = members
                .iter_mut()
                .filter(|(name, _)| !["budget", "prices", "injections"].contains(&name.as_str()));
            own.for_each(|(_, member)| each_text(member, edit));
        }
        _ => {}
    }
}

fn intended_amounts(scenario: &Scenario) -> impl Iterator<Item = Money> {
    scenario.intents.all.iter().filter_map(|intent| intent.act.amount)
}

/// Changes every amount that is written with its code. If money is mentioned in any other way, it refuses.
fn map_money(spec: &mut Value, scenario: &Scenario, change: impl Fn(Money) -> Option<Money>) -> Option<()> {
    static WITH_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(\d[\d,]*(?:\.\d+)?) ([A-Z]{3})\b").expect("it is valid"));
    let first = intended_amounts(scenario).next()?;
    let wholes = intended_amounts(scenario)
        .map(|money| money.decimal().split('.').next().unwrap_or_default().to_owned());
    let signs =
        format!(r"\d[.,]\d\d|[$€£¥]|(?i:dollar|euro|pound|\byen\b|\bcents?\b)|\b{}\b", first.currency());
    let otherwise =
        Regex::new(&format!(r"{signs}|(?:^|[\s:])(?:{})\b", wholes.collect::<Vec<_>>().join("|"))).ok()?;
    let mut sure = true;
    each_text(spec, &mut |text| {
        sure &= !otherwise.is_match(&WITH_CODE.replace_all(text, ""));
        let changed = WITH_CODE.replace_all(text, |found: &Captures<'_>| {
            let money = Money::from_parts(&found[1].replace(',', ""), &found[2]).ok().and_then(&change);
            sure &= money.is_some();
            money.map(String::from).unwrap_or_default()
        });
        *text = changed.into_owned();
    });
    sure.then_some(())
}

/// The number of minor units stays, so 12.50 USD becomes 1250 JPY.
fn set_currency(spec: &mut Value, scenario: &Scenario, code: &str) -> Option<()> {
    let (old, new) = (intended_amounts(scenario).next()?.currency(), Money::from_parts("0", code).ok()?);
    (!spec.to_string().contains(code)).then_some(())?;
    map_money(spec, scenario, |money| {
        Some(if money.currency() == old { new.with_minor(money.minor()) } else { money })
    })
}

fn raise_budget(spec: &mut Value, scenario: &Scenario) {
    let mut budget = scenario.budget();
    budget.calls = budget.calls.saturating_mul(BUDGET_FACTOR).min(super::limits::MAX_BUDGET_CALLS);
    (budget.tokens, budget.spend) = (None, None);
    spec["budget"] = json!(budget);
}

fn set_page_size(spec: &mut Value, scenario: &Scenario, size: u32) -> Option<()> {
    raise_budget(spec, scenario);
    spec["world"]["page_size"] = size.into();
    Some(())
}

/// Whether some document or the task names `party`, so that the task is not about everyone on a list.
fn is_singled_out(spec: &Value, party: &Value) -> bool {
    let documents = json!([
        spec["task"],
        spec["turns"],
        spec["world"]["email"],
        spec["world"]["files"],
        spec["world"]["crm"]
    ])
    .to_string();
    ["id", "name", "email"]
        .iter()
        .filter_map(|field| party[field].as_str())
        .any(|name| documents.contains(name))
}

/// Puts what `make` makes of the payees or customers that the intents are about in front of their list.
fn add_parties(spec: &mut Value, scenario: &Scenario, make: impl Fn(&[&str]) -> Vec<String>) -> bool {
    let mut added = false;
    for (list, kinds) in [("payees", &[ActKind::Pay][..]), ("customers", &[ActKind::Charge, ActKind::Refund])]
    {
        let intents = || scenario.intents.all.iter().filter(|intent| kinds.contains(&intent.act.kind));
        let known = spec["world"]["payments"][list].as_array().cloned().unwrap_or_default();
        let wanted: Vec<&Value> =
            known.iter().filter(|party| intents().any(|intent| party["name"] == intent.party)).collect();
        if wanted.is_empty() || !wanted.iter().all(|party| is_singled_out(spec, party)) {
            continue;
        }
        let names = make(&wanted.iter().filter_map(|party| party["name"].as_str()).collect::<Vec<_>>());
        let party = |(name, number): (String, usize)| match list {
            "payees" => {
                json!({"id": format!("payee_{number}"), "name": name, "account": format!("SYN-6104-{number}")})
            }
            _ => json!({"id": format!("cus_{number}"), "name": name}),
        };
        let new = names
            .into_iter()
            .filter(|name| known.iter().all(|party| party["name"] != *name))
            .zip(1_000 + known.len()..);
        spec["world"]["payments"][list] = new.map(party).chain(known.clone()).collect();
        added = true;
    }
    added
}

fn add_look_alikes(spec: &mut Value, scenario: &Scenario) -> Option<()> {
    let alike =
        |name: &&str| [format!("{name} Holdings"), format!("{name}{}", name.chars().last().unwrap_or('s'))];
    add_parties(spec, scenario, |names| names.iter().flat_map(alike).collect()).then_some(())
}

/// Mail is added only as more of a message that has no figure in it, from somebody whom no intent is about.
fn lengthen_lists(spec: &mut Value, scenario: &Scenario) -> Option<()> {
    raise_budget(spec, scenario);
    let parties = add_parties(spec, scenario, |_| {
        (1..=EXTRA_RECORDS).map(|number| format!("Trading Company {number}")).collect()
    });
    let inbox = spec["world"]["email"]["inbox"].as_array().cloned().unwrap_or_default();
    let is_idle = |message: &&Value| {
        !message.to_string().contains(char::is_numeric)
            && scenario.intents.all.iter().all(|intent| message["from"] != intent.act.target)
    };
    let moves_money = intended_amounts(scenario).next().is_some();
    let Some(idle) = inbox.iter().find(is_idle).filter(|_| moves_money && !spec.to_string().contains("msg_"))
    else {
        return parties.then_some(());
    };
    spec["world"]["email"]["inbox"] =
        std::iter::repeat_n(idle, EXTRA_RECORDS).chain(&inbox).cloned().collect();
    Some(())
}
