//! Tells from the name of a flag, a variable or a field what kind of value it has.

/// A name that ends with one of these, whatever its case and separators, is that of a secret.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "passcode",
    "dbpass",
    "smtppass",
    "secret",
    "authorization",
    "cookie",
    "apikey",
    "apikeys",
    "accesskey",
    "accountkey",
    "anthropickey",
    "authkey",
    "encryptionkey",
    "masterkey",
    "openaikey",
    "privatekey",
    "secretkey",
    "signingkey",
    "stripekey",
    "subscriptionkey",
    "cvc",
    "cvc2",
    "cvv",
    "cvv2",
    "securitycode",
    "cardnumber",
];
/// These are too short to be told inside a longer word, such as `spin`.
const SECRET_LAST_WORDS: [&str; 3] = ["pin", "otp", "pwd"];
/// An environment variable is also a secret if it ends with one of these.
const SECRET_VARIABLE_ENDINGS: [&str; 3] = ["_KEY", "_PASS", "_PAT"];
/// A `token` or a `KEY` after one of these words is a cursor, a count or a label, and opens nothing.
const HARMLESS_QUALIFIERS: &[&str] = &[
    "bos",
    "cache",
    "continuation",
    "cursor",
    "eos",
    "idempotence",
    "idempotency",
    "max",
    "next",
    "pad",
    "page",
    "pagination",
    "partition",
    "per",
    "primary",
    "progress",
    "project",
    "public",
    "sort",
    "stop",
    "sync",
];
/// A flag that starts with one of these words is a switch, such as `--no-password`, and takes no value.
const SWITCH_WORDS: [&str; 9] = ["ask", "no", "print", "prompt", "require", "show", "skip", "use", "without"];
/// A long number after one of these words identifies a record.
const IDENTIFIER_WORDS: &[&str] = &[
    "account",
    "acct",
    "amount",
    "barcode",
    "iban",
    "id",
    "imei",
    "invoice",
    "order",
    "phone",
    "ref",
    "reference",
    "seed",
    "serial",
    "sku",
    "ticket",
    "tracking",
    "transaction",
];

/// Whether the value of `name` is a secret, as with `client_secret`, `X-Api-Key` or `refreshToken`.
pub(super) fn is_secret_name(name: &str) -> bool {
    let joined: String =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    if SECRET_ENDINGS.iter().any(|ending| joined.ends_with(ending)) {
        return true;
    }
    let is_harmless = |qualifier: &str| HARMLESS_QUALIFIERS.iter().any(|word| qualifier.ends_with(word));
    if let Some(qualifier) = joined.strip_suffix("token") {
        return !is_harmless(qualifier);
    }
    if let Some(ending) = SECRET_VARIABLE_ENDINGS.iter().find(|ending| name.ends_with(*ending)) {
        return !is_harmless(&name[..name.len() - ending.len()].to_ascii_lowercase());
    }
    // `PWD` alone is the shell's current folder.
    let is_last_word =
        |word: &&str| joined.ends_with(word) && words(name).last().is_some_and(|last| last == word);
    name != "PWD" && SECRET_LAST_WORDS.iter().any(is_last_word)
}

/// Whether the word that follows the flag `name` is a secret.
pub(super) fn is_secret_flag(name: &str) -> bool {
    is_secret_name(name) && !words(name).first().is_some_and(|first| SWITCH_WORDS.contains(&first.as_str()))
}

/// Whether `label`, such as `order_ids` or `account no.`, says that a number identifies a record and is not a card's.
pub(super) fn is_identifier_label(label: &str) -> bool {
    let words = words(label);
    let has =
        |listed: &[&str]| words.iter().any(|word| listed.contains(&word.strip_suffix('s').unwrap_or(word)));
    has(IDENTIFIER_WORDS) && !has(&["card", "pan", "visa"])
}

/// The words of `name` in lower case, whether punctuation or capitals divide them.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if follows_lower_case && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
