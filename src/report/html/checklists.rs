#[derive(serde::Serialize)]
pub(super) struct ChecklistView(dryworld_report::checklists::ChecklistView); // SHIM

impl ChecklistView {
    pub(super) fn read(folder: &std::path::Path, _: super::steps::TimelineSet) -> Self {
        let timelines = dryworld_report::html::TimelineSet::new(super::CHECKLIST_ROW_BYTES);
        Self(dryworld_report::checklists::ChecklistView::read(folder, timelines))
    }
}
