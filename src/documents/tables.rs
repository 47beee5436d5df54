//! Tables with no markup: how a CSV parts its cells and rows, and which row is a header.

/// Enough rows to tell a table's shape.
pub const SAMPLE_ROWS: usize = 50;

/// The mark that parts the most rows. A comma loses a tie, since it may be a decimal one.
pub fn separator(text: &str) -> u8 {
    let rows_parted = |mark: &u8| {
        let filled = rows(text, *mark).filter(|row| row.filled > 0).take(SAMPLE_ROWS);
        filled.filter(|row| row.cells > 1).count()
    };
    [b',', b'|', b';', b'\t'].into_iter().max_by_key(rows_parted).unwrap_or(b',')
}

pub struct Row {
    /// The index of the line where it starts.
    pub line: usize,
    cells: usize,
    /// How many of its cells are not blank.
    pub filled: usize,
}

/// Blank lines are no rows.
pub fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut record = csv::ByteRecord::new();
    std::iter::from_fn(move || {
        let position = reader.position().clone();
        reader.read_byte_record(&mut record).ok()?.then(|| {
            let blank_lines = text.as_bytes()[position.byte() as usize..].iter().take_while(|byte| **byte == b'\n');
            Row {
                line: position.line() as usize - 1 + blank_lines.count(),
                cells: record.len(),
                filled: record.iter().filter(|cell| !cell.trim_ascii().is_empty()).count(),
            }
        })
    })
}

/// The first row that is about as full as most, which passes over titles above it. Takes how many cells each row fills.
pub fn header(filled: &[usize]) -> Option<usize> {
    let mut sorted = filled.to_vec();
    sorted.sort_unstable();
    let usual = *sorted.get(sorted.len() / 2)?;
    filled.iter().position(|cells| 3 * cells >= 2 * usual && *cells >= usual.min(2))
}
