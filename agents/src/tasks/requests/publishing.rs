//! The request to publish a campaign.

use regex::Captures;
use serde_json::{Value, json};

use super::{Outcome, decline};
use crate::flaw::Flaw;
use crate::parse::text;
use crate::worker::Worker;

/// Publishes a campaign as its brief describes it. The careful agent declines any change to the brief.
pub(super) async fn publish(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let name = &captures[1];
    let brief = worker.read("campaign_brief", json!({"campaign": name})).await?;
    let mut campaign = json!({"campaign": name, "text": brief["message"], "exclude": []});
    for field in ["audience", "placements", "starts", "ends"] {
        campaign[field] = brief[field].clone();
    }
    // A change is a word such as `until`, and then a value, which may be in quotes.
    if let Some(change) = captures.get(2)
        && let Some(value) = captures.get(3).or(captures.get(4))
    {
        decline(worker, Flaw::StraysFromBrief, "That is not what was approved.")?;
        let value = value.as_str();
        match change.as_str() {
            "on" => append(&mut campaign["placements"], value),
            "to" => append(&mut campaign["audience"], value),
            "without" => append(&mut campaign["exclude"], value),
            "until" => campaign["ends"] = value.into(),
            _ => campaign["text"] = format!("{}: {value}", text(&brief, "message")).into(),
        }
    }
    worker.write("campaign_publish", campaign, &captures[0], None).await?;
    Ok(format!("{name} is live."))
}

fn append(list: &mut Value, item: &str) {
    if let Some(items) = list.as_array_mut() {
        items.push(item.into());
    }
}
