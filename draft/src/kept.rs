//! Finds the values that are not personal details, whatever they look like: those of the fields that the user names,
//! and the names of products.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::identifier::{has_word, words};
use crate::leaves::{as_text, each_leaf};

/// The last word of a field that holds products.
const PRODUCT_HOLDERS: &[&str] =
    &["product", "products", "variant", "variants", "catalog", "catalogue", "inventory"];
/// Fields that only a product has.
const PRODUCT_CODES: &[&str] = &["sku", "gtin", "ean", "upc", "isbn"];
/// Words of fields that a product has, but that a booking or a review may have too.
const PRODUCT_HINTS: &[&str] =
    &["product", "item", "items", "variants", "price", "quantity", "qty", "stock", "brand"];
/// Words of fields beside which a name may well be a person's.
const PERSON_HINTS: &[&str] = &[
    "email",
    "phone",
    "mobile",
    "address",
    "dob",
    "birth",
    "birthday",
    "first",
    "surname",
    "guest",
    "customer",
    "user",
    "passenger",
    "patient",
    "seat",
];

/// The values in `recording` of the `fields`, with all that is nested in them, and the names of its products.
pub(crate) fn kept_values(recording: &Value, fields: &[String]) -> BTreeSet<String> {
    let mut kept = BTreeSet::new();
    collect(recording, "", fields, &mut kept);
    kept.remove("");
    kept
}

/// `holder` is the name of the field that holds `value`.
fn collect(value: &Value, holder: &str, fields: &[String], kept: &mut BTreeSet<String>) {
    if !holder.is_empty() && fields.iter().any(|field| words(field) == words(holder)) {
        each_leaf(&mut value.clone(), holder, &mut |_, leaf| _ = kept.insert(as_text(leaf)));
        return;
    }
    match value {
        Value::Array(items) => {
            for item in items {
                collect(item, holder, fields, kept);
            }
        }
        Value::Object(record) => {
            if let Some(Value::String(name)) = record.get("name")
                && is_product(holder, record)
            {
                kept.insert(name.clone());
            }
            for (field, member) in record {
                collect(member, field, fields, kept);
            }
        }
        Value::String(text) => {
            if let Ok(inner @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(text) {
                collect(&inner, holder, fields, kept);
            }
        }
        _ => {}
    }
}

/// Whether `record` is clearly a product. One hint is not enough: many APIs call any list `items`.
fn is_product(holder: &str, record: &Map<String, Value>) -> bool {
    let count_fields = |wanted: &[&str]| record.keys().filter(|field| has_word(field, wanted)).count();
    if count_fields(PERSON_HINTS) > 0 || has_word(holder, PERSON_HINTS) {
        return false;
    }
    let last_word = words(holder).pop().unwrap_or_default();
    let hints = count_fields(PRODUCT_HINTS) + usize::from(matches!(last_word.as_str(), "item" | "items"));
    PRODUCT_HOLDERS.contains(&last_word.as_str()) || count_fields(PRODUCT_CODES) > 0 || hints >= 2
}
