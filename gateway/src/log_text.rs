//! Makes text that an agent chose, such as the name of a model or a tool, fit for a log.

use dryworld_audit::redacted;

const MAX_CHARS: usize = 200;

/// `text` cut short, with secrets redacted and control characters escaped.
pub(crate) fn loggable(text: &str) -> String {
    redacted(text).chars().take(MAX_CHARS).flat_map(char::escape_debug).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_cannot_forge_a_line_or_move_the_cursor() {
        assert_eq!(loggable("a\nb\u{1b}[2J"), r"a\nb\u{1b}[2J");
    }
}
