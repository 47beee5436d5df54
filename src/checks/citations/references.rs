//! Checks each reference to a page or section of the user's documents against what stands there.

use std::{collections::BTreeSet, ops::Range, sync::OnceLock};

use super::{
    passage_index::PassageIndex,
    quotations::{self, FEWEST_WORDS},
};
use crate::{
    clauses::{self, Links},
    domain::{
        CitablePassage, Document, FindingKind,
        FindingKind::{UnverifiedCitation, VerifiedCitation, WrongCitation},
        PassageId, RawFinding, SourceSpan, Unit, citation,
        text::{counted, shorten},
    },
    regex,
};

/// A place with less of a claim's words than this has nothing to do with it,
const LEAST_SUPPORT: f32 = 0.12;
/// and one with under half the words of a place that has this many is probably not the one meant.
const STRONG_SUPPORT: f32 = 0.5;

/// A reference to places in a document, such as "lease.pdf, page 6".
struct Reference {
    at: Range<usize>,
    document: usize,
    /// The first and the last.
    places: (u32, u32),
}

/// In order. A document goes by its name or, as in "page 6 of the lease", by that without its extension.
fn find(text: &str, documents: &[Document]) -> Vec<Reference> {
    let places = regex!(
        r"(?xi)(?-u:\b)(?:(?<page>pages?|pp?\.)|(?<unit>line|paragraph|row)s?)\s*
          (?<first>[0-9]{1,7})(?:\s*(?:[-–]|to)\s*(?<last>[0-9]{1,7}))?(?-u:\b)"
    );
    let reference = |found: regex::Captures<'_>| {
        let (unit, at) = (found.name("unit").map_or("page", |unit| unit.as_str()), found.get_match().range());
        let before = &text[text.ceil_char_boundary(at.start.saturating_sub(400))..at.start];
        let after = &text[at.end..text.floor_char_boundary(at.end + 400)];
        let joint_before = regex!(r"(?i)[*`]*(?:,\s*|\s+\(?|\s+(?:at|on)\s+)$").find(before);
        let joint_after = regex!(r"(?i)^\s+(?:of|in)\s+[*`]*(the\s+[*`]*)?").captures(after);
        let named_before = |name: &str| {
            let start =
                joint_before?.start().checked_sub(name.len()).filter(|start| stands_at(before, *start, name))?;
            Some(at.start - (before.len() - start)..at.end)
        };
        let named_after = |name: &str| {
            // "The" may be part of the name.
            let joint = joint_after.as_ref()?;
            let mut starts = joint.get(1).map(|the| the.start()).into_iter().chain([joint.get_match().end()]);
            Some(at.start..at.end + starts.find(|start| stands_at(after, *start, name))? + name.len())
        };
        let in_unit =
            documents.iter().enumerate().filter(|(_, document)| document.unit.to_string().eq_ignore_ascii_case(unit));
        let named = in_unit.filter_map(|(index, Document { name, .. })| {
            let names = [name.as_str(), name.rsplit_once('.').map_or(name.as_str(), |(stem, _)| stem)].into_iter();
            Some((index, names.clone().find_map(named_before).or_else(|| names.clone().find_map(named_after))?))
        });
        // "old/lease.pdf" ends as "lease.pdf" does.
        let (document, at) = named.max_by_key(|(_, whole)| whole.len())?;
        let first = found["first"].parse().ok()?;
        let last = found.name("last").map_or(Ok(first), |last| last.as_str().parse()).ok()?;
        Some(Reference { at, document, places: (first, last.max(first)) })
    };
    let mut found: Vec<_> = places.captures_iter(text).filter_map(reference).collect();
    found.dedup_by(|next, kept| next.at.start < kept.at.end);
    found
}

/// Whether `name` starts at that byte, in any case, and is no part of a longer word.
fn stands_at(text: &str, start: usize, name: &str) -> bool {
    let (end, is_in_word) = (start + name.len(), |c: char| c.is_alphanumeric() || c == '_');
    let is_same =
        |found: &str| found.chars().flat_map(char::to_lowercase).eq(name.chars().flat_map(char::to_lowercase));
    text.get(start..end).is_some_and(is_same)
        && !text[..start].ends_with(is_in_word)
        && !text[end..].starts_with(is_in_word)
}

/// A finding, with the words of the source that it points to.
pub type SourcedFinding = (RawFinding, Option<SourceSpan>);

/// The documents, indexed when a text first refers to them.
#[derive(Default)]
pub struct DocumentIndex<'a> {
    documents: &'a [Document],
    indexes: OnceLock<(PassageIndex, Links<'a>)>,
}

impl<'a> DocumentIndex<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        Self { documents, indexes: OnceLock::new() }
    }

    fn checker<'c>(&'c self, text: &'c str, references: &'c [Reference]) -> Checker<'c> {
        let documents = self.documents;
        let (index, links) = self.indexes.get_or_init(|| {
            let passages = PassageId::all(documents).map(|id| CitablePassage::of(id, documents));
            rayon::join(|| PassageIndex::new(passages.collect()), || Links::new(documents))
        });
        Checker { text, references, documents, index, links }
    }
}

/// One for each reference, for each section that is not where it is said to be, and for each passage that is cited
/// by a number which none has. `laws` are the places where a section is a statute's.
pub fn check_references(text: &str, laws: &[Range<usize>], index: &DocumentIndex<'_>) -> Vec<SourcedFinding> {
    if index.documents.is_empty() {
        return Vec::new();
    }
    let references = &find(text, index.documents);
    let checker = || index.checker(text, references);
    let places: Vec<_> = references.iter().map(|reference| reference.at.clone()).collect();
    let mut findings: Vec<_> = references.iter().map(|reference| checker().check(reference, &places)).collect();
    for mention in clauses::mentions(text) {
        if !laws.iter().any(|law| law.start < mention.at.end && mention.at.start < law.end) {
            let fault = checker().check_section(&mention.at, &mention.label);
            findings.extend(fault.map(|(kind, message)| ((kind, mention.at, message), None)));
        }
    }
    let unknown = citation::markers(text).map(|(at, _)| (WrongCitation, at, "There is no such passage.".into()));
    findings.into_iter().chain(unknown.map(|finding| (finding, None))).collect()
}

struct Checker<'a> {
    text: &'a str,
    references: &'a [Reference],
    documents: &'a [Document],
    /// Of all the passages.
    index: &'a PassageIndex,
    links: &'a Links<'a>,
}

impl Checker<'_> {
    fn check(&self, reference: &Reference, places: &[Range<usize>]) -> SourcedFinding {
        let Document { name, unit, length, .. } = &self.documents[reference.document];
        let finding = |kind, mut message: String, source: Option<SourceSpan>| {
            let amendments = source.as_ref().and_then(|source| source.amendments(self.documents));
            message.extend(amendments.map(|places| format!(" That section may be amended by {places}.")));
            ((kind, reference.at.clone(), message), source)
        };
        if reference.places.0 == 0 || reference.places.0 > *length {
            return finding(
                WrongCitation,
                format!("{name} has {}.", counted(*length as usize, &unit.to_string())),
                None,
            );
        }
        let (cited, sentence) = (self.passages_at(reference), quotations::sentence_at(self.text, reference.at.start));
        if let Some((passage, at)) = self.quoted(&sentence, reference, &cited) {
            let (kind, verb) = match cited.contains(&passage) {
                true if self.hides_strike(passage, &at, &sentence) => (UnverifiedCitation, "is struck out"),
                true => (VerifiedCitation, "is"),
                false => (WrongCitation, "is not there, but"),
            };
            return finding(
                kind,
                format!("The quotation {verb} in {}.", self.label(passage)),
                Some(self.span(passage, at)),
            );
        }
        let claim = quotations::claim_of(self.text, &reference.at, places);
        let support = self.index.support(&claim);
        let best_of =
            |passages: &mut dyn Iterator<Item = usize>| passages.max_by(|a, b| support[*a].total_cmp(&support[*b]));
        let Some(passage) = best_of(&mut cited.iter().copied()) else {
            return finding(UnverifiedCitation, "No text was read there.".into(), None);
        };
        let source = self.span(passage, self.index.nearest_sentence(passage, &claim));
        let is_alone = self.in_sentence(&sentence).count() == 1;
        let better = best_of(&mut (0..support.len()))
            .filter(|best| support[*best] >= STRONG_SUPPORT.max(2.0 * support[passage]))
            .or_else(|| self.index.number_elsewhere(&claim, &cited))
            .filter(|_| is_alone);
        match better {
            Some(best) => {
                let message = format!(
                    "This sentence, or a number in it, is nearer to {} than to anything there.",
                    self.label(best)
                );
                finding(UnverifiedCitation, message, Some(source))
            }
            None if support[passage] < LEAST_SUPPORT => {
                finding(UnverifiedCitation, "Nothing there has the words of this sentence.".into(), Some(source))
            }
            None => {
                let message = format!("It says: “{}”", shorten(source.words(self.documents), 240));
                finding(VerifiedCitation, message, Some(source))
            }
        }
    }

    /// Where a true quotation in this sentence stands: at the cited place, or else where nothing in the sentence says.
    fn quoted(&self, sentence: &Range<usize>, reference: &Reference, cited: &[usize]) -> Option<(usize, Range<usize>)> {
        let all_cited: Vec<_> = self.in_sentence(sentence).flat_map(|other| self.passages_at(other)).collect();
        let mut quotations = quotations::find(&self.text[sentence.clone()]);
        quotations.retain(|quotation| quotation.length() >= FEWEST_WORDS);
        quotations.sort_by_key(|quotation| (sentence.start + quotation.at.end).abs_diff(reference.at.start));
        let mut misplaced = None;
        for part in quotations.iter().flat_map(|quotation| quotation.parts()) {
            let preferred = [cited, &all_cited].concat();
            let Some(found) = self.index.locate(part, &preferred).filter(|found| found.alignment.is_exact) else {
                continue;
            };
            if let Some(place) = found.places.iter().find(|(passage, _)| cited.contains(passage)) {
                return Some(place.clone());
            } else if !found.places.iter().any(|(passage, _)| all_cited.contains(passage)) {
                misplaced = misplaced.or(found.places.into_iter().next());
            }
        }
        misplaced
    }

    /// Whether a sentence quotes struck-out words from `at` in a passage, and does not show that they are.
    fn hides_strike(&self, passage: usize, at: &Range<usize>, sentence: &Range<usize>) -> bool {
        let source = &self.index.passages[passage].text;
        let is_struck = source[at.clone()].contains("~~") || source[..at.start].matches("~~").count() % 2 == 1;
        is_struck && !self.text[sentence.clone()].contains("~~")
    }

    /// A section that goes with a reference must be in that document, and at that place unless the place mentions it.
    /// Any other, if it is numbered as the documents' are, should be in one of them.
    fn check_section(&self, at: &Range<usize>, label: &str) -> Option<(FindingKind, String)> {
        let sections = self.links.sections();
        let is_dotted = |label: &str| regex!(r"^[0-9]{1,2}\.[0-9]{1,2}(?:\.|$)").is_match(label);
        let is_numbered =
            |document: usize| sections[document].all().iter().any(|one| is_dotted(&one.label) == is_dotted(label));
        let names_it =
            |passage: &CitablePassage| clauses::mentions(&passage.text).iter().any(|other| other.label == label);
        let exists = || {
            sections.iter().any(|own| own.labelled(label).next().is_some()) || self.index.passages.iter().any(names_it)
        };
        let Some(reference) = self.reference_beside(at) else {
            let is_missing = is_dotted(label) && (0..sections.len()).any(is_numbered) && !exists();
            return is_missing.then(|| (UnverifiedCitation, "None of your documents has this section.".into()));
        };
        let (document, cited) = (&self.documents[reference.document], self.passages_at(reference));
        if cited.iter().any(|passage| names_it(&self.index.passages[*passage])) {
            return None;
        }
        let own: Vec<_> = sections[reference.document].labelled(label).collect();
        let Some(first) = own.first() else {
            let is_missing = is_numbered(reference.document) && !exists();
            return is_missing.then(|| (WrongCitation, format!("{} has no such section.", document.name)));
        };
        let is_there =
            |passage: &usize| own.iter().any(|one| one.passages.contains(&self.index.passages[*passage].id.passage));
        let place = PassageId { document: reference.document, passage: *first.passages.start() }.label(self.documents);
        // Lines and paragraphs are too fine: a clause may be cited by one that is beside it.
        let kind = if document.unit == Unit::Page { WrongCitation } else { UnverifiedCitation };
        (!cited.iter().any(is_there)).then(|| (kind, format!("This section is not there, but in {place}.")))
    }

    /// The reference that a section's name runs straight into, or out of.
    fn reference_beside(&self, at: &Range<usize>) -> Option<&Reference> {
        let joins = |gap: Option<&str>| {
            gap.is_some_and(|gap| {
                regex!(r"^(?:\(\w+\))*[\s,(*]*(?:(?:of|in|on|at|the)\s+)*(?:\w+\s+\()?$").is_match(gap)
            })
        };
        let beside =
            |one: &&Reference| joins(self.text.get(at.end..one.at.start)) || joins(self.text.get(one.at.end..at.start));
        let sentence = quotations::sentence_at(self.text, at.start);
        // Of several in one bracket, any may be the section's.
        let is_alone = |one: &&Reference| !self.text[one.at.end..].starts_with(';');
        self.in_sentence(&sentence).find(beside).filter(is_alone)
    }

    fn in_sentence<'s>(&'s self, sentence: &Range<usize>) -> impl Iterator<Item = &'s Reference> + use<'s> {
        let place = |offset: usize| self.references.partition_point(|reference| reference.at.start < offset);
        self.references[place(sentence.start)..place(sentence.end)].iter()
    }

    fn passages_at(&self, Reference { document, places: (first, last), .. }: &Reference) -> Vec<usize> {
        let touching = self.documents[*document].passages.iter().enumerate();
        let touching = touching.filter(|(_, passage)| passage.place.0 <= *last && *first <= passage.place.1);
        touching.map(|(passage, _)| PassageId { document: *document, passage }.number(self.documents) - 1).collect()
    }

    fn label(&self, passage: usize) -> String {
        self.index.passages[passage].id.label(self.documents)
    }

    fn span(&self, passage: usize, at: Range<usize>) -> SourceSpan {
        let passage = self.index.passages[passage].id;
        let amending = self.links.amending_words((passage, at.clone())).into_iter().map(|(by, _)| by);
        SourceSpan { passage, at, amended_by: Vec::from_iter(amending.collect::<BTreeSet<_>>()) }
    }
}
