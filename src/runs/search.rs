//! Finds saved runs by their words.

use regex::Captures;
use serde::Deserialize;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::Store;
use crate::{
    cabinet::Home,
    domain::{Document, text::single_spaced},
    regex,
};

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
                0 => terms.extend(part.split_whitespace().map(String::from)),
                _ => terms.push(single_spaced(part)),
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
            missing.retain(|term| !holds(&text, term));
            missing.is_empty()
        })
    }
}

/// A phrase's words are looked for first, since that is far quicker than evening out the text's spaces.
fn holds(text: &str, term: &str) -> bool {
    term.split(' ').all(|word| text.contains(word)) && (!term.contains(' ') || single_spaced(text).contains(term))
}

/// In lower case, with no accents, and straight quotes. Only what is not ASCII is normalised, which is far slower.
fn folded(text: &str) -> String {
    let plain = |c| match c {
        '‘' | '’' => '\'',
        '“' | '”' | '„' => '"',
        'ς' => 'σ',
        c => c,
    };
    let fold = |found: &Captures<'_>| {
        let letters = found[0].nfkd().flat_map(char::to_lowercase).filter(|c| !is_combining_mark(*c));
        letters.map(plain).collect::<String>().replace('ß', "ss")
    };
    regex!(r"[^[:ascii:]]+").replace_all(text, fold).to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_quotes_and_spacing_do_not_count() {
        let finds = |words| {
            let question = "ZÜRICH’s \u{a0}STRAẞE\r\n\tﬁrm™ İzmir ΟΔΌΣ".into();
            let settings = SearchedSettings { documents: Vec::new() };
            Query::new(words).matches("a", Searched { question, answer: None, calls: Vec::new(), settings })
        };
        assert!(["izmir zurich's", "“zürich's  Straße firmtm”", "οδός"].into_iter().all(finds));
        assert!(!["zurich basel", "\"strasse zurich\""].into_iter().any(finds));
    }
}
