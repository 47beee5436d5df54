//! Takes a word processor's invisible marks out of a text, and remembers where they were.

use crate::domain::text::NO_BREAK_SPACES;

const SOFT_HYPHEN: char = '\u{ad}';

/// A text with no soft hyphens, and no-break spaces only between digits, where they may group a number.
pub struct Respaced {
    pub text: String,
    /// The offset just after each change, here and in the original.
    changes: Vec<(usize, usize)>,
}

impl Respaced {
    pub fn of(original: &str) -> Self {
        let (mut text, mut changes, mut copied) = (String::with_capacity(original.len()), Vec::new(), 0);
        let is_digit = |c: char| c.is_ascii_digit();
        for (at, mark) in original.match_indices(|c| c == SOFT_HYPHEN || NO_BREAK_SPACES.contains(&c)) {
            let end = at + mark.len();
            if !(original[..at].ends_with(is_digit) && original[end..].starts_with(is_digit)) {
                text.extend([&original[copied..at], if mark.starts_with(SOFT_HYPHEN) { "" } else { " " }]);
                changes.push((text.len(), end));
                copied = end;
            }
        }
        Self { text: text + &original[copied..], changes }
    }

    /// Where an offset in this text is in the original.
    pub fn original(&self, offset: usize) -> usize {
        let before = &self.changes[..self.changes.partition_point(|(here, _)| *here <= offset)];
        before.last().map_or(offset, |(here, there)| there + offset - here)
    }
}
