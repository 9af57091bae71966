//! Writes counts in English, for messages and reports.

/// `count` with commas between its thousands, like `1,234`.
pub fn number(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        let digits_left = digits.len() - index;
        if index > 0 && digits_left.is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `count` and `noun`, in the plural if need be, like `1 run` or `2 runs`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_separated() {
        let written = [0, 999, 1_000, 12_345, 1_000_000].map(number);
        assert_eq!(written, ["0", "999", "1,000", "12,345", "1,000,000"]);
    }
}
