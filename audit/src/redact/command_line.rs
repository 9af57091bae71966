//! Finds the secrets in a command that is split into words. There, unlike in running text, a value's end is known.

use super::named_values::may_be_secret;
use super::names::{is_secret_flag, is_secret_name};
use super::{FoundSecret, secrets_in_text};

/// A shorter value would turn up in innocent text.
const MIN_SEARCHED_BYTES: usize = 6;

/// For each of `words`, the secrets in it.
pub fn secrets_in_command(words: &[impl AsRef<str>]) -> Vec<Vec<FoundSecret>> {
    let mut previous = "";
    let mut found = Vec::new();
    for word in words.iter().map(AsRef::as_ref) {
        found.push(match named_value(previous, word) {
            Some(secret) => vec![secret],
            None => secrets_in_text(word),
        });
        previous = word;
    }
    found
}

/// The secrets in `words` that are long enough to be searched for in what the command prints.
pub fn secret_values_in_command(words: &[impl AsRef<str>]) -> Vec<String> {
    let mut values = Vec::new();
    for (word, secrets) in words.iter().zip(secrets_in_command(words)) {
        values.extend(secrets.into_iter().map(|secret| word.as_ref()[secret.range].to_owned()));
    }
    values.retain(|value| value.len() >= MIN_SEARCHED_BYTES);
    values
}

/// All of `word` if `previous` is a flag like `--password`, or the rest of a word like `--password=` or `PASSWORD=`.
pub(super) fn named_value(previous: &str, word: &str) -> Option<FoundSecret> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let follows_flag = previous.starts_with('-') && is_name(previous) && is_secret_flag(previous);
    let (name, value) = if follows_flag && !word.starts_with("--") {
        (previous, word)
    } else {
        word.split_once('=').filter(|(name, _)| is_name(name) && is_secret_name(name))?
    };
    let range = word.len() - value.len()..word.len();
    may_be_secret(value).then(|| FoundSecret::new(range, name.trim_start_matches('-')))
}
