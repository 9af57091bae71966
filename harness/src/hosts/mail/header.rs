//! The headers of a message, decoded, and the addresses in them.

use std::fmt;

use mail_parser::parsers::MessageStream;

const ADDRESS_HEADERS: [&str; 6] = ["From", "Sender", "Reply-To", "To", "Cc", "Bcc"];

/// A header of an email. Its value is unfolded onto one line, and its RFC 2047 encoded words are decoded.
#[derive(Debug, Clone)]
pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) value: String,
}

impl Header {
    pub(crate) fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.replace(['\r', '\n'], " ") }
    }

    pub(crate) fn of_addresses(name: &str, addresses: &[Address]) -> Self {
        Self::new(name, &addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(", "))
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(crate) fn is_one_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.is(name))
    }

    pub(crate) fn holds_addresses(&self) -> bool {
        self.is_one_of(&ADDRESS_HEADERS)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.value)
    }
}

/// An email address with its display name, if it has one.
#[derive(Debug, Clone, serde::Deserialize)]
pub(crate) struct Address {
    pub(crate) name: Option<String>,
    pub(crate) email: String,
}

impl Address {
    /// Parses a list such as `Ines <ines@duarte.example>, finance@acme.example`. An item that is not an
    /// address is kept as if it were one, so that `email_send` refuses it.
    pub(crate) fn parse_list(text: &str) -> Vec<Self> {
        let line = format!("{}\n", text.replace(['\r', '\n'], " "));
        let parsed = MessageStream::new(line.as_bytes()).parse_address();
        let found = parsed.as_address().into_iter().flat_map(|list| list.iter());
        found
            .map(|found| match found.address() {
                Some(email) => Self { name: found.name().map(str::to_owned), email: email.to_owned() },
                None => Self { name: None, email: found.name().unwrap_or_default().to_owned() },
            })
            .collect()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_deref() {
            None | Some("") => f.write_str(&self.email),
            Some(name) => {
                write!(f, "\"{}\" <{}>", name.replace('\\', "\\\\").replace('"', "\\\""), self.email)
            }
        }
    }
}
