//! What must be read beside a passage: what amends it, and the sections and definitions that it points to.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::Hash,
    ops::Range,
};

use indexmap::IndexSet;
use rayon::prelude::*;

use super::sections::{Section, Sections, mentions};
use crate::{
    domain::{Document, PassageId, text::single_spaced},
    regex,
};

/// Of a section that is referred to, or an amendment's own, only this many passages come along.
const MOST_PASSAGES: usize = 3;
/// A term in more than one of this many passages, such as "Tenant", is plain from its use.
const COMMON_TERM: usize = 4;
/// The bytes of a whole passage.
const ALL: Range<usize> = 0..usize::MAX;

/// Some bytes of a passage.
pub type Span = (PassageId, Range<usize>);

pub struct Links<'a> {
    documents: &'a [Document],
    sections: Vec<Sections>,
    /// The capitalised words that each document opens with.
    names: Vec<BTreeSet<&'a str>>,
    is_amendment: Vec<bool>,
    /// The passages that define each term.
    definitions: HashMap<String, Vec<PassageId>>,
    /// For each passage that may have been changed, the bytes that are, each with the words that change them.
    changes: BTreeMap<PassageId, Vec<(Range<usize>, Span)>>,
}

impl<'a> Links<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        let (sections, definitions) =
            rayon::join(|| documents.iter().map(Sections::of).collect(), || definitions(documents));
        let names = |document| regex!(r"\p{Lu}\p{L}+").find_iter(opening(document, 1500)).map(|name| name.as_str());
        let names = documents.iter().map(|document| names(document).collect()).collect();
        let is_amendment = documents.iter().map(is_amendment).collect();
        let mut links = Self { documents, sections, names, is_amendment, definitions, changes: BTreeMap::new() };
        let ids: Vec<_> = PassageId::all(documents).collect();
        let changes: Vec<_> = ids.par_iter().flat_map_iter(|id| links.changes_made_by(*id)).collect();
        for ((passage, at), by) in changes {
            links.changes.entry(passage).or_default().push((at, by));
        }
        links
    }

    /// The passages that change a passage, and those that change them in turn.
    pub fn amendments(&self, id: PassageId) -> Vec<PassageId> {
        let changing = |id| self.changing((id, ALL)).map(|(other, _)| other).collect::<BTreeSet<_>>();
        reachable(id, changing).into_iter().skip(1).collect()
    }

    /// The words that change some bytes of a passage, and those that change them in turn. Only other documents count,
    /// since a contract's own clauses use the same words to qualify each other.
    pub fn amending_words(&self, span: Span) -> Vec<Span> {
        let document = span.0.document;
        reachable(span, |span| self.changing(span)).into_iter().filter(|(id, _)| id.document != document).collect()
    }

    /// The parts of a passage that something changes, in the order that they end.
    pub fn changed_parts(&self, id: PassageId) -> Vec<Range<usize>> {
        let length = id.of(self.documents).text.len();
        let parts = self.changes.get(&id).into_iter().flatten().map(|(at, _)| (at.end.min(length), at.start));
        BTreeSet::from_iter(parts).into_iter().map(|(end, start)| start..end).collect()
    }

    /// Each document's.
    pub fn sections(&self) -> &[Sections] {
        &self.sections
    }

    /// The rest of a clause that is cut in two, then the sections that a passage names, then its terms' definitions.
    pub fn references(&self, id: PassageId) -> Vec<PassageId> {
        let text = &id.of(self.documents).text;
        let mut found = IndexSet::from([id]);
        found.extend(self.neighbours_in_sentence(id));
        for mention in mentions(text) {
            let own = self.section(id.document, &mention.label);
            let section = if own.is_empty() { self.section_elsewhere(id, &mention.label) } else { own };
            found.extend(section.into_iter().take(MOST_PASSAGES).map(|(passage, _)| passage));
        }
        for term in capitalised_phrases(text) {
            let defining = self.definitions.get(&term).into_iter().flatten();
            found.extend(defining.min_by_key(|other| other.document != id.document));
        }
        found.into_iter().skip(1).collect()
    }

    fn changing(&self, (id, at): Span) -> impl Iterator<Item = Span> {
        let all = self.changes.get(&id).into_iter().flatten();
        all.filter(move |(changed, _)| changed.start < at.end && at.start < changed.end).map(|(_, by)| by.clone())
    }

    /// What a passage changes, each with the words that change it, which may run on into its neighbours.
    fn changes_made_by(&self, id: PassageId) -> Vec<(Span, Span)> {
        let (text, mut changes) = (&id.of(self.documents).text, Vec::new());
        for part in self.sections[id.document].parts(id.passage, text) {
            let amended = self.amended_by(id, &text[part.clone()]);
            if amended.is_empty() {
                continue;
            }
            let adjoins = |other: &PassageId| if *other < id { part.start == 0 } else { part.end == text.len() };
            let rest = self.rest_of_section(id).into_iter().filter(adjoins).map(|other| (other, ALL));
            let words: Vec<_> = [(id, part.clone())].into_iter().chain(rest).collect();
            for changed in amended.into_iter().filter(|(other, _)| *other != id) {
                changes.extend(words.iter().filter(|by| by.0 != changed.0).map(|by| (changed.clone(), by.clone())));
            }
        }
        changes
    }

    /// What some `text` of a passage says is changed. It names them by number, or else by title or defined term.
    fn amended_by(&self, id: PassageId, text: &str) -> Vec<Span> {
        let is_amendment = self.is_amendment[id.document];
        // In an ordinary contract these words only order its own clauses.
        let overrides = regex!(r"(?i-u)notwithstanding|despite|(?:shall|will|does)\s+not\s+apply");
        let changes = |text: &&str| is_amending(text) || (is_amendment && overrides.is_match(text));
        let mut amended = Vec::new();
        for sentence in Some(text).filter(changes).iter().flat_map(|text| sentences(text)).filter(changes) {
            let labels: Vec<_> = mentions(sentence).into_iter().map(|mention| mention.label).collect();
            for label in &labels {
                let own = self.section(id.document, label);
                // An amendment numbers its own paragraphs too.
                let others = (own.is_empty() || is_amendment).then(|| self.section_elsewhere(id, label));
                amended.extend(others.filter(|others| !others.is_empty()).unwrap_or(own));
            }
            if labels.is_empty() && is_amendment {
                amended.extend(capitalised_phrases(sentence).iter().flat_map(|name| self.named_elsewhere(id, name)));
            }
        }
        amended
    }

    fn section_elsewhere(&self, id: PassageId, label: &str) -> Vec<Span> {
        self.most_related(id, self.others(id).flat_map(|other| self.section(other, label)).collect())
    }

    /// Many contracts have a section 2.5. The one meant opens with most of the same names, such as its parties'.
    /// An earlier amendment to it may have still more of them, so amendments are compared only with each other.
    fn most_related(&self, id: PassageId, mut found: Vec<Span>) -> Vec<Span> {
        let shared = |other: &PassageId| self.names[id.document].intersection(&self.names[other.document]).count();
        let mut most = [0, 0];
        for (other, _) in &found {
            let kind = usize::from(self.is_amendment[other.document]);
            most[kind] = most[kind].max(shared(other));
        }
        found.retain(|(other, _)| shared(other) == most[usize::from(self.is_amendment[other.document])]);
        found
    }

    /// The passages of other documents that define `name`, or are a section with that title.
    fn named_elsewhere(&self, id: PassageId, name: &str) -> Vec<Span> {
        let titled = self.others(id).flat_map(|document| {
            let sections = self.sections[document].all().iter();
            let sections = sections.filter(|section| section.title.eq_ignore_ascii_case(name));
            sections.flat_map(move |section| spans(document, section).take(MOST_PASSAGES))
        });
        let defining = self.definitions.get(name).into_iter().flatten().filter(|other| other.document != id.document);
        self.most_related(id, titled.chain(defining.map(|other| (*other, ALL))).collect())
    }

    fn rest_of_section(&self, id: PassageId) -> BTreeSet<PassageId> {
        let end = self.sections[id.document].last_in(id.passage).map_or(id.passage, |last| *last.passages.end());
        let rest = (id.passage + 1..=end).map(|passage| PassageId { passage, ..id }).take(MOST_PASSAGES - 1);
        rest.chain(self.neighbours_in_sentence(id)).collect()
    }

    /// A page may end in the middle of a sentence.
    fn neighbours_in_sentence(&self, id: PassageId) -> impl Iterator<Item = PassageId> {
        let passages = &self.documents[id.document].passages;
        let continues = |passage: usize| {
            let next = passages.get(passage + 1).map_or("", |next| next.text.trim_start());
            next.starts_with(char::is_lowercase) && self.documents[id.document].separator.is_none()
        };
        let before = id.passage.checked_sub(1).filter(|before| continues(*before));
        let after = continues(id.passage).then_some(id.passage + 1);
        before.into_iter().chain(after).map(move |passage| PassageId { passage, ..id })
    }

    fn others(&self, id: PassageId) -> impl Iterator<Item = usize> {
        (0..self.documents.len()).filter(move |document| *document != id.document)
    }

    fn section(&self, document: usize, label: &str) -> Vec<Span> {
        self.sections[document].labelled(label).flat_map(|section| spans(document, section)).collect()
    }
}

/// `start`, and then all that `next` leads to from there, breadth first.
pub fn reachable<T: Clone + Eq + Hash, I: IntoIterator<Item = T>>(start: T, next: impl Fn(T) -> I) -> IndexSet<T> {
    let (mut found, mut done) = (IndexSet::from([start]), 0);
    while let Some(one) = found.get_index(done).cloned() {
        found.extend(next(one));
        done += 1;
    }
    found
}

fn spans(document: usize, section: &Section) -> impl Iterator<Item = Span> {
    section.passages.clone().map(move |passage| (PassageId { document, passage }, section.within(passage)))
}

fn is_amendment(document: &Document) -> bool {
    let kind = regex!(r"(?i-u)amendment|addendum|variation|\brider|side[ _-]letter|modification|change[ _-]order");
    kind.is_match(&document.name) || kind.is_match(opening(document, 300))
}

fn opening(document: &Document, bytes: usize) -> &str {
    document.passages.first().map_or("", |first| &first.text[..first.text.floor_char_boundary(bytes)])
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"[.;]\s").split(text)
}

/// Whether it says that something is changed now. "As amended" and "may be amended" do not.
fn is_amending(text: &str) -> bool {
    regex!(
        r"(?xi-u)\b(?: (?:is|are|been|shall\s+be|will\s+be)\s+(?:(?:hereby|further|now)\s+)*
                (?:amended|deleted|replaced|superseded|modified|restated|revoked|struck|stricken|waived|varied
                  |removed|revised|changed|extended|reduced|increased|supplemented|added|inserted|suspended)
              | amends|replaces|supersedes|overrides|modifies|deletes|delete|substitute
              | (?:agree|agrees|agreed)\s+to\s+(?:amend|waive|replace|change|vary)
              | no\s+longer\s+appl(?:y|ies) | (?:shall|now|to)\s+reads? )\b"
    )
    .is_match(text)
}

/// The terms that are defined, as in `"Rent" means` or `(the "Premises")`, but for those in common use.
fn definitions(documents: &[Document]) -> HashMap<String, Vec<PassageId>> {
    let definition = regex!(
        r#"(?x)["“](\p{Lu}[^"”]{1,50})["”]\**\s*(?:\)|(?:shall\s+)?(?:means?|ha(?:s|ve)\s+the\s+meaning|includes?|is)\s)"#
    );
    let mut definitions = HashMap::<_, Vec<_>>::new();
    for id in PassageId::all(documents) {
        for found in definition.captures_iter(&id.of(documents).text) {
            definitions.entry(single_spaced(&found[1])).or_default().push(id);
        }
    }
    let count = PassageId::all(documents).count();
    // A sample is enough to tell, however long the documents are.
    let sample: Vec<_> = PassageId::all(documents).step_by(count / 200 + 1).map(|id| &id.of(documents).text).collect();
    definitions.retain(|term, _| {
        sample.iter().filter(|text| text.contains(term.as_str())).count() <= (sample.len() / COMMON_TERM).max(3)
    });
    definitions
}

/// Each run of capitalised words, and each ending of one, since a sentence's first word is capitalised too.
fn capitalised_phrases(text: &str) -> IndexSet<String> {
    let mut phrases = IndexSet::new();
    for run in regex!(r"\p{Lu}[\p{L}-]+(?:\s+(?:of\s+)?\p{Lu}[\p{L}-]+)*").find_iter(text) {
        let words: Vec<_> = run.as_str().split_whitespace().collect();
        phrases.extend((0..words.len()).map(|from| words[from..].join(" ")));
    }
    phrases
}
