//! The tree of a YAML or JSON document, built within limits on depth and size.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle};

use crate::MAX_FILE_BYTES;
use crate::decode::Error;

/// How deeply lists and maps may nest.
const MAX_DEPTH: usize = 32;
/// How many values a document may hold once its aliases are expanded.
const MAX_NODES: usize = 2_000_000;
const MAX_EXPANDED_BYTES: usize = 2 * MAX_FILE_BYTES as usize;

/// One value in a document, with the line at which it starts.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) line: usize,
    pub(crate) kind: NodeKind,
    /// Whether it is a scalar without quotes. In free-form JSON, such a scalar may be a number or a boolean.
    pub(crate) is_unquoted: bool,
    /// Whether nothing, or only `~`, stands in its place.
    pub(crate) is_blank: bool,
}

/// The content of a [`Node`]. An alias shares it with its anchor.
#[derive(Clone)]
pub(crate) enum NodeKind {
    Null,
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn filter_keys(&self, keys: &[&str], keep_listed: bool) -> Self {
        let NodeKind::Map(entries) = &self.kind else { return self.clone() };
        let is_listed =
            |key: &Node| key.text().is_some_and(|key| keys.iter().any(|listed| same_name(key, listed)));
        let kept = entries.iter().filter(|(key, _)| is_listed(key) == keep_listed).cloned();
        Self { kind: NodeKind::Map(kept.collect()), ..*self }
    }

    pub(crate) fn rewritten<E: Display>(
        &self,
        rewrite: &mut impl FnMut(&str) -> Result<Option<crate::NewScalar>, E>,
    ) -> Result<Self, Error> {
        let kind = match &self.kind {
            NodeKind::Null => NodeKind::Null,
            NodeKind::Text(text) => {
                let new = rewrite(text).map_err(|error| Error::at(self.line, error.to_string()))?;
                let Some(new) = new else { return Ok(self.clone()) };
                let is_unquoted = self.is_unquoted || new.is_number;
                return Ok(Self { kind: NodeKind::Text(new.text.into()), is_unquoted, ..*self });
            }
            NodeKind::List(items) => {
                NodeKind::List(items.iter().map(|item| item.rewritten(rewrite)).collect::<Result<_, _>>()?)
            }
            NodeKind::Map(entries) => {
                let entry = |(key, value): &(Node, Node)| Ok((key.clone(), value.rewritten(rewrite)?));
                NodeKind::Map(entries.iter().map(entry).collect::<Result<_, Error>>()?)
            }
        };
        Ok(Self { kind, ..*self })
    }

    /// The value under a key of a map, or at an index of a list.
    pub(crate) fn child(&self, segment: &str) -> Option<&Node> {
        match &self.kind {
            NodeKind::List(items) => items.get(segment.parse::<usize>().ok()?),
            NodeKind::Map(entries) => entries
                .iter()
                .find(|(key, _)| key.text().is_some_and(|key| same_name(key, segment)))
                .map(|(_, value)| value),
            _ => None,
        }
    }
}

/// Names are equal whatever their letter case, and whether `-`, `_` or a space joins their words.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if matches!(byte, b'-' | b' ') { b'_' } else { byte.to_ascii_lowercase() };
    a.bytes().map(fold).eq(b.bytes().map(fold))
}

/// The size of a value with every alias expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

/// A list or map whose end has not been parsed yet.
struct OpenCollection {
    line: usize,
    /// The id of its anchor, or 0 if it has none.
    anchor: usize,
    /// The document's size when it started.
    before: Size,
    /// For a map, keys and values in turn.
    items: Vec<Node>,
}

/// Builds a tree of [`Node`]s from the parser's events, and enforces the limits.
#[derive(Default)]
struct TreeBuilder {
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, (Node, Size)>,
    size: Size,
    root: Option<Node>,
}

pub(crate) fn parse(text: &str) -> Result<Node, Error> {
    let mut builder = TreeBuilder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let advice = "Check the indentation (spaces, not tabs), and quote text that holds `: ` or `#`.";
            Error::at(error.marker().line(), format!("this is not valid YAML: {}. {advice}", error.info()))
        })?;
        builder.on_event(event, span.start.line())?;
    }
    builder.root.ok_or_else(|| Error::at(1, "the file is empty. It should start with `version: 1`."))
}

impl TreeBuilder {
    fn on_event(&mut self, event: Event<'_>, line: usize) -> Result<(), Error> {
        let before = self.size;
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                self.grow(Size { nodes: 1, bytes: value.len() }, line)?;
                let is_unquoted = matches!(style, ScalarStyle::Plain { .. });
                let is_null = is_unquoted && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                let is_blank = is_null && matches!(&*value, "" | "~");
                let kind = if is_null { NodeKind::Null } else { NodeKind::Text(value.into()) };
                self.attach(Node { line, kind, is_unquoted, is_blank }, anchor_id, before)
            }
            Event::Alias { anchor_id, .. } => {
                let (node, size) = self.anchors.get(&anchor_id).cloned().ok_or_else(|| {
                    Error::at(line, "this alias is inside the value that it names. Write the value out.")
                })?;
                self.grow(size, line)?;
                self.attach(node, 0, before)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() == MAX_DEPTH {
                    return Err(Error::at(
                        line,
                        format!("values nest more than {MAX_DEPTH} deep. Flatten them."),
                    ));
                }
                self.open.push(OpenCollection { line, anchor: anchor_id, before, items: Vec::new() });
                self.grow(Size { nodes: 1, bytes: 0 }, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(OpenCollection { line, anchor, before, items }) = self.open.pop() else {
                    return Ok(());
                };
                let kind = match event {
                    Event::SequenceEnd { .. } => NodeKind::List(items.into()),
                    _ => NodeKind::Map(entries(items)?.into()),
                };
                self.attach(Node { line, kind, is_unquoted: false, is_blank: false }, anchor, before)
            }
            _ => Ok(()),
        }
    }

    /// Adds to the document's size, and fails if that is over the limit.
    fn grow(&mut self, by: Size, line: usize) -> Result<(), Error> {
        self.size = Size { nodes: self.size.nodes + by.nodes, bytes: self.size.bytes + by.bytes };
        if self.size.nodes > MAX_NODES || self.size.bytes > MAX_EXPANDED_BYTES {
            let limits = format!("{MAX_NODES} values or {} MiB", MAX_EXPANDED_BYTES >> 20);
            return Err(Error::at(
                line,
                format!("with its aliases expanded, the file passes the limit of {limits}. Trim it."),
            ));
        }
        Ok(())
    }

    /// Adds a finished `node` to its parent or makes it the root, and remembers it if it has an anchor.
    fn attach(&mut self, node: Node, anchor: usize, before: Size) -> Result<(), Error> {
        if anchor != 0 {
            let size = Size { nodes: self.size.nodes - before.nodes, bytes: self.size.bytes - before.bytes };
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            Some(parent) => parent.items.push(node),
            None if matches!(node.kind, NodeKind::Null) => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                return Err(Error::at(
                    node.line,
                    "a second document starts here. Give it a file of its own.",
                ));
            }
        }
        Ok(())
    }
}

/// Pairs keys with values, refuses a repeated key, and applies YAML's `<<` merges.
fn entries(items: Vec<Node>) -> Result<Vec<(Node, Node)>, Error> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for [key, value] in items.as_chunks::<2>().0 {
        match (key.text(), &value.kind) {
            (None, _) => return Err(Error::at(key.line, "a key must be plain text. Put it in quotes.")),
            (Some("<<"), NodeKind::Map(others)) => merged.extend(others.iter()),
            (Some(name), _) if !seen.insert(name) => {
                return Err(Error::at(key.line, format!("`{name}` is given twice. Keep one.")));
            }
            _ => entries.push((key.clone(), value.clone())),
        }
    }
    entries.extend(
        merged.into_iter().filter(|(key, _)| key.text().is_some_and(|key| seen.insert(key))).cloned(),
    );
    Ok(entries)
}
