//! How models cite a passage, as `[P17]`, and how a reader is shown that, as "(lease.pdf, page 6)".

use std::ops::Range;

use indexmap::IndexSet;

use super::{Document, PassageId};
use crate::regex;

/// A passage that a call may cite and quote.
#[derive(Clone, Debug)]
pub struct CitablePassage {
    pub id: PassageId,
    pub number: usize,
    pub text: String,
}

impl CitablePassage {
    pub fn of(id: PassageId, documents: &[Document]) -> Self {
        Self { id, number: id.number(documents), text: id.of(documents).text.clone() }
    }
}

impl PassageId {
    /// Counted from 1 through all the documents.
    pub fn number(self, documents: &[Document]) -> usize {
        documents[..self.document].iter().map(|document| document.passages.len()).sum::<usize>() + self.passage + 1
    }

    pub fn numbered(number: usize, documents: &[Document]) -> Option<Self> {
        let mut passage = number.checked_sub(1)?;
        for (document, whole) in documents.iter().enumerate() {
            match passage.checked_sub(whole.passages.len()) {
                Some(later) => passage = later,
                None => return Some(Self { document, passage }),
            }
        }
        None
    }
}

/// Such as `[P3, P17]`.
pub fn marker(numbers: impl IntoIterator<Item = usize>) -> String {
    format!("[{}]", super::text::list(numbers.into_iter().map(|number| format!("P{number}"))))
}

/// Each citation in `text` with its passages' numbers. Markers that stand side by side are one citation.
pub fn markers(text: &str) -> impl Iterator<Item = (Range<usize>, IndexSet<usize>)> {
    regex!(r"\[P[0-9][^\[\]\n]{0,80}\](?:,? ?\[P[0-9][^\[\]\n]{0,80}\])*").find_iter(text).map(|found| {
        let numbers = regex!(r"(?-u:\b)P([0-9]{1,9})").captures_iter(found.as_str());
        (found.range(), numbers.filter_map(|number| number[1].parse().ok()).collect())
    })
}

/// The passages that `text` cites, in order.
pub fn cited(text: &str, documents: &[Document]) -> IndexSet<PassageId> {
    let numbers = markers(text).flat_map(|(_, numbers)| numbers);
    numbers.filter_map(|number| PassageId::numbered(number, documents)).collect()
}

/// With each citation as its files and places. One that names a passage which does not exist stays, for the checks.
pub fn spell_out(text: &str, documents: &[Document]) -> String {
    let (mut spelt, mut copied) = (String::new(), 0);
    for (at, numbers) in markers(text) {
        let label = |number: usize| Some(PassageId::numbered(number, documents)?.label(documents));
        if let Some(labels) = numbers.into_iter().map(label).collect::<Option<IndexSet<_>>>() {
            spelt += &format!("{}({})", &text[copied..at.start], Vec::from_iter(labels).join("; "));
            copied = at.end;
        }
    }
    // A token limit may cut a citation, and `[P1` may have been meant for `[P17]`.
    regex!(r"(?m)\[P(?:[0-9]+(?:, ?P?[0-9]*)*)?$").replace_all(&(spelt + &text[copied..]), "").into()
}

/// A growing text without the citation that may still be being written at its end.
pub fn settled(text: &str) -> &str {
    let unsettled = regex!(r"(?:\[P[0-9][^\[\]\n]{0,80}\],? ?)*(?:\[(?:P(?:[0-9][^\[\]\n]{0,80})?)?)?$");
    &text[..unsettled.find(text).map_or(text.len(), |found| found.start())]
}

#[cfg(test)]
impl Document {
    /// With one passage to a page.
    pub fn of_pages(name: &str, pages: &[&str]) -> Self {
        let passages = (1..).zip(pages).map(|(page, text)| serde_json::json!({ "place": [page, page], "text": text }));
        let passages: Vec<_> = passages.collect();
        let document = serde_json::json!({ "name": name, "unit": "page", "length": pages.len(), "passages": passages });
        serde_json::from_value(document).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_citation_is_spelt_out_once_it_is_whole_so_that_a_stream_only_grows() {
        let documents = [Document::of_pages("a.pdf", &["x", "y"]), Document::of_pages("b.pdf", &["z"])];
        let text = "Yes [P2][P3], [P2]. No [P1, page 9] [see] [P4]";
        let whole = spell_out(text, &documents);
        assert_eq!(whole, "Yes (a.pdf, page 2; b.pdf, page 1). No (a.pdf, page 1) [see] [P4]");
        assert!((0..=text.len()).all(|end| whole.starts_with(&spell_out(settled(&text[..end]), &documents))));
    }

    #[test]
    fn a_citation_that_was_cut_is_dropped() {
        let spelt = spell_out("Yes [P1]. No [P1, P1\n\n## Correction\nSo [P", &[Document::of_pages("a.pdf", &["x"])]);
        assert_eq!(spelt, "Yes (a.pdf, page 1). No \n\n## Correction\nSo ");
    }
}
