//! Recomputes a text's arithmetic, and traces its figures.

mod amount;
mod assumptions;
mod basis;
mod errors;
mod expression;
mod figure_index;
mod implied;
mod known;
mod links;
mod period_errors;
mod recompute;
mod relations;
mod sources;
mod sums;
mod tables;
mod trace;

use std::ops::Range;

use amount::Amount;
pub use basis::{Basis, FigureError};
pub use errors::RESTS_ON_ERROR;
pub use figure_index::IndexedFigure;
use figure_index::{FigureIndex, Figures};
pub use known::KnownFigures;
pub use recompute::{Edit, awaits_result, has_working, is_unexplained, recompute, recompute_ahead, repeats};
pub use sources::Source;
pub use trace::findings;

use super::parse::{Counts, Denomination, Figure, ParsedText, Period};

/// How many figures of one text are searched for working that is not shown.
const MAX_SEARCHES: usize = 1_000;

/// The verdict on each figure of a text.
pub struct Verdicts {
    pub bases: Vec<Basis>,
    /// Errors that belong to no one result, each with its message.
    other_faults: Vec<(Range<usize>, String)>,
}

/// The state of one pass over a text. Its vectors run beside `figures`.
struct Audit<'a> {
    /// The text's, then the user's first few.
    figures: &'a [Figure],
    givens: Range<usize>,
    known: &'a KnownFigures,
    /// As written, or as known from another mention.
    periods: Vec<Option<Period>>,
    bases: Vec<Basis>,
    is_operand: Vec<bool>,
    other_faults: Vec<(Range<usize>, String)>,
    searches_left: usize,
}

impl<'a> Audit<'a> {
    /// `figures` is [`KnownFigures::after`] the text.
    fn new(figures: &'a [Figure], parsed: &ParsedText<'_>, known: &'a KnownFigures) -> Self {
        Self {
            figures,
            givens: parsed.figures.len()..figures.len(),
            known,
            periods: periods(figures, known),
            bases: vec![Basis::Bare; figures.len()],
            is_operand: vec![false; figures.len()],
            other_faults: Vec::new(),
            searches_left: MAX_SEARCHES,
        }
    }

    fn value(&self, index: usize) -> Amount {
        Amount::of(&self.figures[index], self.periods[index])
    }
}

pub fn audit(parsed: &ParsedText<'_>, known: &KnownFigures) -> Verdicts {
    let figures = known.after(parsed);
    let mut audit = Audit::new(&figures, parsed, known);
    assumptions::assumed(&parsed.sentences).into_iter().for_each(|index| audit.bases[index] = Basis::Assumed);
    let mut start = 0;
    for paragraph in parsed.sentences.chunk_by(|a, b| a.paragraph == b.paragraph) {
        for (nth, sentence) in paragraph.iter().enumerate().filter(|(_, sentence)| !sentence.figures.is_empty()) {
            audit.judge_total(sentence, &parsed.sentences[..start + nth]);
            audit.judge_sums(sentence);
            audit.judge_relations(sentence);
            audit.judge_implied(sentence, &paragraph[..nth]);
        }
        audit.judge_rows(paragraph);
        start += paragraph.len();
    }
    audit.follow_errors();
    audit.bases.truncate(parsed.figures.len());
    Verdicts { bases: audit.bases, other_faults: audit.other_faults }
}

fn periods(figures: &[Figure], known: &KnownFigures) -> Vec<Option<Period>> {
    let mut own = FigureIndex::default();
    let rates = figures.iter().filter(|figure| figure.is_money() && figure.period.is_some());
    own.extend(rates.map(|figure| IndexedFigure::own(figure, Basis::Bare)));
    let known = |figure: &Figure| {
        own.period_of(figure)
            .or_else(|| known.sources.period_of(figure))
            .or_else(|| known.contributions.period_of(figure))
    };
    let currency = figures.iter().find(|figure| figure.is_money()).map(|figure| figure.unit);
    let inferred = |figure: &Figure| match figure.unit {
        Denomination::Money(_) => known(figure).or(figure.announced),
        // LaTeX often leaves the currency out.
        Denomination::Plain if figure.counts == Counts::Unsaid && figure.is_distinctive() => {
            known(&Figure { unit: currency?, ..figure.clone() })
        }
        _ => None,
    };
    figures.iter().map(|figure| figure.period.or_else(|| inferred(figure))).collect()
}
