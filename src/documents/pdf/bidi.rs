//! From the order in which Hebrew and Arabic stand on a page to the order in which they are read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};

const BRACKETS: [(&str, &str); 4] = [("(", ")"), ("[", "]"), ("{", "}"), ("«", "»")];

pub fn is_right_to_left(c: char) -> bool {
    c >= '\u{590}' && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

pub fn is_mostly_right_to_left(text: impl Iterator<Item = char>) -> bool {
    text.filter(|c| c.is_alphabetic()).map(|c| if is_right_to_left(c) { 1 } else { -1 }).sum::<i64>() > 0
}

/// Reorders glyphs that are given from the left, each with its text.
pub fn to_reading_order<T: Copy>(glyphs: &mut Vec<(T, &str)>, right_to_left: bool) {
    let base = if right_to_left { Level::rtl() } else { Level::ltr() };
    let letters: Vec<_> = glyphs.iter().map(|(_, text)| text.chars().next().unwrap_or(' ')).collect();
    let as_shown = |order: &[usize]| {
        let text: String = order.iter().map(|index| letters[*index]).collect();
        let levels = ParagraphBidiInfo::new(&text, Some(base)).reordered_levels_per_char(0..text.len());
        ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|place| order[place]).collect::<Vec<_>>()
    };
    // The algorithm has no inverse, but is nearly its own. Where it is not, a second round often is.
    let shown: Vec<_> = (0..glyphs.len()).collect();
    let first = as_shown(&shown);
    let second = || Some(as_shown(&as_shown(&first))).filter(|order| as_shown(order) == shown);
    let order = if as_shown(&first) == shown { first.clone() } else { second().unwrap_or(first.clone()) };
    *glyphs = order.into_iter().map(|index| glyphs[index]).collect();
    face_brackets(glyphs);
}

/// Producers differ in whether they name a mirrored bracket by its shape or its meaning, so go by the words beside it.
fn face_brackets<T>(glyphs: &mut [(T, &str)]) {
    for index in 0..glyphs.len() {
        let own = glyphs[index].1;
        let Some((open, close)) = BRACKETS.iter().find(|(open, close)| own == *open || own == *close) else { continue };
        let is_word = |index: usize| glyphs.get(index).is_some_and(|(_, text)| !" .,;:".contains(text));
        match (is_word(index.wrapping_sub(1)), is_word(index + 1)) {
            (false, true) => glyphs[index].1 = open,
            (true, false) => glyphs[index].1 = close,
            _ => {}
        }
    }
}
