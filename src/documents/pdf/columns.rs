//! Where a table's columns are, from the gaps that its rows have in common.

use super::{
    band::Row,
    drawing::Rules,
    geometry::{Extent, Extents},
    phrase::Phrase,
};

/// The columns, and each row's phrases cut or joined so that they are cells.
pub fn find(rows: &[Row], rules: &Rules) -> (Extents, Vec<Vec<Phrase>>) {
    let mut lines: Vec<_> = rows.iter().map(|row| with_currency_joined(row.phrases)).collect();
    let gutters = Gutters::new(&lines);
    let cut =
        |phrase: &Phrase| if gutters.is_spanned_by(phrase) { phrase.split_at_seams() } else { vec![phrase.clone()] };
    lines = lines.iter().map(|line| line.iter().flat_map(cut).collect()).collect();
    let gutters = Gutters::new(&lines);
    let within = lines.iter().flatten().filter(|phrase| !gutters.is_spanned_by(phrase));
    let mut columns = Extents::merged(within.map(|phrase| phrase.extent).collect(), 0.0);
    join_headers(&mut columns, &lines, |gap| rows[0].is_ruled(gap, rules));
    (columns, lines)
}

/// Accounts set the currency's sign at the left of a cell, and the amount at its right.
fn with_currency_joined(phrases: &[Phrase]) -> Vec<Phrase> {
    let mut phrases = phrases.to_vec();
    phrases.dedup_by(|amount, sign| {
        let is_sign = matches!(sign.text.as_str(), "$" | "£" | "€" | "¥") && !amount.text.contains(char::is_alphabetic);
        if is_sign {
            (sign.extent, sign.order) = (sign.extent.union(amount.extent), amount.order);
            sign.text += &amount.text;
        }
        is_sign
    });
    phrases
}

/// A header at the left of its column may not overlap the figures at its right.
fn join_headers(columns: &mut Extents, lines: &[Vec<Phrase>], is_ruled: impl Fn(Extent) -> bool) {
    let filled = |columns: &Extents, lines: &[Vec<Phrase>]| {
        let mut filled = vec![false; columns.0.len()];
        lines
            .iter()
            .flatten()
            .flat_map(|phrase| columns.overlapping(phrase.extent))
            .for_each(|column| filled[column] = true);
        filled
    };
    let (in_header, in_body) = (filled(columns, &lines[..1]), filled(columns, &lines[1..]));
    let mut extents = columns.0.clone();
    for column in (0..extents.len()).filter(|column| !in_body[*column]) {
        let gap = |other: &usize| columns.0[column.min(*other)].gap_to(columns.0[column.max(*other)]);
        // The first column often has no header, and then holds the rows' labels.
        let neighbours = [column.wrapping_sub(1), column + 1].into_iter().filter(|other| *other > 0);
        let bare = neighbours.filter(|other| in_header.get(*other) == Some(&false) && !is_ruled(gap(other)));
        if let Some(nearest) = bare.min_by(|a, b| gap(a).width().total_cmp(&gap(b).width())) {
            extents[column] = extents[column].union(columns.0[nearest]);
        }
    }
    *columns = Extents::merged(extents, 0.0);
}

/// The gaps between phrases that more lines leave open than cover, by their starts. Each has the first end from there on.
struct Gutters(Vec<Extent>);

impl Gutters {
    fn new(lines: &[Vec<Phrase>]) -> Self {
        let pairs = lines.iter().flat_map(|line| line.windows(2));
        let mut gaps: Vec<_> = pairs.map(|pair| pair[0].extent.gap_to(pair[1].extent)).collect();
        let open = Coverage::new(gaps.iter().copied());
        let covered = Coverage::new(lines.iter().flatten().map(|phrase| phrase.extent));
        gaps.retain(|gap| open.at(gap.middle()) >= covered.at(gap.middle()));
        gaps.sort_by(|a, b| a.start.total_cmp(&b.start));
        for index in (1..gaps.len()).rev() {
            gaps[index - 1].end = gaps[index - 1].end.min(gaps[index].end);
        }
        Self(gaps)
    }

    fn is_spanned_by(&self, phrase: &Phrase) -> bool {
        let next = self.0.get(self.0.partition_point(|gap| gap.start <= phrase.extent.start));
        next.is_some_and(|gap| gap.end < phrase.extent.end)
    }
}

/// Counts the extents over a point.
struct Coverage([Vec<f64>; 2]);

impl Coverage {
    fn new(extents: impl Iterator<Item = Extent>) -> Self {
        let mut edges: [Vec<_>; 2] = <(_, _)>::into(extents.map(|extent| (extent.start, extent.end)).unzip());
        edges.iter_mut().for_each(|edges| edges.sort_by(f64::total_cmp));
        Self(edges)
    }

    fn at(&self, position: f64) -> usize {
        let [begun, ended] = self.0.each_ref().map(|edges| edges.partition_point(|edge| *edge < position));
        begun.saturating_sub(ended)
    }
}
