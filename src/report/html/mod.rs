//! The stored runs and the checklists' evidence as one web page.
//!
//! Everything that was read goes into the page as one JSON document, which the scripts in `page/` turn into text
//! nodes. The page's policy lets nothing run but those scripts, and lets nothing be fetched.

mod checklists;
mod endings;
mod runs;
mod steps;

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dryworld_sim::FaultKind;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::terminal::counted;
use crate::exit::CliError;
use crate::store::Store;
use checklists::ChecklistView;
use runs::Runs;
use steps::TimelineSet;

/// How much of the page the rows of runs may take, and those of each checklist.
const RUN_ROW_BYTES: usize = 4 << 20;
const CHECKLIST_ROW_BYTES: usize = 1 << 20;

const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("page/parts.js"),
    include_str!("page/timeline.js"),
    include_str!("page/overview.js"),
    include_str!("page/runs.js"),
    include_str!("page/coverage.js"),
    include_str!("page/checklists.js"),
    include_str!("page/main.js"),
);

#[derive(Serialize)]
pub(crate) struct Page {
    dryworld: &'static str,
    made: String,
    /// ` --out DIR`, unless that is the default.
    out: String,
    /// Each kind of fault, with what it does.
    kinds: Vec<[&'static str; 2]>,
    #[serde(flatten)]
    runs: Runs,
    checklists: Vec<ChecklistView>,
}

impl Page {
    pub(crate) fn gather(
        store: Option<&Store>,
        only_last: bool,
        evidence: &[PathBuf],
        out: String,
    ) -> Result<Self, CliError> {
        let runs =
            store.map(|store| Runs::gather(store, only_last, TimelineSet::new(RUN_ROW_BYTES))).transpose()?;
        Ok(Self {
            dryworld: env!("CARGO_PKG_VERSION"),
            made: jiff::Timestamp::now().to_string(),
            out,
            kinds: FaultKind::all().map(|kind| [kind.name(), kind.about()]).collect(),
            runs: runs.unwrap_or_default(),
            checklists: evidence
                .iter()
                .map(|folder| ChecklistView::read(folder, TimelineSet::new(CHECKLIST_ROW_BYTES)))
                .collect(),
        })
    }

    /// What is in it, in a sentence or two.
    pub(crate) fn contents(&self) -> String {
        let (runs, checklists) =
            (counted(self.runs.total(), "run"), counted(self.checklists.len() as u64, "checklist"));
        let left_out: String = self.runs.left_out.iter().map(|what| format!("\n  {what}")).collect();
        format!("{runs} and {checklists}.{left_out}")
    }

    pub(crate) fn html(&self) -> String {
        // With no `<` in it, no text can end its element or open a comment.
        let data = serde_json::to_string(self).expect("a page is plain data").replace('<', "\\u003c");
        let [script, style] = [SCRIPT, STYLE].map(|text| STANDARD.encode(Sha256::digest(text)));
        let policy = format!(
            "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; base-uri 'none'; \
            form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
        );
        format!(include_str!("page/frame.html"), policy = policy, style = STYLE, data = data, script = SCRIPT)
    }
}
