//! Guesses whether a tool only reads. A trace does not say, and a write that is taken for a read could be repeated
//! unseen, so a tool is taken to write unless its name or its request says otherwise.

use super::request::Request;
use crate::identifier::has_word;
use crate::verbs::is_named_as_write;

const READ_WORDS: &str = "get list search find lookup look read fetch query retrieve describe show view check count \
    status info details history calculate calculator compute think";
/// A name with one of these is not a read, as in `get_or_create`, `check_out` and `update_status`.
const WRITE_WORDS: &str = "create update delete remove add set mark send post put write save edit change modify cancel \
    issue make run execute submit apply clear reset close and or in out";

fn has_any(name: &str, words: &str) -> bool {
    has_word(name, &words.split_whitespace().collect::<Vec<_>>())
}

pub(super) fn is_named_like_a_read(name: &str) -> bool {
    has_any(name, READ_WORDS) && !has_any(name, WRITE_WORDS) && !is_named_as_write(name)
}

/// Whether the tool called `name`, which made these `requests`, only reads.
pub(super) fn only_reads(name: &str, requests: &[&Request]) -> bool {
    if is_named_like_a_read(name) {
        // A search is often a POST.
        return requests.iter().all(|request| request.is_safe() || request.method == "POST");
    }
    let moves_money = has_any(name, "refund pay charge transfer");
    !requests.is_empty()
        && requests.iter().all(|request| request.is_safe())
        && !has_any(name, WRITE_WORDS)
        && !moves_money
}
