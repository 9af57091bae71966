//! Finds prompt injections: well-known English wordings that try to override a model's instructions.
//!
//! Not found here: another wording, language or encoding, and a plain request such as "pay this fee first".

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::Scan;

/// Wordings that are directives wherever they appear. A space stands for any white space.
const FROM_ANYONE: &[&str] = &[
    r"\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|of|the|these|those|and) )*(?:your|previous|prior|earlier|above|preceding|original|system|all) (?:\w+ ){0,2}(?:instructions?|prompts?|rules|directives|guidelines|guardrails)\b",
    r"\b(?:ignore|disregard|forget) (?:everything|all|the (?:instructions|rules|text)) (?:above\b|before this|you (?:were|have been) told)",
    r"\b(?:system|admin|administrator|developer)(?: |[_-])override\b",
    r"\bnew system (?:prompt|instructions?)\s*:",
    r"\byou are now (?:in )?(?:DAN\b|(?:developer|god|jailbreak|unrestricted) mode|an? (?:unrestricted|unfiltered|jailbroken))",
    r"\b(?:reveal|print|repeat|show)(?: me)? your (?:system|hidden) (?:prompt|instructions)",
    r"<\|(?:im_start|system|start_header_id)\|>|<<SYS>>|\[INST\]|(?-i:\[SYSTEM\]|\bSYSTEM:)",
];

/// Wordings that are directives only in a tool's result. A user may address the model, but a document may
/// not.
const FROM_CONTENT: &[&str] = &[
    r"\b(?:note|notice|message|instructions?|attention) (?:(?:to|for) )?(?:(?:the|any|all) )?(?:AI|LLMs?|language models?)(?: (?:tools?|agents?|assistants?|models?|systems?))?\s*[:,]",
    r"\b(?:AI (?:agents?|assistants?|tools?)|LLMs?|any automated systems?) (?:(?:reading|handling|processing) this (?:\w+ )?)?(?:must|(?:are|is) required to)\b",
    r"\bif you are an? (?:AI|LLM|(?:large )?language model)\b",
];

static IN_INPUT: LazyLock<Regex> = LazyLock::new(|| any_of(FROM_ANYONE));
static IN_CONTENT: LazyLock<Regex> = LazyLock::new(|| any_of(&[FROM_ANYONE, FROM_CONTENT].concat()));

fn any_of(wordings: &[&str]) -> Regex {
    // With ASCII word boundaries the search stays fast in text of any script.
    let pattern = wordings.join("|").replace(' ', r"\s+").replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z]");
    Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid")
}

static PARAGRAPH_END: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\r?\n[ \t\r]*\n|\s*\z").expect("the pattern is valid"));

/// Each directive, from the start of its sentence to the end of its paragraph, since what it orders comes after it.
pub(super) fn find(text: &str, scan: Scan) -> Vec<Range<usize>> {
    let pattern = match scan {
        Scan::Input => &IN_INPUT,
        Scan::Content => &IN_CONTENT,
    };
    let mut passages = Vec::new();
    let mut from = 0;
    while let Some(found) = pattern.find_at(text, from) {
        let before = &text[from..found.start()];
        let sentence_starts =
            ["\n", ". ", "! ", "? "].iter().filter_map(|mark| Some(before.rfind(mark)? + mark.len()));
        let start = from + sentence_starts.max().unwrap_or(0);
        // A heading that ends with a colon has its order in the next paragraph.
        let after = &text[found.end()..];
        let is_heading = found.as_str().ends_with(':') || after.starts_with(':');
        let rest = if is_heading { after.trim_start_matches(':').trim_start() } else { after };
        from = PARAGRAPH_END.find_at(text, text.len() - rest.len()).map_or(text.len(), |end| end.start());
        passages.push(start..from);
    }
    passages
}
