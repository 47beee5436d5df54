//! The glyphs of a page, in the order that they are drawn.

use std::ops::Range;

use hayro_interpret::kurbo::Point;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{
    bidi::is_right_to_left,
    geometry::{Extent, Frame},
};
use crate::documents::{colour::Colour, limits};

/// In units of the type's size.
const NARROWEST_SPACE: f64 = 0.06;
/// Accents that TeX draws as glyphs of their own, and the marks that they stand for.
const ACCENTS: [(&str, char); 7] = [
    ("`", '\u{300}'),
    ("´", '\u{301}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("¨", '\u{308}'),
    ("ˇ", '\u{30c}'),
    ("¸", '\u{327}'),
];

#[derive(Clone, Copy, Default)]
pub enum Ink {
    Solid(Colour),
    Invisible,
    #[default]
    Other,
}

#[derive(Clone, Default)]
pub struct Glyph {
    pub frame: Frame,
    pub extent: Extent,
    pub baseline: f64,
    pub size: f64,
    pub bold: bool,
    pub ink: Ink,
    /// It cannot be seen on the page.
    pub hidden: bool,
    /// It is the first that its operator draws.
    pub starts_run: bool,
    /// How many spaces were drawn just before it.
    pub spaces: u8,
    /// It is a tick box made of lines.
    pub is_drawn_box: bool,
    /// Its part of the page's text. These rise in the order of drawing.
    pub text: Range<usize>,
}

impl Glyph {
    /// On the page.
    pub fn centre(&self) -> Point {
        self.frame.place(Point::new(self.extent.middle(), self.baseline - 0.3 * self.size))
    }

    /// In units of the type's size, like every distance in the layout.
    pub fn gap_to(&self, next: &Self) -> f64 {
        self.extent.gap_to(next.extent).width() / self.size.max(next.size)
    }

    pub fn drop_to(&self, next: &Self) -> f64 {
        (next.baseline - self.baseline) / self.size.max(next.size)
    }
}

#[derive(Default)]
pub struct Glyphs {
    pub text: String,
    /// Without the spaces.
    pub all: Vec<Glyph>,
    spaces: u8,
    /// The middle of the last of them.
    space_at: f64,
    starts_run: bool,
    /// Marks that were drawn ahead of their letter.
    marks: String,
}

impl Glyphs {
    pub fn text(&self, glyph: &Glyph) -> &str {
        &self.text[glyph.text.clone()]
    }

    /// One with no text is a further part of the one before.
    pub fn push(&mut self, mut glyph: Glyph, text: &str) {
        let is_placed = (glyph.extent.width() + glyph.baseline + glyph.size).is_finite() && glyph.size > 0.0;
        // Past the limit, enough has been kept for the file to be refused.
        if !is_placed || self.text.len() > 2 * limits::TEXT_BYTES {
            return;
        }
        self.starts_run |= glyph.starts_run;
        if !text.is_empty() && text.trim().is_empty() {
            self.space_at = glyph.extent.middle();
            return self.spaces = self.spaces.saturating_add(1);
        }
        let last = self.all.last_mut().filter(|last| last.frame == glyph.frame && last.drop_to(&glyph).abs() < 0.6);
        if text.chars().all(|c| !c.is_ascii() && is_combining_mark(c)) {
            let is_past = |last: &Glyph| glyph.extent.start > last.extent.end - 0.01;
            match last.filter(|last| !(is_past(last) && self.text.ends_with(is_right_to_left)) || text.is_empty()) {
                Some(last) => {
                    self.text.push_str(text);
                    (last.extent, last.text.end) = (last.extent.union(glyph.extent), self.text.len());
                }
                None => self.marks.push_str(text),
            }
            return;
        }
        // A space parts nothing if it was drawn inside a ligature, or if the next glyph covers it.
        let is_ligature =
            |last: &Glyph| self.text[last.text.clone()].chars().count() > 1 && last.gap_to(&glyph) < NARROWEST_SPACE;
        if self.spaces > 0 && last.as_deref().is_none_or(|last| is_ligature(last) || glyph.extent.start < self.space_at)
        {
            self.spaces = 0;
        }
        let under = last.filter(|last| last.gap_to(&glyph) < -0.2);
        let accent = under.and_then(|last| ACCENTS.iter().find(|(accent, _)| **accent == self.text[last.text.clone()]));
        if let Some((_, mark)) = accent
            && let Some(accent) = self.all.pop()
        {
            (self.spaces, self.starts_run) = (accent.spaces, accent.starts_run);
            self.text.truncate(accent.text.start);
            return self.push(glyph, &format!("{}{mark}", text.replace('ı', "i")));
        }
        let start = self.text.len();
        self.write(text);
        self.text.extend(self.marks.drain(..));
        glyph.text = start..self.text.len();
        (glyph.spaces, glyph.starts_run) = (std::mem::take(&mut self.spaces), std::mem::take(&mut self.starts_run));
        self.all.push(glyph);
    }

    /// Spells out ligatures and other presentation forms.
    fn write(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fdf}' => {
                    self.text.extend([c].into_iter().nfkc())
                }
                '\u{ad}' => self.text.push('-'),
                _ if c.is_whitespace() => self.text.push(' '),
                _ => self.text.push(c),
            }
        }
    }
}
