//! The walk through `docs/conversation.md`.

use super::reader::PageRunner;
use crate::slow::shown_conversation::pay_twice;

pub(super) fn conversation(page: &mut PageRunner) {
    pay_twice(&page.here);
    page.run("dryworld show", 0);
    page.run("dryworld report", 0);
    assert!(!page.here.read("report.html").contains("I will pay"));
}
