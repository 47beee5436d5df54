//! What a text is checked against.

use super::{
    citations::Concordance,
    figures::{self, Basis, Entry, Ledger},
    prose_of,
    reading::Reading,
};

/// The user's sources, indexed once, and the seats' contributions so far.
#[derive(Clone, Default)]
pub struct Evidence {
    /// Of each passage.
    pub(super) places: Vec<String>,
    /// Of each contribution.
    pub(super) seats: Vec<String>,
    pub(super) ledger: Ledger,
    pub(super) concordance: Concordance,
}

impl Evidence {
    /// Takes each passage with its place, which must read well after "From": "the question", "lease.pdf, page 8".
    /// The question goes first, since a text may calculate from the first few figures without repeating them.
    pub fn new(sources: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let (mut evidence, mut entries) = (Self::default(), Vec::new());
        for (origin, (place, text)) in sources.into_iter().enumerate() {
            evidence.places.push(place.into());
            evidence.concordance.add_passage(text.as_ref());
            let figures = Reading::of(text.as_ref()).figures;
            entries.extend(figures.into_iter().map(|figure| Entry { figure, origin, basis: Basis::Bare }));
        }
        evidence.ledger.sources.extend(entries);
        evidence
    }

    /// Lets an answer's figures be traced to this text's assumptions and calculations, and to its errors.
    pub fn add_contribution(&mut self, seat: &str, text: &str) {
        let (prose, _) = prose_of(text);
        let reading = Reading::of(&prose);
        let bases = figures::audit(&reading, &self.ledger).bases;
        let origin = self.seats.len();
        self.seats.push(seat.into());
        let entries = reading.figures.into_iter().zip(bases).map(|(figure, basis)| Entry { figure, origin, basis });
        self.ledger.contributions.extend(entries);
    }
}
