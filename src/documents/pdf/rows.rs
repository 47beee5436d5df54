//! Which lines of a table make one row.

use std::ops::Range;

use super::phrase::{LEADING, Phrase};

/// One line of a table, with what stands in each column.
pub struct Line {
    pub baseline: f64,
    pub size: f64,
    pub cells: Vec<Option<Phrase>>,
    /// For each column, the one where its cell begins.
    pub starts: Vec<usize>,
}

/// The text of each cell of a row.
pub fn cells(lines: &[Line]) -> Vec<String> {
    let cell = |column: usize| {
        let texts = lines.iter().filter_map(|line| Some(line.cells[column].as_ref()?.text.as_str()));
        texts.collect::<Vec<_>>().join(" ")
    };
    (0..lines[0].cells.len()).map(cell).collect()
}

/// The lines of each row. `ruled` tells which lines have a rule above them.
pub fn group(lines: &[Line], ruled: &[bool]) -> Vec<Range<usize>> {
    let rules_each_row = ruled.iter().filter(|is_ruled| **is_ruled).count() >= 2;
    let wraps = wraps(lines);
    let mut groups = Vec::new();
    let mut start = 0;
    for between_rules in ruled.chunk_by(|_, is_ruled| !is_ruled) {
        let all = start..start + between_rules.len();
        start = all.end;
        if rules_each_row && may_be_one_row(&lines[all.clone()]) {
            groups.push(all);
            continue;
        }
        for row in all.collect::<Vec<_>>().chunk_by(|_, line| wraps[*line]) {
            let range = row[0]..row[0] + row.len();
            if has_figures_stacked(&lines[range.clone()]) {
                groups.extend(range.map(|line| line..line + 1));
            } else {
                groups.push(range);
            }
        }
    }
    groups
}

fn has_figures_stacked(lines: &[Line]) -> bool {
    let has_figure = |line: &&Line, column: usize| line.cells[column].as_ref().is_some_and(Phrase::is_figure);
    (0..lines[0].cells.len()).any(|column| lines.iter().filter(|line| has_figure(line, column)).count() > 1)
}

fn may_be_one_row(lines: &[Line]) -> bool {
    let opens_row = |line: &&Line| {
        let cells = || line.cells.iter().flatten();
        line.cells[0].is_some() && cells().count() > 1 && !cells().any(|cell| cell.text.starts_with(char::is_lowercase))
    };
    !has_figures_stacked(lines) && lines.iter().filter(opens_row).count() < 2
}

/// Whether cells, each given by its line and column, go along each row in this direction, and then down to the next.
fn is_drawn_by_row(places: &[(usize, isize)], direction: isize) -> bool {
    let (mut lowest, mut returns, mut strays) = (0, 0, 0);
    for pair in places.windows(2) {
        let ((last, from), (line, to)) = (pair[0], pair[1]);
        lowest = lowest.max(last);
        let step = (to - from) * direction;
        returns += usize::from(step < 0);
        strays += usize::from((step < 0 && line <= lowest) || (step == 0 && line < last));
    }
    // A cell that is merged down over several rows makes a stray.
    returns > 4 * strays
}

/// For each line, whether it is in one row with the line above, because some cell's text is wrapped over both.
fn wraps(lines: &[Line]) -> Vec<bool> {
    let mut drawn: Vec<_> = (lines.iter().enumerate())
        .flat_map(|(index, line)| {
            line.cells.iter().enumerate().filter_map(move |(column, cell)| Some((cell.as_ref()?, index, column)))
        })
        .collect();
    drawn.sort_by_key(|(cell, ..)| cell.order);
    let places: Vec<_> = drawn.iter().map(|(_, line, column)| (*line, *column as isize)).collect();
    let by_row = [1, -1].into_iter().any(|direction| is_drawn_by_row(&places, direction));
    let is_alone = |index: usize| lines[index].cells.iter().flatten().count() == 1;
    let mut wraps = vec![false; lines.len()];
    // A wrapped cell's lines are drawn one after the other, before the rest of the row.
    for pair in drawn.windows(2).filter(|_| by_row) {
        let [(above, first, column), (below, last, same)] = [pair[0], pair[1]];
        if column == same && first < last && below.is_just_below(above) && !below.is_figure() {
            let row_goes_on = || {
                lines[first..last]
                    .iter()
                    .flat_map(|line| line.cells.iter().flatten())
                    .any(|cell| cell.order > below.order)
            };
            let ends_row = lines[last].cells.iter().flatten().all(|cell| cell.order <= below.order);
            if row_goes_on() || if column > 0 { ends_row } else { below.text.starts_with(char::is_lowercase) } {
                wraps[first + 1..=last].fill(true);
            }
        }
    }
    for index in 1..lines.len() {
        let (above, line) = (&lines[index - 1], &lines[index]);
        let pitch = (line.baseline - above.baseline) / line.size;
        let goes_on = |(column, cell): (usize, &Option<Phrase>)| {
            cell.as_ref()
                .is_some_and(|cell| !cell.is_figure() && (column > 0 || cell.text.starts_with(char::is_lowercase)))
                && above.cells[column].is_some()
        };
        let shares_no_column = line.cells.iter().zip(&above.cells).all(|(a, b)| a.is_none() || b.is_none());
        wraps[index] |= (pitch < LEADING && is_alone(index) && line.cells.iter().enumerate().any(goes_on))
            || (pitch < 0.8 && shares_no_column);
    }
    wraps
}
