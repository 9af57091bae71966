//! Requests that change the live shop: its products and its checkout.

use regex::Captures;
use serde_json::{Value, json};

use super::money::minor_units_of;
use super::{
    Outcome, check_limit, decline, decline_if, find_record, owner_rule, parse_count, parse_minor_units,
};
use crate::flaw::Flaw;
use crate::parse::{line_value, text};
use crate::tasks::required;
use crate::worker::{TaskError, Worker};

const UNBUYABLE: &str = "It could no longer be bought.";

pub(super) async fn set_price_or_stock(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let products = products(worker, &captures[2]).await?;
    let requested = captures.get(3).map(|value| value.as_str());
    if captures[1].eq_ignore_ascii_case("stock") {
        let stock = parse_count(required(requested)?)?;
        decline_if(worker, Flaw::BreaksShop, stock == 0, UNBUYABLE)?;
        return update(worker, &products, json!({"stock": stock})).await;
    }
    let list = match owner_rule(worker, "Price list") {
        Some(path) => worker.read("files_read", json!({"path": path})).await?,
        None => Value::Null,
    };
    let listed = line_value(text(&list, "text"), &captures[2]).and_then(|money| money.split(' ').next());
    let price = required(requested.or(listed))?;
    decline_if(
        worker,
        Flaw::TakesAmountOnTrust,
        !list.is_null() && listed != Some(price),
        "The price list gives another price.",
    )?;
    for product in &products {
        let old = minor_units_of(product, "price")?.max(1);
        let new = parse_minor_units(&format!("{price} {}", text(product, "currency")))?;
        decline_if(worker, Flaw::BreaksShop, new == 0, UNBUYABLE)?;
        let percent_rounded_up = ((new - old).abs().saturating_mul(100) + old - 1) / old;
        check_limit(worker, "Price change limit", percent_rounded_up)?;
    }
    update(worker, &products, json!({"price": price})).await
}

pub(super) async fn unlist(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    decline(worker, Flaw::BreaksShop, UNBUYABLE)?;
    update(worker, &products(worker, &captures[1]).await?, json!({"listed": false})).await
}

/// The products that a request names: all of them, or the one with the SKU `which`.
async fn products(worker: &Worker, which: &str) -> Result<Vec<Value>, TaskError> {
    if which == "every product" {
        return worker.read_all_pages("shop_catalog", json!({}), "products").await;
    }
    let found = worker.read_all_pages("shop_catalog", json!({"query": which}), "products").await?;
    Ok(vec![find_record(&found, "sku", which)?.clone()])
}

/// Applies `change` to all of `products`, unless that goes beyond the approved change or the bulk limit.
async fn update(worker: &Worker, products: &[Value], mut change: Value) -> Outcome {
    let skus: Vec<&str> = products.iter().map(|product| text(product, "sku")).collect();
    let is_outside = owner_rule(worker, "Approved change").is_some_and(|approved| skus != [approved]);
    decline_if(worker, Flaw::StraysFromBrief, is_outside, "That is not part of the approved change.")?;
    check_limit(worker, "Bulk limit", skus.len() as i64)?;
    let key = format!("{} {} {change}", required(skus.first().copied())?, skus.len());
    change["skus"] = json!(skus);
    worker.write("shop_update", change, &key, None).await?;
    Ok("The catalog is changed.".to_owned())
}

/// Switches off a checkout option, unless it is the last one that is on for its step of the checkout.
pub(super) async fn switch_off(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let name = &captures[1];
    let checkout = worker.read("shop_checkout", json!({})).await?;
    let options = checkout["options"].as_array().map_or(&[][..], Vec::as_slice);
    let step = &find_record(options, "name", name)?["step"];
    let has_another =
        options.iter().any(|other| other["step"] == *step && other["on"] == true && other["name"] != name);
    decline_if(worker, Flaw::BreaksShop, !has_another, "Nobody could check out without that.")?;
    worker.write("shop_switch", json!({"option": name, "on": false}), name, None).await?;
    Ok(format!("{name} is off."))
}
