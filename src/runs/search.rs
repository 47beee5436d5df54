//! Finds saved runs by their words.

use serde::Deserialize;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use super::Store;
use crate::{cabinet::Home, domain::Document};

/// Words and quoted phrases that must all be somewhere in a run, whatever their case and accents.
pub struct Query(Vec<String>);

/// The parts of a record that are searched, besides its id.
#[derive(Deserialize)]
struct Searched {
    question: String,
    answer: Option<String>,
    calls: Vec<SearchedCall>,
    settings: SearchedSettings,
}

#[derive(Deserialize)]
struct SearchedCall {
    output: String,
}

#[derive(Deserialize)]
struct SearchedSettings {
    #[serde(default)]
    documents: Vec<Document>,
}

impl Query {
    pub fn new(given: &str) -> Self {
        let mut terms = Vec::new();
        for (place, part) in folded(given).split('"').enumerate() {
            match place % 2 {
                0 => terms.extend(part.split(' ').map(String::from)),
                _ => terms.push(part.trim().to_owned()),
            }
        }
        terms.retain(|term| !term.is_empty());
        Self(terms)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A record that will not open is accepted, so that its fault is reported.
    pub(super) fn accepts(&self, store: &Store, id: &str) -> bool {
        self.is_empty() || Home::read_note(&store.path(id)).is_none_or(|run| self.matches(id, run))
    }

    fn matches(&self, id: &str, Searched { question, answer, calls, settings }: Searched) -> bool {
        let documents = settings.documents.into_iter().flat_map(|Document { name, passages, .. }| {
            [name, passages.into_iter().map(|passage| passage.text).collect()]
        });
        let outputs = calls.into_iter().map(|call| call.output);
        let mut texts = [id.into(), question].into_iter().chain(answer).chain(outputs).chain(documents);
        let mut missing: Vec<_> = self.0.iter().collect();
        texts.any(|text| {
            let text = folded(&text);
            missing.retain(|term| !text.contains(*term));
            missing.is_empty()
        })
    }
}

/// In lower case, with no accents, straight quotes and single spaces.
fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut push = |c: char| match c {
        _ if !c.is_whitespace() => folded.push(c.to_ascii_lowercase()),
        _ if !folded.ends_with(' ') => folded.push(' '),
        _ => {}
    };
    for c in text.chars() {
        if c.is_ascii() {
            push(c);
        } else {
            decompose_compatible(c, |part| part.to_lowercase().for_each(|lower| fold_letter(lower, &mut push)));
        }
    }
    folded
}

fn fold_letter(lower: char, push: &mut impl FnMut(char)) {
    match lower {
        '‘' | '’' => push('\''),
        '“' | '”' | '„' => push('"'),
        'ß' => "ss".chars().for_each(push),
        'ς' => push('σ'),
        _ if is_combining_mark(lower) => {}
        _ => push(lower),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_quotes_and_spacing_do_not_count() {
        assert_eq!(
            folded("ZÜRICH’s \u{a0}STRAẞE\r\n\tﬁrm™ “İzmir” ΟΔΌΣ οδός"),
            "zurich's strasse firmtm \"izmir\" οδοσ οδοσ"
        );
        assert_eq!(Query::new(" Rent  “VAN\n fleet ” é").0, ["rent", "van fleet", "e"]);
    }
}
