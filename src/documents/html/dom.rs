//! HTML as a tree of bounded depth, parsed as a browser would.

use std::{cell::Cell, rc::Rc};

use anyhow::{Result, ensure};
use html5ever::{tendril::TendrilSink, tree_builder::Tracer};
use markup5ever_rcdom::{Handle, NodeData, RcDom};

use crate::documents::limits::{self, HTML_DEPTH};

/// `visit` gets the document's node. The tree is taken apart afterwards.
pub fn parse(html: &str, visit: impl FnOnce(&Node) -> Result<()>) -> Result<()> {
    limits::check_html(html.len())?;
    let mut parser = html5ever::parse_document(RcDom::default(), Default::default());
    // Parsing slows with the square of the depth, so that is checked on the way.
    for piece in html.split_inclusive('>') {
        parser.process(piece.into());
        let open = OpenElements::default();
        parser.tokenizer.sink.trace_handles(&open);
        // Formatting elements, such as `b`, are counted twice.
        check_depth(open.0.get() / 2)?;
    }
    visit(&Node(parser.finish().document))
}

pub fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= HTML_DEPTH, "its HTML is nested over the limit of {HTML_DEPTH} deep");
    Ok(())
}

#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = Handle;

    fn trace_handle(&self, _: &Handle) {
        self.0.update(|count| count + 1);
    }
}

#[derive(Clone)]
pub struct Node(Handle);

impl Node {
    /// Empty for anything but an element.
    pub fn name(&self) -> &str {
        if let NodeData::Element { name, .. } = &self.0.data { &name.local } else { "" }
    }

    pub fn text(&self) -> Option<String> {
        if let NodeData::Text { contents } = &self.0.data { Some(contents.borrow().to_string()) } else { None }
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        let NodeData::Element { attrs, .. } = &self.0.data else { return None };
        attrs.borrow().iter().find(|found| &*found.name.local == name).map(|found| found.value.to_string())
    }

    pub fn number(&self, attribute: &str) -> Option<usize> {
        self.attribute(attribute)?.trim().parse::<u16>().ok().map(usize::from)
    }

    pub fn children(&self) -> Vec<Self> {
        self.0.children.borrow().iter().cloned().map(Self).collect()
    }

    pub fn children_named(&self, names: &[&str]) -> Vec<Self> {
        self.children().into_iter().filter(|child| names.contains(&child.name())).collect()
    }

    pub fn parent(&self) -> Option<Self> {
        // A cell lends out no reference.
        let parent = self.0.parent.take();
        self.0.parent.set(parent.clone());
        parent?.upgrade().map(Self)
    }

    /// All that is inside it, in the order of the source.
    pub fn descendants(&self) -> impl Iterator<Item = Self> {
        let mut pending = vec![self.clone()];
        let all = std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.0.children.borrow().iter().rev().cloned().map(Self));
            Some(node)
        });
        all.skip(1)
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
