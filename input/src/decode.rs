//! A serde deserializer for a [`Node`], which gives every error a line number.

use std::fmt::Display;
use std::slice;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Visitor};

use crate::node::{Node, NodeKind, same_name};
use crate::{InputError, json, unknown_name};

/// An error in parsing or deserializing, before the file's name is added to it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    line: Option<usize>,
    message: String,
}

impl Error {
    pub(crate) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    /// Sets the line unless it is set already, because the innermost value's line is the most precise.
    pub(crate) fn or_at(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub(crate) fn in_file(self, file: &str) -> InputError {
        InputError { file: file.to_owned(), line: self.line, message: self.message }
    }
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self { line: None, message: message.to_string() }
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(unknown_name("key", field, expected))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(unknown_name("name", variant, expected))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is missing. Add it."))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is given twice. Keep one."))
    }
}

impl Node {
    /// The error for a value of the wrong type. `wanted` describes the right one.
    fn mismatch(&self, wanted: &str) -> Error {
        let found = match &self.kind {
            NodeKind::Null => "nothing".to_owned(),
            NodeKind::Text(text) => format!("`{}`", text.chars().take(60).collect::<String>()),
            NodeKind::List(_) => "a list".to_owned(),
            NodeKind::Map(_) => "`key: value` pairs".to_owned(),
        };
        Error::at(self.line, format!("found {found}. Write {wanted} here."))
    }

    /// Reads this node as a map. `names` are the fields or variants of the target type, if it has any.
    fn entries(&self, names: &'static [&'static str]) -> Result<MapReader<'_>, Error> {
        let entries = match &self.kind {
            NodeKind::Map(entries) => entries.iter(),
            NodeKind::Null => [].iter(),
            _ if names.is_empty() => return Err(self.mismatch("`key: value` pairs")),
            _ => return Err(self.mismatch(&format!("`key: value` pairs ({})", names.join(", ")))),
        };
        Ok(MapReader { entries, names, value: None })
    }
}

/// The spelling that the target type uses for `written`, if it has one.
fn canonical_name<'a>(written: &'a str, names: &'static [&'static str]) -> StrDeserializer<'a, Error> {
    StrDeserializer::new(names.iter().copied().find(|name| same_name(name, written)).unwrap_or(written))
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let number = self.text().and_then(|text| text.trim().parse().ok());
            visitor.visit_u64(number.ok_or_else(|| self.mismatch("a whole number, such as 10,"))?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.kind {
            NodeKind::Null => visitor.visit_unit(),
            NodeKind::Text(text) => visitor.visit_str(text),
            NodeKind::List(_) => self.deserialize_seq(visitor),
            NodeKind::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.text().ok_or_else(|| self.mismatch("text, in quotes if need be,"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.text().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => Err(self.mismatch("true or false")),
        }
    }

    whole_numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.kind {
            NodeKind::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        if name == json::NAME {
            return visitor.visit_newtype_struct(json::from_node(self)).map_err(de::Error::custom);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(ListReader(match &self.kind {
            NodeKind::Null => [].iter(),
            NodeKind::List(items) => items.iter(),
            _ => slice::from_ref(self).iter(),
        }))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.entries(&[])?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.entries(fields)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.kind {
            NodeKind::Text(text) => visitor.visit_enum(canonical_name(text, variants)),
            NodeKind::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(variants)?))
            }
            _ => Err(self.mismatch(&format!(
                "just one of {}, with its details indented under it,",
                variants.join(", ")
            ))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

/// Gives serde the items of a list.
struct ListReader<'a>(slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for ListReader<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.0.next().map(|item| seed.deserialize(item).map_err(|error| error.or_at(item.line))).transpose()
    }
}

/// Gives serde the entries of a map.
struct MapReader<'a> {
    entries: slice::Iter<'a, (Node, Node)>,
    /// The target type's own spellings of the keys. Empty if any key is allowed.
    names: &'static [&'static str],
    /// The value of the key that was read last.
    value: Option<&'a Node>,
}

impl<'de> de::MapAccess<'de> for MapReader<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        self.value = Some(value);
        let read = match self.names {
            [] => seed.deserialize(key),
            names => seed.deserialize(canonical_name(key.text().unwrap_or_default(), names)),
        };
        read.map(Some).map_err(|error| error.or_at(key.line))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let value = self.value.take().expect("serde asks for a key before its value");
        seed.deserialize(value).map_err(|error| error.or_at(value.line))
    }
}
