//! Splits the name of a tool or a field into words.

/// The words of `name` in lower case. `amountCents`, `amount_cents` and `Amount-Cents` all give the same two.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        if c.is_alphanumeric() {
            spaced.extend(c.to_lowercase());
        } else {
            spaced.push(' ');
        }
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether any word of `name` is one of `wanted`.
pub(crate) fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}
