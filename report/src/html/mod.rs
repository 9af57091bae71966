//! The stored runs and the checklists' evidence as one web page.
//!
//! All the data go into the page as one JSON document, which the scripts in `page/` turn into text nodes. The page's
//! Content Security Policy lets nothing run but those scripts, and lets nothing be fetched.

mod checklist;
mod failure_view;
mod group;
mod run_timeline;
mod state_change;
mod steps;
mod store_view;
mod timeline_set;

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dryworld_runner::store::{Store, StoreError};
use dryworld_runner::verdict::worst;
use dryworld_sim::{FaultKind, Verdict};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::json::redacted_document;
use crate::terminal::counted;
use checklist::ChecklistView;
use store_view::StoreView;

pub use timeline_set::TimelineSet;

/// How much of the page the timelines of all stored runs may take.
const RUN_TIMELINE_BYTES: usize = 4 << 20;
/// How much of the page the timelines of each checklist may take.
const CHECKLIST_TIMELINE_BYTES: usize = 1 << 20;

const STYLE: &str = concat!(include_str!("page/style.css"), include_str!("page/conversation.css"));
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("page/parts.js"),
    include_str!("page/conversation.js"),
    include_str!("page/timeline.js"),
    include_str!("page/failures.js"),
    include_str!("page/comparisons.js"),
    include_str!("page/overview.js"),
    include_str!("page/runs.js"),
    include_str!("page/coverage.js"),
    include_str!("page/checklists.js"),
    include_str!("page/main.js"),
);

/// The data of the HTML report. The page's scripts read it as `DATA`.
#[derive(Serialize)]
pub struct Page {
    #[serde(rename = "dryworld")]
    version: &'static str,
    #[serde(rename = "made")]
    made_at: String,
    /// ` --out DIR`, for the commands that the page suggests. Empty for the default folder.
    #[serde(rename = "out")]
    out_flag: String,
    /// The name and the description of each kind of fault.
    #[serde(rename = "kinds")]
    fault_kinds: Vec<[&'static str; 2]>,
    /// The worst of the store's latest results and of the checklists.
    verdict: Verdict,
    #[serde(flatten)]
    store: StoreView,
    checklists: Vec<ChecklistView>,
}

impl Page {
    /// Reads the runs in `store`, or only those of its last command, and each of the `evidence` folders. `out_flag` is
    /// ` --out DIR`, or empty if the store is in the default folder.
    pub fn read(
        store: Option<&Store>,
        only_last_command: bool,
        evidence: &[PathBuf],
        out_flag: String,
        with_conversations: bool,
    ) -> Result<Self, StoreError> {
        let timelines = TimelineSet::new(RUN_TIMELINE_BYTES).with_conversations(with_conversations);
        let store = match store {
            Some(store) => StoreView::read(store, only_last_command, timelines)?,
            None => StoreView::default(),
        };
        let checklists: Vec<ChecklistView> = evidence
            .iter()
            .map(|folder| ChecklistView::read(folder, TimelineSet::new(CHECKLIST_TIMELINE_BYTES)))
            .collect();
        let verdicts =
            checklists.iter().map(|checklist| checklist.verdict.as_run_verdict()).chain(store.verdict);
        Ok(Self {
            verdict: worst(verdicts).unwrap_or(Verdict::NotJudged),
            version: env!("CARGO_PKG_VERSION"),
            made_at: jiff::Timestamp::now().to_string(),
            out_flag,
            fault_kinds: FaultKind::all().map(|kind| [kind.name(), kind.about()]).collect(),
            store,
            checklists,
        })
    }

    /// A summary for the terminal: how many runs and checklists the page has, and what it left out.
    pub fn summary(&self) -> String {
        let runs = counted(self.store.total_runs(), "run");
        let checklists = counted(self.checklists.len() as u64, "checklist");
        let left_out: String = self.store.left_out.iter().map(|what| format!("\n  {what}")).collect();
        format!("{runs} and {checklists}.{left_out}")
    }

    /// The whole page, as one file that needs no other.
    pub fn html(&self) -> String {
        // With every `<` escaped, no text in the data can end its element or open a comment.
        let data = redacted_document(self).to_string().replace('<', "\\u003c");
        let [script_hash, style_hash] = [SCRIPT, STYLE].map(|text| STANDARD.encode(Sha256::digest(text)));
        let policy = format!(
            "default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; base-uri 'none'; \
            form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
        );
        format!(include_str!("page/frame.html"), policy = policy, style = STYLE, data = data, script = SCRIPT)
    }
}
