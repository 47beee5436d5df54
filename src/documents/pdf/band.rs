//! Finds the stretches of a page where text stands side by side: tables, and columns of prose.

use std::ops::Range;

use super::{
    drawing::Rules,
    geometry::{Extent, Extents},
    phrase::{LEADING, Phrase},
};
use crate::regex;

/// More than this side by side are a drawing.
pub const MOST_COLUMNS: usize = 100;
/// In units of the type's size. Rows this far apart are not of one table, unless it is ruled.
const WIDEST_PITCH: f64 = 3.6;
/// A line of prose is at least this long.
const PROSE_WIDTH: f64 = 10.0;
const LABEL_BYTES: usize = 5;

/// A line, or the part of it that is in one column of the page.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub baseline: f64,
    pub phrases: &'a [Phrase],
}

impl Row<'_> {
    pub fn size(self) -> f64 {
        self.phrases[0].size
    }

    /// It opens with a bullet or a clause number, set off from its words.
    pub fn has_label(self) -> bool {
        let label = regex!(
            r"(?x)^(?:~~)?(?: [^\p{L}\d\p{Sc}] | o | \(?(?:\d{1,3}|\p{L}|[ivxIVX]{1,5})[.)]
            | (?i:article|section|clause|§)?\s*\d{1,3}(?:\.\d{1,3})*\.? )(?:~~)?$"
        );
        match self.phrases {
            [words, last] if words.right_to_left => regex!(r"^[.()]?[\d.•]{1,5}[.()]?$").is_match(&last.text),
            [first, words, ..] => label.is_match(&first.text) && !words.is_figure(),
            _ => false,
        }
    }

    pub fn has_cells(self) -> bool {
        self.phrases.len() <= MOST_COLUMNS && (self.phrases.len() > 2 || (self.phrases.len() == 2 && !self.has_label()))
    }

    fn has_figure(self) -> bool {
        self.phrases.iter().any(Phrase::is_figure)
    }

    pub fn gaps(self) -> impl Iterator<Item = Extent> + Clone {
        self.phrases.windows(2).map(|pair| pair[0].extent.gap_to(pair[1].extent))
    }

    pub fn split_at(self, position: f64) -> (Self, Self) {
        let (left, right) =
            self.phrases.split_at(self.phrases.partition_point(|phrase| phrase.extent.start < position));
        (Self { phrases: left, ..self }, Self { phrases: right, ..self })
    }

    /// An upright rule runs through it somewhere in this stretch.
    pub fn is_ruled(self, stretch: Extent, rules: &Rules) -> bool {
        rules.upright.find(stretch, self.baseline - 0.3 * self.size()).is_some()
    }

    fn is_ruled_off_from(self, other: Self, rules: &Rules) -> bool {
        let between = Extent::new(self.baseline.min(other.baseline), self.baseline.max(other.baseline));
        rules.level.find(between, self.phrases[0].extent.middle()).is_some()
    }

    fn pitch_to(self, next: Self) -> f64 {
        (next.baseline - self.baseline).abs() / self.size().max(next.size())
    }
}

/// Rows with gutters that run through them all.
pub struct Band {
    pub range: Range<usize>,
    columns: Extents,
    /// Between the cells of its first rows.
    gaps: Vec<Extent>,
}

impl Band {
    pub fn first(rows: &[Row], rules: &Rules) -> Option<Self> {
        let seed = (0..rows.len()).find(|index| rows[*index].has_cells() || is_in_grid(rows[*index], rules))?;
        let mut band = Self { range: seed..seed + 1, columns: Extents::default(), gaps: Vec::new() };
        band.cover(rows[seed]);
        band.grow_down(rows, rules);
        while band.range.start > 0 && band.takes_edge(rows[band.range.start - 1], rows[band.range.start], rules) {
            band.range.start -= 1;
        }
        Some(band)
    }

    fn grow_down(&mut self, rows: &[Row], rules: &Rules) {
        let seed = rows[self.range.start];
        let (mut widest, mut last_drawn, mut has_figures) = (0.0, seed.phrases[0].order, seed.has_figure());
        for index in self.range.end..rows.len() {
            let (above, row) = (rows[index - 1], rows[index]);
            let pitch = above.pitch_to(row);
            let is_set_off = widest > 0.0 && pitch > 1.4 * widest && pitch > LEADING;
            // Words alone, under rows with figures, head another table.
            let is_header = has_figures && row.has_cells() && !row.has_figure() && pitch > WIDEST_PITCH * 2.0 / 3.0;
            let is_another = is_set_off && (is_header || row.phrases.iter().any(|phrase| self.is_crossed_by(phrase)));
            let goes_on = (self.admits(row, above, rules) && !is_another) || self.is_ruled_between(above, row, rules);
            if !goes_on || self.columns.0.len() + row.phrases.len() > 2 * MOST_COLUMNS {
                break;
            }
            let is_wrapped = pitch < LEADING && row.phrases[0].text.starts_with(char::is_lowercase);
            let is_attached = index == self.range.end
                && (is_wrapped || row.phrases[0].order < last_drawn || self.takes_edge(row, above, rules));
            if row.has_cells() || is_attached || (row.phrases.len() > 1 && self.is_aligned(row)) {
                self.range.end = index + 1;
                last_drawn = row.phrases.iter().fold(last_drawn, |last, phrase| last.max(phrase.order));
            }
            self.cover(row);
            (widest, has_figures) = (pitch.max(widest), has_figures || row.has_figure());
        }
    }

    /// Whether a row is near enough to the one above, and like enough, to be of one table with it.
    fn admits(&self, row: Row, above: Row, rules: &Rules) -> bool {
        let crossing = row.phrases.iter().filter(|phrase| self.is_crossed_by(phrase)).count();
        let is_title = row.phrases.len() == 1 && row.size() > 1.15 * above.size();
        let is_in_grid = |row: Row| self.gutters().any(|gutter| row.is_ruled(gutter, rules));
        let leaves_grid = is_in_grid(above) && !row.is_ruled(Extent::new(f64::MIN, f64::MAX), rules);
        2 * crossing <= row.phrases.len() && above.pitch_to(row) < WIDEST_PITCH && !is_title && !leaves_grid
    }

    fn is_aligned(&self, row: Row) -> bool {
        let column = |phrase: &Phrase| self.columns.overlapping(phrase.extent);
        row.phrases.windows(2).all(|pair| column(&pair[0]).len() == 1 && column(&pair[0]).end <= column(&pair[1]).start)
    }

    /// Whether a row without cells belongs to the one next to it, at the top or the bottom.
    fn takes_edge(&self, row: Row, inner: Row, rules: &Rules) -> bool {
        let is_indented = self.columns.0.first().is_some_and(|first| row.phrases[0].extent.start > first.end);
        let is_tight_row = row.phrases.iter().any(|phrase| self.columns.overlapping(phrase.extent).len() > 1);
        let is_close = row.pitch_to(inner) < LEADING && row.size() < 1.15 * inner.size();
        let is_clear = !row.phrases.iter().any(|phrase| self.is_crossed_by(phrase));
        let is_cell = is_indented || is_tight_row || row.pitch_to(inner) < 0.9;
        (is_close && is_clear && is_cell && (is_tight_row || !row.is_ruled_off_from(inner, rules)))
            || self.is_ruled_between(row, inner, rules)
    }

    /// One upright rule runs through both rows, between the columns.
    fn is_ruled_between(&self, a: Row, b: Row, rules: &Rules) -> bool {
        let reaches = |rule: Extent| rule.start < b.baseline - 0.3 * b.size() && b.baseline - 0.3 * b.size() < rule.end;
        self.gutters().any(|gutter| rules.upright.find(gutter, a.baseline - 0.3 * a.size()).is_some_and(reaches))
    }

    fn is_crossed_by(&self, phrase: &Phrase) -> bool {
        let crosses = |phrase: &Phrase| self.spans(phrase.extent);
        crosses(phrase) && (phrase.seams.len() > self.columns.0.len() || phrase.split_at_seams().iter().any(crosses))
    }

    /// A header in the middle of its column may look like a column of its own, so only a row's own gaps count.
    fn spans(&self, extent: Extent) -> bool {
        self.columns.overlapping(extent).len() > 1
            && self.gaps.iter().any(|gap| extent.start < gap.start && gap.end < extent.end)
    }

    fn cover(&mut self, row: Row) {
        let extents = row.phrases.iter().map(|phrase| phrase.extent);
        let within = extents.filter(|extent| !self.spans(*extent));
        self.columns = Extents::merged(within.chain(self.columns.0.iter().copied()).collect(), 0.0);
        self.gaps.extend(row.gaps().take(MOST_COLUMNS - self.gaps.len()));
    }

    fn gutters(&self) -> impl Iterator<Item = Extent> {
        self.columns.0.windows(2).map(|pair| pair[0].gap_to(pair[1]))
    }

    /// Where these rows part into columns of the page, if they are not one table.
    pub fn page_gutter(&self, rows: &[Row], rules: &Rules) -> Option<f64> {
        let mut phrases: Vec<_> = rows.iter().flat_map(|row| row.phrases).collect();
        phrases.sort_by_key(|phrase| phrase.order);
        let column =
            |index| Prose::new(phrases.iter().filter(|phrase| self.columns.overlapping(phrase.extent).start == index));
        let prose: Vec<_> = (0..self.columns.0.len()).map(column).collect();
        let parts_page = |(index, gutter): &(usize, Extent)| {
            let is_left = |phrase: &Phrase| phrase.extent.start < gutter.middle();
            let switches = phrases.windows(2).filter(|pair| is_left(pair[0]) != is_left(pair[1])).count();
            // A clause number may stand between the gutter and the prose.
            let (left, right) = (prose[*index], prose[index + 1..].iter().take(2).copied().max().unwrap_or(Prose::No));
            let is_ruled = || {
                rows.windows(2).any(|pair| {
                    rules.level.find(Extent::new(pair[0].baseline, pair[1].baseline), gutter.middle()).is_some()
                })
            };
            let drawn_apart =
                switches <= 2 && rows.len() > 1 && (left.min(right) >= Prose::Long || left.max(right) == Prose::RunsOn);
            let drawn_across = rows.len() >= 5 && switches > rows.len() && left.min(prose[index + 1]) == Prose::RunsOn;
            // A table may be drawn column by column too, but then its short cells stand level with its long ones.
            let level =
                rows.iter().filter(|row| is_left(&row.phrases[0]) && !row.phrases.last().is_some_and(is_left)).count();
            let is_table = 4 * level >= 3 * rows.len() && (left == Prose::No || prose.last() == Some(&Prose::No));
            (drawn_apart || drawn_across) && !is_table && !is_ruled()
        };
        self.gutters().enumerate().find(parts_page).map(|(_, gutter)| gutter.middle())
    }
}

/// Two cells with a rule between them, even if the first looks like a clause number.
fn is_in_grid(row: Row, rules: &Rules) -> bool {
    matches!(row.phrases, [first, second] if row.is_ruled(first.extent.gap_to(second.extent), rules) && !first.in_block)
}

/// How much a column is like prose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Prose {
    No,
    /// Most of its lines are long.
    Long,
    /// And many begin in the middle of a sentence.
    RunsOn,
}

impl Prose {
    fn new<'a>(lines: impl Iterator<Item = &'a &'a Phrase>) -> Self {
        let (mut all, mut long, mut running) = (0, 0, 0);
        // Clause numbers hang beside prose.
        for line in lines.filter(|line| line.text.len() > LABEL_BYTES) {
            let is_long = line.extent.width() > PROSE_WIDTH * line.size && !line.is_figure();
            all += 1;
            long += usize::from(is_long);
            running += usize::from(is_long && line.text.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase()));
        }
        match () {
            _ if 2 * long <= all => Self::No,
            _ if all >= 3 && 3 * running >= all => Self::RunsOn,
            _ => Self::Long,
        }
    }
}
