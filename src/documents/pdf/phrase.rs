//! Writes out glyphs that stand together, with their spaces, strike-outs and superscripts.

use super::{
    bidi,
    drawing::Rules,
    geometry::Extent,
    glyphs::{Glyph, Glyphs},
};
use crate::{
    documents::notation::{Script, Style, StyledText},
    regex,
};

/// In units of the type's size: the gaps that part words, and phrases.
pub const WORD_GAP: f64 = 0.14;
pub const PHRASE_GAP: f64 = 0.8;
/// Glyphs that overlap by more than this are not of one word.
const OVERLAP: f64 = -0.3;
/// How far above the baseline a strike-out runs.
const STRIKE_HEIGHTS: (f64, f64) = (0.14, 0.55);
/// A strike-out ends within this distance of its line's text.
const STRIKE_OVERSHOOT: f64 = 3.0;
const SUPERSCRIPT_RISE: f64 = 0.2;
const FULL_SIZE_RISE: f64 = 0.25;
const SUBSCRIPT_DROP: f64 = 0.07;
/// The lines of a paragraph or a cell are no further apart than this.
pub const LEADING: f64 = 1.65;

/// Words with no wide gap or rule between them: a line of prose, or of a table's cell.
#[derive(Clone)]
pub struct Phrase {
    pub text: String,
    pub extent: Extent,
    pub baseline: f64,
    /// Of its smallest letters, superscripts apart.
    pub size: f64,
    pub bold: bool,
    pub right_to_left: bool,
    /// Its place in the order of drawing.
    pub order: usize,
    /// It was drawn next to the line above or below it.
    pub in_block: bool,
    /// Gaps where no space was drawn, which may part the cells of a tight table. Each has its offset in `text`.
    pub seams: Vec<(usize, Extent)>,
}

impl Phrase {
    pub fn is_just_below(&self, above: &Self) -> bool {
        let drop = (self.baseline - above.baseline) / self.size;
        (0.5..LEADING).contains(&drop) && self.extent.start < above.extent.end && above.extent.start < self.extent.end
    }

    pub fn is_figure(&self) -> bool {
        regex!(r"^\P{L}*\d\P{L}*(?:CR|DR)?$").is_match(&self.text)
    }

    pub fn split_at_seams(&self) -> Vec<Self> {
        self.split_where(|_| true)
    }

    /// Cuts it at the seams whose gaps are chosen.
    pub fn split_where(&self, is_chosen: impl Fn(Extent) -> bool) -> Vec<Self> {
        let chosen = self.seams.iter().copied().filter(|(_, gap)| is_chosen(*gap));
        let ends = chosen.chain([(self.text.len(), Extent::new(self.extent.end, 0.0))]);
        let mut start = (0, self.extent.start);
        let piece = |(offset, gap): (usize, Extent)| {
            let (from, left) = std::mem::replace(&mut start, (offset, gap.end));
            let from = offset - self.text[from..offset].trim_start().len();
            let place = |offset| self.seams.partition_point(|(at, _)| *at < offset);
            let seams = self.seams[place(from)..place(offset)].iter().map(|(at, gap)| (at - from, *gap)).collect();
            let (text, extent) = (self.text[from..offset].to_owned(), Extent::new(left, gap.start));
            Self { text, extent, seams, ..*self }
        };
        ends.map(piece).collect()
    }
}

pub struct PhraseWriter<'a> {
    pub glyphs: &'a Glyphs,
    pub rules: &'a Rules,
    /// Most of the page is.
    pub right_to_left: bool,
    pub has_crossed_text: bool,
}

impl<'a> PhraseWriter<'a> {
    /// Takes glyphs from the left, at least one, and the extent of their whole line.
    pub fn write(&mut self, glyphs: &[&Glyph], line: Extent) -> Phrase {
        let letters = || glyphs.iter().flat_map(|glyph| self.glyphs.text(glyph).chars());
        let is_mixed = letters().any(bidi::is_right_to_left);
        let right_to_left = is_mixed && (self.right_to_left || bidi::is_mostly_right_to_left(letters()));
        let styles = self.styles(glyphs, line);
        let (mut text, mut seams, mut pieces) = (String::new(), Vec::new(), Vec::with_capacity(2 * glyphs.len()));
        for (index, (glyph, style)) in glyphs.iter().zip(&styles).enumerate() {
            if let Some(last) = index.checked_sub(1).filter(|last| are_spaced(glyphs[*last], glyph)) {
                let shared = if styles[last] == *style { *style } else { Style::default() };
                if glyph.starts_run
                    && glyph.spaces == 0
                    && !glyphs[last].is_drawn_box
                    && !is_mixed
                    && shared == Style::default()
                {
                    text += &finish(pieces.drain(..));
                    seams.push((text.len(), glyphs[last].extent.gap_to(glyph.extent)));
                }
                pieces.push((shared, " "));
            }
            pieces.push((*style, self.glyphs.text(glyph)));
            if index > 0 && glyphs[index - 1].is_drawn_box && glyphs[index - 1].gap_to(glyph) < OVERLAP {
                fill_box(&mut pieces);
            }
        }
        if is_mixed {
            bidi::to_reading_order(&mut pieces, right_to_left);
        }
        text += &finish(pieces.into_iter());
        let is_plain_letter = |(glyph, style): &(&&Glyph, &Style)| {
            style.script == Script::Normal && self.glyphs.text(glyph).starts_with(char::is_alphabetic)
        };
        let (size, bold) = (glyphs.iter().zip(&styles).filter(is_plain_letter))
            .map(|(glyph, _)| (glyph.size, glyph.bold))
            .reduce(|a, b| (a.0.min(b.0), a.1 && b.1))
            .unwrap_or((glyphs[0].size, glyphs[0].bold));
        Phrase {
            text,
            extent: glyphs.iter().fold(glyphs[0].extent, |extent, glyph| extent.union(glyph.extent)),
            baseline: first_on_line(glyphs).baseline,
            size,
            bold,
            right_to_left,
            order: glyphs.iter().map(|glyph| glyph.text.start).min().unwrap_or(0),
            in_block: false,
            seams,
        }
    }

    fn styles(&mut self, glyphs: &[&Glyph], line: Extent) -> Vec<Style> {
        let mut base = first_on_line(glyphs);
        let mut styles: Vec<Style> = Vec::with_capacity(glyphs.len());
        for (index, glyph) in glyphs.iter().enumerate() {
            // A word that stands alone above the line, like an entry in a form, is no superscript.
            let may_shift =
                index == 0 || styles[index - 1].script != Script::Normal || !are_spaced(glyphs[index - 1], glyph);
            let script = if may_shift { script(base, glyph) } else { Script::Normal };
            if script == Script::Normal {
                base = glyph;
            }
            let struck = self.is_struck(glyph, line) || self.is_struck_with(base, glyph, line);
            styles.push(Style { script, struck, hidden: glyph.hidden });
        }
        styles
    }

    fn is_struck(&mut self, glyph: &Glyph, line: Extent) -> bool {
        let height = |share: f64| glyph.baseline - share * glyph.size;
        let band = Extent::new(height(STRIKE_HEIGHTS.1), height(STRIKE_HEIGHTS.0));
        let Some(rule) = self.rules.level.find(band, glyph.extent.middle()) else { return false };
        let overshoots = (line.start - rule.start).max(rule.end - line.end) > STRIKE_OVERSHOOT * glyph.size;
        self.has_crossed_text |= overshoots;
        !overshoots
    }

    /// A line through a word passes under its superscript.
    fn is_struck_with(&mut self, base: &Glyph, glyph: &Glyph, line: Extent) -> bool {
        base.baseline != glyph.baseline
            && self.is_struck(base, line)
            && self.is_struck(&Glyph { extent: glyph.extent, ..base.clone() }, line)
    }
}

/// Passes over a footnote's mark at the start.
fn first_on_line<'a>(glyphs: &[&'a Glyph]) -> &'a Glyph {
    let is_mark = |other: &&&Glyph| other.size > glyphs[0].size && script(other, glyphs[0]) == Script::Raised;
    glyphs.iter().take(4).find(is_mark).unwrap_or(&glyphs[0])
}

fn are_spaced(last: &Glyph, next: &Glyph) -> bool {
    let gap = last.gap_to(next);
    let is_stacked = last.drop_to(next).abs() > SUPERSCRIPT_RISE;
    gap > WORD_GAP || (gap < OVERLAP && !is_stacked) || next.spaces > 0 || last.is_drawn_box
}

fn script(base: &Glyph, glyph: &Glyph) -> Script {
    let (scale, drop) = (glyph.size / base.size, base.drop_to(glyph));
    match scale {
        _ if base.is_drawn_box || glyph.is_drawn_box => Script::Normal,
        0.4..0.9 if drop < -SUPERSCRIPT_RISE => Script::Raised,
        0.9..1.01 if drop < -FULL_SIZE_RISE => Script::Raised,
        0.4..0.9 if drop > SUBSCRIPT_DROP => Script::Lowered,
        _ => Script::Normal,
    }
}

/// The pieces end with a box, a space, and what is written in the box: a cross, or a letter of a word.
fn fill_box(pieces: &mut Vec<(Style, &str)>) {
    if let Some((style, text)) = pieces.pop() {
        pieces.truncate(pieces.len().saturating_sub(2));
        pieces.push((style, if "Xx×✓✔✗✘✕✖■●".contains(text) { "☒" } else { text }));
    }
}

fn finish<'a>(pieces: impl Iterator<Item = (Style, &'a str)>) -> String {
    let mut text = StyledText::default();
    pieces.for_each(|(style, piece)| text.push(style, piece));
    text.finish()
}
