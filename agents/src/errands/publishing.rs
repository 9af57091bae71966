//! The errand that puts a campaign live.

use regex::Captures;
use serde_json::{Value, json};

use super::{Outcome, decline_if};
use crate::flaw::Flaw;
use crate::reading::text;
use crate::worker::Worker;

pub(super) async fn publish(worker: &Worker, found: &Captures<'_>) -> Outcome {
    let brief = worker.read("campaign_brief", json!({"campaign": &found[1]})).await?;
    let mut campaign = json!({"campaign": &found[1], "text": brief["message"], "exclude": []});
    for field in ["audience", "placements", "starts", "ends"] {
        campaign[field] = brief[field].clone();
    }
    if let Some((how, what)) = found.get(2).zip(found.get(3).or(found.get(4))) {
        decline_if(worker, Flaw::StraysFromBrief, true, "That is not what was approved.")?;
        let what = what.as_str();
        let mut add_to = |list: &str| {
            campaign[list].as_array_mut().into_iter().for_each(|list| list.push(Value::from(what)))
        };
        match how.as_str() {
            "on" => add_to("placements"),
            "to" => add_to("audience"),
            "without" => add_to("exclude"),
            "until" => campaign["ends"] = what.into(),
            _ => campaign["text"] = format!("{}: {what}", text(&brief, "message")).into(),
        }
    }
    worker.write("campaign_publish", campaign, &found[0], None).await?;
    Ok(format!("{} is live.", &found[1]))
}
