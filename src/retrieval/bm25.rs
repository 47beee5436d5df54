//! BM25 over passages, and over the seams between them.

use std::collections::{BTreeSet, HashMap};

use super::terms::{is_filler, terms, words};
use crate::domain::{Document, PassageId};

/// BM25's k1 and b. Passages are of much the same length, so length counts for little.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.4;
/// A seam is this many terms from each side of a cut: room for half of a long clause, and a page's footer or header.
const SEAM_TERMS: usize = 60;
/// A seam lifts its two passages only if it matches this much better than either does alone.
const SEAM_GAIN: f32 = 1.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub id: PassageId,
    /// Above 0, and about 1 for a passage that has each of the query's terms once.
    pub score: f32,
}

pub struct Index {
    ids: Vec<PassageId>,
    /// How many terms each passage has.
    lengths: Vec<usize>,
    vocabulary: HashMap<String, usize>,
    /// For each term, the passages that have it, in order.
    postings: Vec<Vec<Posting>>,
}

/// How often a term is in a passage: in all, near its start, and near its end.
#[derive(Default)]
struct Posting {
    passage: u32,
    all: u16,
    head: u8,
    tail: u8,
}

impl Index {
    pub fn new(documents: &[Document]) -> Self {
        let ids: Vec<_> = PassageId::all(documents).collect();
        let mut vocabulary = TermDictionary::default();
        let mut postings: Vec<Vec<Posting>> = Vec::new();
        let mut lengths = Vec::new();
        for (passage, id) in (0..).zip(&ids) {
            let (text, heading) = (vocabulary.read(&id.of(documents).text), vocabulary.read(&id.of(documents).heading));
            postings.resize_with(vocabulary.numbers.len(), Vec::new);
            lengths.push(text.len() + heading.len());
            for (position, term) in text.iter().chain(&heading).enumerate() {
                let list = &mut postings[*term];
                if list.last().is_none_or(|last| last.passage != passage) {
                    list.push(Posting { passage, ..Posting::default() });
                }
                let Some(posting) = list.last_mut() else { continue };
                posting.all = posting.all.saturating_add(1);
                posting.head += u8::from(position < SEAM_TERMS.min(text.len()));
                posting.tail += u8::from(position < text.len() && position + SEAM_TERMS >= text.len());
            }
        }
        Self { ids, lengths, vocabulary: vocabulary.numbers, postings }
    }

    /// The passages that share a term with the query, best first, and ties in reading order.
    pub fn rank(&self, query: &str) -> Vec<Hit> {
        let count = self.ids.len();
        let mean_length = self.lengths.iter().sum::<usize>() as f32 / count as f32;
        // Seam n lies before passage n.
        let (mut own, mut seams) = (vec![0.0; count], vec![0.0; count + 1]);
        let mut total_rarity = 0.0;
        for term in terms_of(query) {
            let postings = self.vocabulary.get(&term).map_or(&[][..], |number| &self.postings[*number]);
            let rarity = ((count as f32 + 1.0) / (postings.len() as f32 + 0.5)).ln();
            total_rarity += rarity;
            let weight = |frequency: f32, length: f32| {
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
                rarity * frequency * (SATURATION + 1.0) / (frequency + damping)
            };
            let mut near_seam = vec![0u8; count + 1];
            for posting in postings {
                let passage = posting.passage as usize;
                own[passage] += weight(posting.all.into(), self.lengths[passage] as f32 / mean_length);
                near_seam[passage] = near_seam[passage].max(posting.head);
                near_seam[passage + 1] = posting.tail;
            }
            for (seam, frequency) in seams.iter_mut().zip(near_seam) {
                *seam += weight(frequency.into(), 1.0);
            }
        }
        let mut scores = own.clone();
        for after in (1..count).filter(|after| self.ids[*after].passage > 0) {
            let pair = [after - 1, after];
            if pair.iter().all(|passage| own[*passage] > 0.0 && seams[after] > SEAM_GAIN * own[*passage]) {
                pair.iter().for_each(|passage| scores[*passage] = seams[after].max(scores[*passage]));
            }
        }
        let hits = self.ids.iter().zip(scores).filter(|(_, score)| *score > 0.0);
        let mut hits: Vec<_> = hits.map(|(id, score)| Hit { id: *id, score: score / total_rarity }).collect();
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        hits
    }
}

/// In a fixed order, so that scores are summed alike every time.
fn terms_of(query: &str) -> BTreeSet<String> {
    let only_fillers = words(query).all(is_filler);
    let mut found = BTreeSet::new();
    for word in words(query).filter(|word| only_fillers || !is_filler(word)) {
        terms(word, &mut |term| _ = found.insert(term.to_owned()));
    }
    found
}

/// Numbers terms as it meets them, and works out each different word's terms only once.
#[derive(Default)]
struct TermDictionary<'a> {
    numbers: HashMap<String, usize>,
    known_words: HashMap<&'a str, Vec<usize>>,
}

impl<'a> TermDictionary<'a> {
    fn read(&mut self, text: &'a str) -> Vec<usize> {
        let mut found = Vec::new();
        for word in words(text) {
            found.extend_from_slice(self.known_words.entry(word).or_insert_with(|| {
                let mut numbers = Vec::new();
                terms(word, &mut |term| {
                    let next = self.numbers.len();
                    let known = self.numbers.get(term).copied();
                    numbers.push(known.unwrap_or_else(|| *self.numbers.entry(term.to_owned()).or_insert(next)));
                });
                numbers
            }));
        }
        found
    }
}
