//! A macro for values that files and JSON write as a string.

/// Gives a type that has `FromStr` and `Display` what `#[serde(try_from = "String", into = "String")]` needs.
#[macro_export]
macro_rules! spelled_as_text {
    ($type:ty) => {
        impl TryFrom<String> for $type {
            type Error = <Self as ::std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    };
}
