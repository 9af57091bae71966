//! Follows `$ref`s inside one OpenAPI document. Nothing outside it is ever read.

use std::cell::RefCell;
use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// A longer chain of references is taken for a cycle.
const MAX_CHAIN: usize = 20;

/// An OpenAPI document, which remembers the references that could not be followed.
pub(super) struct Resolver<'a> {
    root: &'a Value,
    unresolved: RefCell<BTreeSet<&'a str>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self { root, unresolved: RefCell::default() }
    }

    /// What `value` refers to, or `value` itself if it is no reference. Null if the reference cannot be followed.
    pub(super) fn resolve(&self, mut value: &'a Value) -> &'a Value {
        for _ in 0..MAX_CHAIN {
            match self.target_of(value) {
                Some(target) => value = target,
                None => return value,
            }
        }
        self.unresolved.borrow_mut().extend(value["$ref"].as_str());
        &Value::Null
    }

    /// Follows one reference. `None` if `value` has none, and null if it cannot be followed.
    pub(super) fn target_of(&self, value: &'a Value) -> Option<&'a Value> {
        let reference = value["$ref"].as_str()?;
        let target = reference
            .strip_prefix('#')
            .and_then(|pointer| self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()));
        if target.is_none() {
            self.unresolved.borrow_mut().insert(reference);
        }
        Some(target.unwrap_or(&Value::Null))
    }

    /// The references met so far that lead to another file, to a URL or to nothing.
    pub(super) fn unresolved(&self) -> Vec<&'a str> {
        self.unresolved.borrow().iter().copied().collect()
    }
}
