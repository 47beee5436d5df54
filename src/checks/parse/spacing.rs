//! Takes a word processor's invisible marks and other scripts' digits out of a text, and remembers where they were.

use std::borrow::Cow;

use crate::{domain::text::NO_BREAK_SPACES, regex};

const SOFT_HYPHEN: char = '\u{ad}';

/// A text [`with_ascii_digits`], no soft hyphens, and no-break spaces only between digits, where they may group a number.
pub struct Respaced {
    pub text: String,
    /// The offset just after each change, here and in the original.
    changes: Vec<(usize, usize)>,
}

impl Respaced {
    pub fn of(original: &str) -> Self {
        let (mut text, mut changes, mut copied) = (String::with_capacity(original.len()), Vec::new(), 0);
        let is_digit = |c: char| c.is_ascii_digit();
        for (at, mark) in original.char_indices().filter(|(_, c)| !c.is_ascii()) {
            let end = at + mark.len_utf8();
            let (before, after) = (&original[..at], &original[end..]);
            let plain = match mark {
                _ if let Some(plain) = in_ascii(before, mark, after) => Some(plain),
                _ if before.ends_with(is_digit) && after.starts_with(is_digit) => continue,
                SOFT_HYPHEN => None,
                _ if NO_BREAK_SPACES.contains(&mark) => Some(' '),
                _ => continue,
            };
            text += &original[copied..at];
            text.extend(plain);
            changes.push((text.len(), end));
            copied = end;
        }
        Self { text: text + &original[copied..], changes }
    }

    /// Where an offset in this text is in the original.
    pub fn original(&self, offset: usize) -> usize {
        let before = &self.changes[..self.changes.partition_point(|(here, _)| *here <= offset)];
        before.last().map_or(offset, |(here, there)| there + offset - here)
    }
}

/// With full-width, Arabic-Indic and Devanagari numbers as `1,180.50`.
pub fn with_ascii_digits(text: &str) -> Cow<'_, str> {
    if !regex!(r"[\d--0-9]").is_match(text) {
        return text.into();
    }
    let plain = |(at, c): (usize, char)| in_ascii(&text[..at], c, &text[at + c.len_utf8()..]).unwrap_or(c);
    text.char_indices().map(plain).collect()
}

/// What a digit of another script stands for, or a mark between two such.
fn in_ascii(before: &str, c: char, after: &str) -> Option<char> {
    let digit = |c: char| {
        let value = |zero: char| char::from_digit(u32::from(c).checked_sub(zero.into())?, 10);
        ['０', '٠', '۰', '०'].into_iter().find_map(value)
    };
    let is_digit = |c: char| digit(c).is_some();
    let mark = match c {
        '，' | '٬' => ',',
        '．' | '٫' => '.',
        _ => return digit(c),
    };
    (before.ends_with(is_digit) && after.starts_with(is_digit)).then_some(mark)
}
