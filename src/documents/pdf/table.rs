//! A table: its cells, its header, and how it goes on from an earlier one.

use std::ops::Range;

use hayro_interpret::kurbo::Point;

use super::{
    band::{MOST_COLUMNS, Row},
    columns,
    drawing::Rules,
    geometry::{Extent, Extents},
    phrase::Phrase,
    rows::{Line, cells, group},
};
use crate::{
    documents::{limits::PASSAGE_CHARS, notation},
    domain::text::shorten,
    regex,
};

/// In units of the type's size. Two rows with no rules are a table only if their gaps are this wide.
const CLEAR_GAP: f64 = 1.5;
/// A turned header ends no further than this from the first row.
const HEADER_DISTANCE: f64 = 6.0;

#[derive(Clone, Default)]
pub struct Table {
    /// The baseline of its first line.
    top: f64,
    columns: Extents,
    /// Each has a cell for every column, from the left.
    rows: Vec<Vec<String>>,
    /// What names the columns. Empty if no row does.
    header: Vec<String>,
    right_to_left: bool,
    /// A figure may be in the wrong cell.
    pub is_doubtful: bool,
    /// Nothing sets the header apart from the other rows.
    pub has_guessed_header: bool,
    /// Nothing shows that the cells of a row belong together.
    pub may_be_lists: bool,
}

impl Table {
    /// None if the rows only happen to have gaps.
    pub fn new(rows: &[Row], rules: &Rules) -> Option<Self> {
        let gaps = rows.iter().flat_map(|row| row.gaps().map(move |gap| (row, gap)));
        let is_grid = gaps.clone().any(|(row, gap)| row.is_ruled(gap, rules));
        let is_clear = gaps.clone().any(|(row, gap)| gap.width() > CLEAR_GAP * row.size());
        let (columns, phrases) = columns::find(rows, rules);
        let full_lines = phrases.iter().filter(|line| line.len() > 1).count();
        if !(2..=MOST_COLUMNS).contains(&columns.0.len()) || full_lines < if is_grid || is_clear { 2 } else { 3 } {
            return None;
        }
        let right_to_left = 2 * phrases.iter().flatten().filter(|phrase| phrase.right_to_left).count()
            > phrases.iter().flatten().filter(|phrase| !phrase.is_figure()).count();
        let mut table = Self { top: rows[0].baseline, columns, right_to_left, ..Self::default() };
        let lines: Vec<_> = rows
            .iter()
            .zip(phrases)
            .map(|(row, phrases)| table.line(*row, phrases, is_grid.then_some(rules)))
            .collect();
        let rules_above: Vec<_> = (0..lines.len()).map(|index| table.rules_above(&lines, index, rules)).collect();
        let ruled: Vec<_> = rules_above.iter().map(|ruled| ruled.contains(&true)).collect();
        let groups = group(&lines, &ruled);
        table.rows = groups.iter().map(|group| cells(&lines[group.clone()])).collect();
        if is_grid {
            table.repeat_merged_cells(&groups.iter().map(|group| &rules_above[group.start][..]).collect::<Vec<_>>());
        }
        table.find_header(&groups.iter().map(|group| &lines[group.start].starts[..]).collect::<Vec<_>>());
        let ruled_rows = groups.iter().filter(|group| ruled[group.start]).count();
        let is_ruled_off = ruled_rows > 0 && 2 * ruled_rows < groups.len();
        let is_set_off =
            is_ruled_off || (is_bold(&lines[0]) && !is_bold(&lines[lines.len() / 2])) || table.heads_figures();
        table.has_guessed_header = !table.header.is_empty() && !is_set_off;
        table.may_be_lists = groups.len() >= 3 && !is_grid && ruled_rows == 0 && are_lists(&lines);
        Some(table)
    }

    pub fn of_one_row(row: Row) -> Self {
        Self {
            columns: Extents(row.phrases.iter().map(|phrase| phrase.extent).collect()),
            rows: vec![row.phrases.iter().map(|phrase| phrase.text.clone()).collect()],
            ..Self::default()
        }
    }

    fn line(&mut self, row: Row, phrases: Vec<Phrase>, grid: Option<&Rules>) -> Line {
        let count = self.columns.0.len();
        let (mut cells, mut starts) = (vec![None::<Phrase>; count], (0..count).collect::<Vec<_>>());
        for phrase in phrases {
            let spanned = self.columns.overlapping(phrase.extent);
            let first = spanned.start.min(count - 1);
            self.is_doubtful |= spanned.len() != 1 && is_amount(&phrase.text);
            starts[spanned].fill(first);
            match &mut cells[first] {
                Some(cell) => {
                    self.is_doubtful |= is_amount(&cell.text) || is_amount(&phrase.text);
                    let [a, b] =
                        if self.right_to_left { [&phrase.text, &cell.text] } else { [&cell.text, &phrase.text] };
                    (cell.text, cell.order) = (format!("{a} {b}"), cell.order.max(phrase.order));
                }
                empty => *empty = Some(phrase),
            }
        }
        // In a grid, a cell goes on as far as the next rule.
        for column in (1..count).filter(|_| grid.is_some()) {
            let gutter = self.columns.0[column - 1].gap_to(self.columns.0[column]);
            let start = starts[column - 1];
            if grid.is_some_and(|rules| !row.is_ruled(gutter, rules))
                && cells[column].is_none()
                && cells[start].is_some()
            {
                starts[column] = start;
            }
        }
        Line { baseline: row.baseline, size: row.size(), cells, starts }
    }

    /// For each column, whether a rule parts this line from the one above. An underline does not.
    fn rules_above(&self, lines: &[Line], index: usize, rules: &Rules) -> Vec<bool> {
        let Some(above) = index.checked_sub(1).map(|above| &lines[above]) else { return Vec::new() };
        let band = Extent::new(above.baseline + 0.18 * above.size, lines[index].baseline);
        let is_ruled = |(column, extent): (usize, &Extent)| {
            let clear_of_text = if lines[index].cells[column].is_some() { 0.6 * lines[index].size } else { 0.0 };
            rules.level.find(Extent::new(band.start, band.end - clear_of_text), extent.middle()).is_some()
        };
        self.columns.0.iter().enumerate().map(is_ruled).collect()
    }

    /// Where the rule between two rows skips a column, one cell stands in both.
    fn repeat_merged_cells(&mut self, rules_above: &[&[bool]]) {
        let indices: Vec<_> = (0..self.rows.len()).collect();
        for column in 0..self.columns.0.len() {
            for merged in indices.chunk_by(|_, row| rules_above[*row].contains(&true) && !rules_above[*row][column]) {
                let texts = merged.iter().map(|row| self.rows[*row][column].as_str()).filter(|text| !text.is_empty());
                let texts: Vec<_> = texts.collect();
                if merged.len() > 1 && (texts.len() == 1 || !texts.iter().any(|text| is_amount(text))) {
                    let text = texts.join(" ");
                    merged.iter().for_each(|row| self.rows[*row][column] = shorten(&text, PASSAGE_CHARS));
                    self.rows[merged[0]][column] = text;
                }
            }
        }
    }

    /// The first row that is about full, under any cells above it that span its columns.
    fn find_header(&mut self, starts: &[&[usize]]) {
        let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count();
        let is_full = |row: &Vec<String>| 3 * filled(row) >= 2 * (row.len() - usize::from(row[0].is_empty()));
        let words = self.rows.iter().take(4).take_while(|row| !row.iter().any(|cell| is_amount(cell))).count();
        let spans = |index: usize| starts[index].windows(2).any(|pair| pair[0] == pair[1]);
        let is_last = |index: &usize| is_full(&self.rows[*index]) && !(spans(*index) && index + 1 < words);
        let Some(last) = (0..words).find(is_last).or((0..words).rfind(|index| filled(&self.rows[*index]) > 1)) else {
            return;
        };
        self.header = self.rows[last].clone();
        if let Some(above) = last.checked_sub(1).filter(|above| spans(*above) && filled(&self.rows[*above]) > 1) {
            for (label, start) in self.header.iter_mut().zip(starts[above]) {
                let over = &self.rows[above][*start];
                if label != over {
                    *label = format!("{over} {label}").trim().to_owned();
                }
            }
        }
    }

    /// Whether some column has words alone in its header, and figures in most of its cells.
    fn heads_figures(&self) -> bool {
        let has_digit = |cell: &String| cell.contains(char::is_numeric);
        self.header.iter().enumerate().filter(|(_, label)| !has_digit(label)).any(|(column, _)| {
            let cells = self.rows.iter().map(|row| &row[column]).filter(|cell| !cell.is_empty());
            2 * cells.clone().filter(|cell| has_digit(cell)).count() > cells.count()
        })
    }

    /// Whether its first row is near a point where type of this size ends.
    pub fn is_just_under(&self, point: Point, size: f64) -> bool {
        let across = Extent::new(point.x - 2.0 * size, point.x + 2.0 * size);
        (self.top - point.y).abs() < HEADER_DISTANCE * size && !self.columns.overlapping(across).is_empty()
    }

    /// This table in the columns and under the header of an earlier one, if it reads as more of that.
    pub fn continuing(&self, earlier: &Self, over_page: bool) -> Option<Self> {
        let has_amount = |row: &Vec<String>| row.iter().any(|cell| is_amount(cell));
        let has_digit = |row: &[String]| row.iter().any(|cell| cell.contains(char::is_numeric));
        let opens_with_data = self.header.is_empty()
            || (over_page && has_digit(&self.header) && !has_digit(&earlier.header))
            || (over_page && !earlier.rows.iter().any(has_amount));
        let place = |column: &Extent| Some(earlier.columns.overlapping(*column)).filter(|places| places.len() == 1);
        let places: Vec<_> = self.columns.0.iter().map(|column| Some(place(column)?.start)).collect::<Option<_>>()?;
        let spread = |row: &Vec<String>| {
            let mut cells = vec![String::new(); earlier.columns.0.len()];
            places.iter().zip(row).for_each(|(place, text)| cells[*place] = text.clone());
            cells
        };
        (opens_with_data && places.is_sorted_by(|a, b| a < b)).then(|| Self {
            columns: earlier.columns.clone(),
            rows: self.rows.iter().map(spread).collect(),
            header: earlier.header.clone(),
            right_to_left: earlier.right_to_left,
            has_guessed_header: earlier.has_guessed_header,
            ..*self
        })
    }

    pub fn header(&self) -> Option<String> {
        (!self.header.is_empty()).then(|| self.written(&self.header))
    }

    pub fn rows(&self) -> impl Iterator<Item = String> {
        self.rows.iter().map(|row| self.written(row))
    }

    fn written(&self, row: &[String]) -> String {
        if self.right_to_left { notation::row(&row.iter().rev().collect::<Vec<_>>()) } else { notation::row(row) }
    }
}

fn is_bold(line: &Line) -> bool {
    line.cells.iter().flatten().all(|cell| cell.bold)
}

/// Whether the lines hold no amount, and all on the left of some gutter was drawn before all on its right.
fn are_lists(lines: &[Line]) -> bool {
    let cells = |columns: Range<usize>| lines.iter().flat_map(move |line| line.cells[columns.clone()].iter().flatten());
    let orders = |columns| cells(columns).map(|cell| cell.order);
    let count = lines[0].cells.len();
    (1..count).any(|gutter| orders(0..gutter).max() < orders(gutter..count).min())
        && !cells(0..count).any(|cell| is_amount(&cell.text))
}

/// Whether a line of text ends in two amounts, as a row of a table that is too tight to be found does.
pub fn ends_like_row(text: &str) -> bool {
    let is_cell = |word: &&str| word.contains(|c: char| c.is_ascii_digit()) && !word.ends_with(',') && is_amount(word);
    text.rsplit([' ', '\t']).take(2).take_while(is_cell).count() == 2
}

/// A figure that would not head a column, as a year, a date or a small number might.
fn is_amount(text: &str) -> bool {
    let may_head = regex!(r"^(?:\d{1,2}|(?:19|20)\d\d(?:[-–/]\d+)*|\d+[-–/.]\d+[-–/.]\d+|\p{Sc}['’]?000)$");
    regex!(r"^\P{L}*\d\P{L}*$").is_match(text) && !may_head.is_match(text)
}
