//! Turns glyphs into words, lines and paragraphs, in the order that they are drawn.

use std::ops::Range;

use hayro_interpret::kurbo::{Point, Vec2};
use unicode_normalization::UnicodeNormalization;

use crate::{documents::limits, regex};

/// In units of the type's size: the gaps that part words and columns, and the drops that make a line and a superscript.
const WORD_GAP: f64 = 0.14;
const COLUMN_GAP: f64 = 1.5;
const LINE_DROP: f64 = 0.6;
const SUPERSCRIPT_RISE: f64 = 0.2;
/// Lines this much further apart than is usual on the page are in different paragraphs.
const PARAGRAPH_SCALE: f64 = 1.3;
/// Accents that TeX draws as glyphs of their own, and the marks that they stand for.
const ACCENTS: [(char, char); 7] = [
    ('`', '\u{300}'),
    ('´', '\u{301}'),
    ('ˆ', '\u{302}'),
    ('˜', '\u{303}'),
    ('¨', '\u{308}'),
    ('ˇ', '\u{30c}'),
    ('¸', '\u{327}'),
];

#[derive(Clone, Copy)]
pub struct Placed {
    pub origin: Point,
    /// Of writing, with length 1.
    pub direction: Vec2,
    pub width: f64,
    pub size: f64,
}

/// An empty one parts paragraphs.
#[derive(Default)]
pub struct Line {
    pub text: String,
    /// Of its smallest letters.
    pub size: f64,
}

#[derive(Default)]
pub struct Layout {
    text: String,
    /// Each with its part of `text`.
    glyphs: Vec<(Placed, Range<usize>)>,
}

impl Placed {
    /// How far the next glyph is off this one's baseline.
    fn drop_to(&self, next: &Self) -> f64 {
        (next.origin - self.origin).cross(self.direction).abs()
    }

    fn is_in_line_with(&self, next: &Self) -> bool {
        self.drop_to(next) <= LINE_DROP * self.size.max(next.size) && self.direction.dot(next.direction) > 0.9
    }
}

impl Layout {
    pub fn push(&mut self, glyph: Placed, text: &str) {
        // Past the limit, enough has been kept for the file to be refused.
        if self.text.len() <= 2 * limits::TEXT_BYTES {
            self.text.push_str(text);
            self.glyphs.push((glyph, self.text.len() - text.len()..self.text.len()));
        }
    }

    pub fn finish(mut self) -> Vec<Line> {
        let mut found = Vec::new();
        for glyphs in self.glyphs.chunk_by_mut(|(a, _), (b, _)| a.is_in_line_with(b)) {
            let first = glyphs[0].0;
            // Producers differ in which end of such a line they draw first.
            if glyphs.iter().any(|(_, text)| self.text[text.clone()].starts_with(is_right_to_left)) {
                let along = |glyph: &Placed| glyph.origin.to_vec2().dot(first.direction);
                glyphs.sort_by(|(a, _), (b, _)| along(a).total_cmp(&along(b)));
            }
            let line = Line::new(glyphs.iter().map(|(glyph, text)| (*glyph, &self.text[text.clone()])));
            found.extend((!line.text.is_empty()).then_some((first, line)));
        }
        let drops: Vec<_> = found.windows(2).map(|pair| pair[0].0.drop_to(&pair[1].0)).collect();
        let mut sorted = drops.clone();
        sorted.sort_by(f64::total_cmp);
        let mut lines = Vec::new();
        for (index, (_, line)) in found.into_iter().enumerate() {
            lines.push(line);
            if drops.get(index).is_some_and(|drop| *drop > PARAGRAPH_SCALE * sorted[sorted.len() / 3]) {
                lines.push(Line::default());
            }
        }
        lines
    }
}

impl Line {
    fn new<'a>(glyphs: impl Iterator<Item = (Placed, &'a str)>) -> Self {
        let mut line = Self::default();
        let (mut last, mut smallest) = (None, None);
        for (glyph, text) in glyphs {
            line.add(last.replace(glyph).unwrap_or(glyph), glyph, text);
            if text.starts_with(char::is_alphabetic) {
                smallest = Some(glyph.size.min(smallest.unwrap_or(glyph.size)));
            }
        }
        Self { text: reading_order(line.text.trim()), size: (smallest.unwrap_or(0.0) * 10.0).round() / 10.0 }
    }

    fn add(&mut self, last: Placed, glyph: Placed, text: &str) {
        let size = glyph.size.max(last.size);
        let gap = ((glyph.origin - last.origin).dot(last.direction) - last.width) / size;
        let ending = self.text.chars().next_back();
        let between_digits = ending.is_some_and(char::is_numeric) && text.starts_with(char::is_numeric);
        if gap.abs() > COLUMN_GAP {
            self.text.truncate(self.text.trim_end().len());
            self.text.push('\t');
        } else if gap > WORD_GAP {
            self.space();
        } else if let Some((_, mark)) = ACCENTS.iter().find(|(accent, _)| gap < -0.2 && Some(*accent) == ending) {
            self.text.pop();
            return self.text.extend(text.replace('ı', "i").chars().chain([*mark]).nfc());
        } else if between_digits && last.drop_to(&glyph) > SUPERSCRIPT_RISE * size {
            // A footnote's mark or a power must not become a digit of the figure beside it.
            self.text.push(if glyph.size < last.size { '^' } else { ' ' });
        }
        self.write(text);
    }

    fn space(&mut self) {
        if self.text.ends_with(|c: char| !c.is_whitespace()) {
            self.text.push(' ');
        }
    }

    /// Writes a glyph's text, with ligatures and other presentation forms spelt out.
    fn write(&mut self, text: &str) {
        let start = self.text.len();
        for c in text.chars() {
            match c {
                '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fdf}' => {
                    self.text.extend([c].into_iter().nfkc())
                }
                '\u{ad}' => self.text.push('-'),
                _ if c.is_whitespace() => self.space(),
                _ => self.text.push(c),
            }
        }
        // The whole line is turned round later, and a ligature's letters are in reading order already.
        if self.text[start..].starts_with(is_right_to_left) {
            let letters = self.text.split_off(start);
            self.text.extend(letters.chars().rev());
        }
    }
}

fn is_right_to_left(c: char) -> bool {
    ('\u{590}'..='\u{7bf}').contains(&c) && !c.is_numeric()
}

/// Turns round the Hebrew and Arabic in a line that was written out from the left.
fn reading_order(line: &str) -> String {
    let backwards = line.chars().filter(|c| is_right_to_left(*c)).count();
    if backwards == 0 {
        return line.to_owned();
    }
    let reverse = |found: &regex::Captures| found[0].chars().rev().collect::<String>();
    if 2 * backwards > line.chars().filter(|c| c.is_alphabetic()).count() {
        let turned: String = line.chars().rev().collect();
        regex!(r"\p{Latin}[\p{Latin} ]*\p{Latin}|\d[\d.,:/-]*\d").replace_all(&turned, reverse).into()
    } else {
        regex!(r"[\u{590}-\u{7bf}--\d]+(?: [\u{590}-\u{7bf}--\d]+)*").replace_all(line, reverse).into()
    }
}
