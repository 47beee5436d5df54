//! A passage as it stands in a prompt.

use std::collections::BTreeSet;

use super::{markup::quoted, state::ProtocolState};
use crate::{
    clauses::{Links, Span},
    domain::{PassageId, citation, text::single_spaced},
};

/// Amendments to one passage that have more bytes than this are only pointed to.
const MOST_REPEATED: usize = 1200;

impl<'a> ProtocolState<'a> {
    pub(super) fn quoted_passage(&self, id: PassageId) -> String {
        let documents = &self.run.settings.documents;
        let (passage, document) = (id.of(documents), &documents[id.document]);
        let place = document.unit.span(passage.place);
        let mut attributes = vec![("file", document.name.as_str()), ("at", &place)];
        attributes.extend((!passage.heading.is_empty()).then_some(("under", passage.heading.as_str())));
        quoted("passage", &attributes, &format!("{} {}", self.marker(id), self.with_amendments(id).trim_end()))
    }

    pub(super) fn quoted_passages(&self, ids: &BTreeSet<PassageId>) -> Vec<String> {
        ids.iter().map(|id| self.quoted_passage(*id)).collect()
    }

    pub(super) fn links(&self) -> &Links<'a> {
        self.links.get_or_init(|| Links::new(&self.run.settings.documents))
    }

    /// Its text, with each amendment repeated under the section that it changes. Told only where an amendment is,
    /// a model goes on to use the old terms.
    fn with_amendments(&self, id: PassageId) -> String {
        let (text, links) = (&id.of(&self.run.settings.documents).text, self.links());
        let parts = links.changed_parts(id).into_iter().map(|part| (part.end, links.amending_words((id, part))));
        let parts: Vec<_> = parts.collect();
        let bytes: usize = parts.iter().flat_map(|(_, amendments)| amendments).map(|by| self.words(by).len()).sum();
        let note = |by: &Span| match bytes <= MOST_REPEATED {
            true => format!("\n(But {} says: \"{}\")", self.marker(by.0), single_spaced(self.words(by))),
            false => format!("\n(But {} may change that, and then only its terms apply.)", self.marker(by.0)),
        };
        let (mut written, mut copied) = (String::new(), 0);
        for (end, amendments) in parts {
            written += &text[copied..end];
            written.extend(amendments.iter().map(note));
            copied = end;
        }
        written + &text[copied..]
    }

    fn words(&self, (id, at): &Span) -> &str {
        let text = &id.of(&self.run.settings.documents).text;
        text[at.start..at.end.min(text.len())].trim_start_matches(['#', ' '])
    }

    fn marker(&self, id: PassageId) -> String {
        citation::marker([id.number(&self.run.settings.documents)])
    }
}
