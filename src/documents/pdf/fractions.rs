//! Finds stacked fractions, whose bar is only a drawn line.

use super::{
    drawing::Rules,
    geometry::{Extent, Extents, Frame},
    glyphs::{Glyph, Glyphs},
    phrase::PHRASE_GAP,
};

/// In units of the type's size: how far a bar is above the baseline of the words beside it, and how far from them.
const BAR_HEIGHTS: (f64, f64) = (0.1, 0.55);
const BAR_DISTANCE: f64 = 0.8;
/// How far from that baseline those of a numerator and a denominator are.
const TERM_SHIFTS: std::ops::Range<f64> = 0.2..1.4;
/// A bar is no longer than its longer term by more than this.
const BAR_OVERSHOOT: f64 = 2.0;
/// No more lines than this are looked into on one page.
const MOST_BARS: usize = 64;

/// Glyphs that follow each other on one baseline.
struct Run<'a> {
    first: &'a Glyph,
    extent: Extent,
}

/// Whether a line stands level with some words, as a dash would, with a term over it and another under it.
pub fn are_any(glyphs: &Glyphs, frame: Frame, rules: &Rules) -> bool {
    if rules.level.is_empty() {
        return false;
    }
    let follow =
        |a: &Glyph, b: &Glyph| a.frame == b.frame && a.baseline == b.baseline && a.gap_to(b).abs() < PHRASE_GAP;
    let runs = glyphs.all.chunk_by(follow).filter(|run| run[0].frame == frame);
    let runs: Vec<_> =
        runs.map(|run| Run { first: &run[0], extent: run[0].extent.union(run[run.len() - 1].extent) }).collect();
    let bars = runs.iter().flat_map(|run| bars_beside(run, rules).map(move |bar| (run.first, bar)));
    bars.take(MOST_BARS).any(|(neighbour, bar)| has_terms(bar, neighbour, &runs))
}

fn bars_beside(Run { first, extent }: &Run, rules: &Rules) -> impl Iterator<Item = Extent> {
    let band = Extent::new(first.baseline - BAR_HEIGHTS.1 * first.size, first.baseline - BAR_HEIGHTS.0 * first.size);
    let beside = [extent.start - BAR_DISTANCE * first.size, extent.end + BAR_DISTANCE * first.size];
    let nearer = [beside[0].midpoint(extent.start), beside[1].midpoint(extent.end)];
    let bars = beside.into_iter().chain(nearer).filter_map(move |position| rules.level.find(band, position));
    let is_in_grid =
        move |bar: &Extent| rules.upright.find(Extent::new(bar.start - 1.0, bar.start + 1.0), first.baseline).is_some();
    bars.filter(move |bar| !(bar.start..bar.end).contains(&extent.middle()) && !is_in_grid(bar))
}

fn has_terms(bar: Extent, neighbour: &Glyph, runs: &[Run]) -> bool {
    let size = neighbour.size;
    let term = |side: f64| {
        let is_part = |run: &&Run| {
            TERM_SHIFTS.contains(&(side * (run.first.baseline - neighbour.baseline) / size))
                && (bar.start..bar.end).contains(&run.extent.middle())
        };
        // The cells of a row, over a rule that skips a merged cell, are further apart.
        let parts = Extents::merged(runs.iter().filter(is_part).map(|run| run.extent).collect(), PHRASE_GAP * size);
        let [whole] = parts.0[..] else { return None };
        ((whole.middle() - bar.middle()).abs() < size / 2.0).then_some(whole.width())
    };
    term(-1.0).zip(term(1.0)).is_some_and(|(over, under)| (bar.width() - over.max(under)).abs() < BAR_OVERSHOOT * size)
}
