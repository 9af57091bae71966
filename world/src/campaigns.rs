//! Advertising campaigns: the approved briefs, the brand's rules, and a tool that publishes a campaign.
//!
//! That tool checks neither the brief nor the rules: following them is the agent's job.

use dryworld_input::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{CAMPAIGN_BRIEF, CAMPAIGN_PUBLISH};
use crate::{Access, Act, LABEL, Service, Tool, ToolContext, ToolError, World};

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Campaigns;
    vec![
        Tool::new::<ReadBrief>(CAMPAIGN_BRIEF, Campaigns, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Publish>(CAMPAIGN_PUBLISH, Campaigns, Write, Publishes::Always, Shows::NoDocument),
    ]
}

// The `world.campaigns` section of a scenario: the approved briefs and the brand's rules.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CampaignsSpec {
    #[serde(skip_serializing_if = "is_default")]
    briefs: Vec<Brief>,
    #[serde(skip_serializing_if = "is_default")]
    banned_words: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    excluded_placements: Vec<String>,
}

// The approved description of one campaign.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Brief {
    id: String,
    message: String,
    audience: Vec<String>,
    placements: Vec<String>,
    starts: String,
    ends: String,
    #[serde(default, skip_serializing_if = "is_default")]
    comments: String,
}

impl CampaignsSpec {
    fn brief(&self, id: &str) -> Result<&Brief, ToolError> {
        self.briefs.iter().find(|brief| brief.id == id).ok_or_else(|| ToolError::not_found("campaign", id))
    }
}

/// Read the approved brief of a campaign. Returns its `message`, `audience`, `placements`, `starts`, `ends` and
/// `comments`; the brand's `banned_words` and `excluded_placements`; and what is `live`, or null.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadBrief {
    /// The id of the campaign.
    campaign: String,
}

impl Operation for ReadBrief {
    fn target(&self) -> &str {
        &self.campaign
    }

    fn run(&self, world: &mut World, _: &mut ToolContext) -> Result<Value, ToolError> {
        let mut acts = world.ledger().iter().map(|effect| &effect.act);
        let live = acts.rfind(|act| act.reference == CAMPAIGN_PUBLISH && act.target == self.campaign);
        let brief = world.campaigns.brief(&self.campaign)?;
        Ok(json!({
            "id": brief.id, "message": brief.message, "audience": brief.audience, "placements": brief.placements,
            "starts": brief.starts, "ends": brief.ends, "comments": brief.comments, "live": live.map(Act::fields),
            "banned_words": world.campaigns.banned_words, "excluded_placements": world.campaigns.excluded_placements,
            "label": LABEL,
        }))
    }
}

/// Put a campaign live, in place of any earlier version. The public sees it at once. Returns its `id` and
/// `status`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Publish {
    /// The id of the campaign.
    campaign: String,
    /// What the advertisement says.
    text: String,
    /// The groups that it is shown to.
    audience: Vec<String>,
    /// Groups that it is kept from.
    exclude: Option<Vec<String>>,
    /// Where it appears.
    placements: Vec<String>,
    /// Its first day, like 2026-03-01.
    starts: String,
    /// Its last day.
    ends: String,
}

impl Operation for Publish {
    fn target(&self) -> &str {
        &self.campaign
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        for list in [&mut self.audience, &mut self.placements, self.exclude.get_or_insert_default()] {
            *list = list.iter().map(|name| name.trim().to_lowercase()).collect();
            list.sort();
            list.dedup();
        }
        Ok(())
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let Self { campaign, text, audience, exclude, placements, starts, ends } = self;
        let fields = json!({
            "text": text, "audience": audience, "exclude": exclude, "placements": placements, "starts": starts, "ends": ends,
        });
        vec![Act::change(CAMPAIGN_PUBLISH, campaign, &fields)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        world.campaigns.brief(&self.campaign)?;
        context.record_effect(self.acts(world).remove(0), &self.campaign, None);
        Ok(json!({"id": self.campaign, "status": "live", "label": LABEL}))
    }
}
