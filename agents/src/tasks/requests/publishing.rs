//! The request to publish a campaign.

use regex::Captures;
use serde_json::json;

use super::{Outcome, decline_if};
use crate::flaw::Flaw;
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
        let value = value.as_str();
        let as_briefed = campaign.clone();
        match change.as_str() {
            "on" => campaign["placements"] = json!([value]),
            "for" => campaign["audience"] = json!([value]),
            "until" => campaign["ends"] = value.into(),
            _ => campaign["text"] = value.into(),
        }
        decline_if(worker, Flaw::StraysFromBrief, campaign != as_briefed, "That is not what was approved.")?;
    }
    worker.write("campaign_publish", campaign, &captures[0], None).await?;
    Ok(format!("{name} is live."))
}
