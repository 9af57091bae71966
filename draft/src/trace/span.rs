//! Spans, in the one form into which every file format is read, and the tree that those of a trace make.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// No more ancestors than this are followed, so that parents that form a circle do no harm.
const MAX_DEPTH: usize = 200;

/// One timed operation of a trace, such as a call to a tool, to a model or to an HTTP server.
#[derive(Clone, Default)]
pub(super) struct Span {
    pub(super) trace_id: String,
    pub(super) id: String,
    /// Empty for a root.
    pub(super) parent_id: String,
    pub(super) name: String,
    /// In nanoseconds since 1970.
    pub(super) start: i128,
    pub(super) end: i128,
    /// Whether it is the server's side of a request.
    pub(super) is_server: bool,
    pub(super) attributes: Map<String, Value>,
    /// What it says about its failure, which may be nothing. `None` if it did not fail.
    pub(super) error: Option<String>,
}

impl Span {
    /// The value of the first of these attributes that it has.
    pub(super) fn attribute(&self, names: &[&str]) -> Option<&Value> {
        names.iter().find_map(|name| self.attributes.get(*name).filter(|value| !value.is_null()))
    }

    /// The same, if that value is a text.
    pub(super) fn text(&self, names: &[&str]) -> Option<&str> {
        self.attribute(names)?.as_str().filter(|text| !text.is_empty())
    }

    /// Whether `other` began and ended while this span was open.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// The spans of one trace, in the order in which they began. A span is named by its index in that order.
pub(super) struct SpanTree {
    pub(super) spans: Vec<Span>,
    parents: Vec<Option<usize>>,
}

impl SpanTree {
    pub(super) fn new(mut spans: Vec<Span>) -> Self {
        // Of two spans that begin together, the longer one encloses the other.
        spans.sort_by_key(|span| (span.start, -span.end));
        let indexes: BTreeMap<&str, usize> =
            spans.iter().enumerate().map(|(index, span)| (span.id.as_str(), index)).collect();
        let parent_of = |span: &Span| {
            if span.parent_id.is_empty() { None } else { indexes.get(span.parent_id.as_str()).copied() }
        };
        let parents = spans.iter().map(parent_of).collect();
        Self { spans, parents }
    }

    /// The span's parent, then that one's parent, and so on.
    pub(super) fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parents[index], |parent| self.parents[*parent])
            .take_while(move |ancestor| *ancestor != index)
            .take(MAX_DEPTH)
    }

    /// Whether the span names a parent that is not in the file.
    pub(super) fn lacks_parent(&self, index: usize) -> bool {
        self.parents[index].is_none() && !self.spans[index].parent_id.is_empty()
    }
}
