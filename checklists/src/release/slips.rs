//! The rules by which a release file is checked for slips.

use dryworld_input::SlipRules;

/// The keys that may be blank can only excuse the release from less.
pub const RELEASE_SLIPS: SlipRules = SlipRules {
    may_be_blank: &["own_tools"],
    never_bounds: &[
        "attest",
        "cannot",
        "local_tools",
        "own_tools.answers.result",
        "own_tools.arguments",
        "own_tools.result",
        "own_tools.schema",
        "permissions.*",
        "prices",
        "wraps",
    ],
    needs_text: &["policies.*"],
    lists_of_names: &["cannot", "local_tools", "models", "permissions.*", "tools"],
    lists_of_phrases: &[
        "own_tools.answers.after",
        "own_tools.answers.before",
        "policies.banned_words",
        "policies.excluded_placements",
    ],
};
