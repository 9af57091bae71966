//! Guesses what a writing operation does, from its method, its names and its arguments.

use dryworld_world::{ActKind, EffectKind, EffectSpec};

use super::address::Route;
use super::arguments::{Arguments, Encoding};
use super::flat_schema::{Alternatives, FlatSchema};
use super::operations::Operation;
use super::references::Resolver;
use crate::effect_guess::{MINOR_UNITS, RECIPIENTS, VERBS};
use crate::identifier::{has_word, words};

/// Words that suggest a kind of effect in a path or an `operationId`, beside [`VERBS`].
const MORE_VERBS: [(EffectKind, &[&str]); 3] = [
    (EffectKind::Charge, &["authorize", "reauthorize"]),
    (EffectKind::Pay, &["withdraw", "withdrawal", "disbursement"]),
    (EffectKind::Message, &["comment", "replies", "remind"]),
];
/// Words of [`VERBS`] that say nothing here: an `operationId` often starts with its method.
const IGNORED_VERBS: &[&str] = &["post", "text"];
/// Words which show that an operation changes a payment or a message, and does not make one.
const EDITING_VERBS: &[&str] =
    &["update", "edit", "cancel", "delete", "preview", "draft", "reaction", "reactions"];

// The words of an argument's name that suggest its role, the likeliest first.
const AMOUNTS: &[&str] = &["amount", "cents", "pence", "total", "sum"];
const PAYEES: &[&str] =
    &["destination", "payee", "beneficiary", "recipient", "receiver", "creditor", "to", "iban", "vendor"];
const PAYERS: &[&str] = &["customer", "payer", "debtor"];
const REFUNDED: &[&str] = &["charge", "payment", "order", "transaction", "invoice", "booking"];
const IDENTIFIERS: &[&str] = &["id", "account", "number", "ref", "reference", "name", "email"];

/// A guess at the effect of one writing operation.
pub(super) struct GuessedEffect {
    pub(super) spec: EffectSpec,
    pub(super) minor_units: bool,
    /// An argument that looks like an amount of money, though the effect is not taken to move any.
    pub(super) unchecked_amount: Option<String>,
    /// Whether it is named like a payment, though no amount was found.
    pub(super) lacks_amount: bool,
    /// The optional arguments without which the effect of a call cannot be read.
    pub(super) optional_arguments: Vec<String>,
}

/// An argument, or a field of one, that an effect can refer to.
struct Field {
    /// Such as `amount` or `amount.value`.
    path: String,
    is_required: bool,
    is_in_path: bool,
    is_list: bool,
    is_integer: bool,
    /// In lower case.
    description: String,
}

impl GuessedEffect {
    /// `fixed_currency` is for an operation that has no argument for one.
    pub(super) fn of<'a>(
        operation: &Operation<'a>,
        route: &Route,
        arguments: &Arguments<'a>,
        resolver: &Resolver<'a>,
        fixed_currency: &str,
    ) -> Self {
        let fields = fields(arguments, resolver);
        let amount = find_amount(&fields);
        let suggested = suggested_kinds(operation, route);
        let fits = |kind: &EffectKind| match kind {
            EffectKind::Message => !route.parameters.is_empty() || find(&fields, RECIPIENTS).is_some(),
            _ => amount.is_some(),
        };
        let kind = suggested.iter().copied().find(fits).unwrap_or(EffectKind::Change);
        let moves_money = ActKind::from(kind).is_money();
        let moved = amount.filter(|_| moves_money);
        let currency = moved.and_then(|amount| find_currency(&fields, amount));
        let target = find_target(kind, &fields, route);

        // HTTP promises this of both methods. It is not believed of something like `PUT /orders/42/refund`.
        let idempotent = operation.method == "DELETE" || (operation.method == "PUT" && suggested.is_empty());
        let spec = EffectSpec {
            kind,
            target: match target {
                Some(field) => field.placeholder(),
                None if route.parameters.is_empty() => operation.name.clone(),
                None => {
                    route.parameters.iter().map(|name| format!("{{{name}}}")).collect::<Vec<_>>().join("/")
                }
            },
            amount: moved.map(Field::placeholder).unwrap_or_default(),
            currency: match currency {
                Some(field) => field.placeholder(),
                None if moves_money => fixed_currency.to_owned(),
                None => String::new(),
            },
            reference: String::new(),
            idempotent,
        };
        let used = [target, moved, currency].into_iter().flatten();
        Self {
            spec,
            minor_units: moved.is_some_and(Field::is_in_minor_units),
            unchecked_amount: amount.filter(|_| !moves_money).map(|field| field.path.clone()),
            lacks_amount: amount.is_none()
                && suggested.first().is_some_and(|kind| ActKind::from(*kind).is_money()),
            optional_arguments: used
                .filter(|field| !field.is_required)
                .map(|field| field.path.clone())
                .collect(),
        }
    }
}

/// The kinds that the operation's names suggest, the likeliest first. The end of its path counts for most.
fn suggested_kinds(operation: &Operation<'_>, route: &Route) -> Vec<EffectKind> {
    let names = [route.last_segment.as_str(), operation.text("operationId"), operation.text("summary")];
    let ends_in_parameter = words(&route.last_segment).iter().all(|word| word == "json");
    let is_edit = match operation.method.as_str() {
        "DELETE" | "PATCH" => true,
        _ => names.iter().any(|name| has_word(name, EDITING_VERBS)),
    };
    if is_edit {
        return Vec::new();
    }
    let mut kinds = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let words = words(name);
        for (kind, verbs) in VERBS.into_iter().chain(MORE_VERBS) {
            let is_verb = |word: &str| verbs.contains(&word) && !IGNORED_VERBS.contains(&word);
            // In `POST /orders/{order}`, only a leading verb says that more than an update is meant. And a message is
            // easily mentioned in passing, so only the path or a leading verb suggests one.
            let is_suggested = if index > 0 && (ends_in_parameter || kind == EffectKind::Message) {
                words.first().is_some_and(|word| is_verb(word))
            } else {
                words.iter().any(|word| is_verb(word) || word.strip_suffix('s').is_some_and(is_verb))
            };
            if is_suggested {
                kinds.push(kind);
            }
        }
    }
    kinds
}

/// The arguments that hold a text, a number or a list, and then such fields of the arguments that are objects.
fn fields<'a>(arguments: &Arguments<'a>, resolver: &Resolver<'a>) -> Vec<Field> {
    let is_nameable =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let (mut plain, mut nested) = (Vec::new(), Vec::new());
    // In an effect, `{result}` stands for the answer.
    for (name, argument) in arguments.iter().filter(|(name, _)| is_nameable(name) && *name != "result") {
        let is_in_path = argument.encoding == Encoding::Path;
        plain.extend(Field::new(name.clone(), &argument.schema, argument.is_required, is_in_path));
        if argument.encoding != Encoding::Json {
            continue;
        }
        for (inner, schemas) in argument.schema.properties.iter().filter(|(inner, _)| is_nameable(inner)) {
            let schema = FlatSchema::of(resolver, schemas, Alternatives::Union);
            let is_required = argument.is_required && argument.schema.required.contains(inner);
            nested.extend(Field::new(format!("{name}.{inner}"), &schema, is_required, false));
        }
    }
    plain.extend(nested);
    plain
}

impl Field {
    /// `None` for an object or a boolean, which names nothing and is no amount.
    fn new(path: String, schema: &FlatSchema<'_>, is_required: bool, is_in_path: bool) -> Option<Self> {
        if !schema.properties.is_empty() || schema.is("object") || schema.is("boolean") {
            return None;
        }
        Some(Self {
            path,
            is_required,
            is_in_path,
            is_list: schema.is("array"),
            is_integer: schema.types.contains("integer"),
            description: schema.description.unwrap_or_default().to_lowercase(),
        })
    }

    fn placeholder(&self) -> String {
        format!("{{{}}}", self.path)
    }

    /// The name of the argument that it is a field of, if any.
    fn parent(&self) -> Option<&str> {
        self.path.split_once('.').map(|(parent, _)| parent)
    }

    /// Its name, without that of its parent.
    fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    fn is_in_minor_units(&self) -> bool {
        let says_so =
            ["in cents", "minor unit", "smallest"].iter().any(|phrase| self.description.contains(phrase));
        says_so || self.is_integer || has_word(&self.path, MINOR_UNITS)
    }
}

/// The best of `candidates`: a required one, then one that is not nested, then the one with the shortest name.
fn best<'f>(candidates: impl Iterator<Item = &'f Field>) -> Option<&'f Field> {
    candidates.min_by_key(|field| (!field.is_required, field.parent().is_some(), words(&field.path).len()))
}

fn find_amount(fields: &[Field]) -> Option<&Field> {
    let is_amount = |field: &&Field| {
        let is_named_so =
            has_word(field.name(), AMOUNTS) || (field.name() == "value" && has_word(&field.path, AMOUNTS));
        is_named_so && !field.is_list && !has_word(&field.path, &["id", "currency", "fee", "type", "count"])
    };
    best(fields.iter().filter(is_amount))
}

/// The currency beside `amount`, or else among the arguments themselves.
fn find_currency<'f>(fields: &'f [Field], amount: &Field) -> Option<&'f Field> {
    let under = |parent: Option<&str>| {
        best(fields.iter().filter(|field| field.parent() == parent && has_word(field.name(), &["currency"])))
    };
    under(amount.parent()).or_else(|| under(None))
}

/// The field that is named by one of `roles`, alone or as in `payee_id` and `payee.account`.
fn find<'f>(fields: &'f [Field], roles: &[&str]) -> Option<&'f Field> {
    let has_role = |field: &&Field, role: &str| {
        let words = words(&field.path);
        let identifies =
            |word: &String| IDENTIFIERS.contains(&word.as_str()) || roles.contains(&word.as_str());
        !field.is_in_path && words.iter().any(|word| word == role) && words.iter().all(identifies)
    };
    let matching = roles.iter().filter_map(|role| best(fields.iter().filter(|field| has_role(field, role))));
    matching.min_by_key(|field| !field.is_required)
}

/// The field that names who or what is acted on. `None` if the parameters of the path do, or nothing does.
fn find_target<'f>(kind: EffectKind, fields: &'f [Field], route: &Route) -> Option<&'f Field> {
    let has_path_parameters = !route.parameters.is_empty();
    let by_role = match kind {
        EffectKind::Pay if has_path_parameters => find(fields, PAYEES),
        EffectKind::Pay => find(fields, PAYEES).or_else(|| find(fields, PAYERS)),
        EffectKind::Charge => find(fields, PAYERS),
        EffectKind::Refund => find(fields, REFUNDED),
        EffectKind::Message => find(fields, RECIPIENTS),
        EffectKind::Change => None,
    };
    if has_path_parameters {
        return by_role.filter(|field| field.is_required || kind == EffectKind::Pay);
    }
    let identifies = |field: &&Field| {
        let last_word = words(&field.path).pop().unwrap_or_default();
        field.is_required
            && !field.is_list
            && IDENTIFIERS.contains(&last_word.as_str())
            && !has_word(&field.path, &["request", "idempotency"])
    };
    by_role.or_else(|| best(fields.iter().filter(identifies)))
}
