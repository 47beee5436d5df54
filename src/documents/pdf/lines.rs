//! Gathers glyphs into phrases and lines by where they stand, in whatever order they were drawn.

use super::{
    bidi,
    drawing::{Drawing, Rules},
    geometry::{Extent, Extents, Frame},
    glyphs::{Glyph, Glyphs},
    phrase::{PHRASE_GAP, Phrase, PhraseWriter, WORD_GAP},
};

/// A glyph this far off the baseline of the one drawn before it is still in its line, as a superscript is.
const SCRIPT_DROP: f64 = 0.6;
/// Text that is drawn apart is in one line if its baselines are this close.
const LINE_DROP: f64 = 0.35;
/// A glyph that is drawn again this close is one glyph, made bold or given a shadow.
const OVERPRINT_SHIFT: f64 = 0.15;
/// How many glyphs back the first print is looked for.
const OVERPRINT_REACH: usize = 8;
/// One space is stretched no further than this to justify a line.
const WIDEST_SPACE: f64 = 3.0;
/// How many lines above and below are searched for cells that align, and how closely they must, in points.
const ALIGNMENT_REACH: usize = 4;
const ALIGNMENT_SLACK: f64 = 0.15;

/// All of a page's text that runs in one direction.
pub struct Layer {
    /// From the top. A line runs across the whole page, through any columns.
    pub lines: Vec<Line>,
    pub frame: Frame,
    pub rules: Rules,
    /// A rule runs through some text, and so far past it that it may not be a strike-out.
    pub has_crossed_text: bool,
}

pub struct Line {
    pub baseline: f64,
    /// From the left, and never empty.
    pub phrases: Vec<Phrase>,
}

/// Glyphs that were drawn one after another and stand together.
struct Fragment<'a> {
    glyphs: &'a [Glyph],
    /// The first of the largest, which is no superscript.
    main: &'a Glyph,
}

pub fn layers(glyphs: &Glyphs, drawing: &Drawing) -> Vec<Layer> {
    let mut fragments: Vec<_> = glyphs.all.chunk_by(stand_together).map(Fragment::new).collect();
    fragments.sort_by(|a, b| a.main.frame.cmp(&b.main.frame).then(a.main.baseline.total_cmp(&b.main.baseline)));
    let right_to_left =
        glyphs.text.contains(bidi::is_right_to_left) && bidi::is_mostly_right_to_left(glyphs.text.chars());
    let layer = |mut rest: &[Fragment]| {
        let frame = rest[0].main.frame;
        let rules = Rules::new(&drawing.lines, frame);
        let mut writer = PhraseWriter { glyphs, rules: &rules, right_to_left, has_crossed_text: false };
        let mut lines = Vec::new();
        while let Some(first) = rest.first() {
            let count = 1 + rest[1..].iter().take_while(|other| share_line(first.main, other.main)).count();
            lines.extend(line(&rest[..count], &mut writer));
            rest = &rest[count..];
        }
        split_at_aligned_seams(&mut lines);
        Layer { lines, frame, has_crossed_text: writer.has_crossed_text, rules }
    };
    let mut layers: Vec<_> = fragments.chunk_by(|a, b| a.main.frame == b.main.frame).map(layer).collect();
    number_in_drawing_order(&mut layers);
    layers
}

impl<'a> Fragment<'a> {
    fn new(glyphs: &'a [Glyph]) -> Self {
        Self {
            glyphs,
            main: glyphs.iter().fold(&glyphs[0], |main, glyph| if glyph.size > main.size { glyph } else { main }),
        }
    }
}

fn stand_together(a: &Glyph, b: &Glyph) -> bool {
    // A dropped capital is no measure of the lines beside it.
    let size = a.size.max(b.size).min(2.0 * a.size.min(b.size));
    a.frame == b.frame && (a.baseline - b.baseline).abs() <= SCRIPT_DROP * size && a.gap_to(b).abs() < PHRASE_GAP
}

fn share_line(a: &Glyph, b: &Glyph) -> bool {
    b.baseline - a.baseline <= LINE_DROP * a.size.max(b.size).min(1.5 * a.size.min(b.size))
}

fn line(fragments: &[Fragment], writer: &mut PhraseWriter) -> Option<Line> {
    let baseline = fragments.iter().max_by_key(|fragment| fragment.glyphs.len())?.main.baseline;
    let mut glyphs = without_overprints(fragments.iter().flat_map(|fragment| fragment.glyphs).collect(), writer.glyphs);
    if glyphs.iter().all(|glyph| glyph.is_drawn_box) {
        return None;
    }
    // Words are kept whole, since text that overflows its cell must not be shuffled into the next.
    glyphs.sort_by_key(|glyph| glyph.text.start);
    let mut words: Vec<_> =
        glyphs.chunk_by(|a, b| a.extent.start <= b.extent.start && a.gap_to(b) < WORD_GAP).collect();
    words.sort_by(|a, b| a[0].extent.start.total_cmp(&b[0].extent.start));
    drop_hidden_copies(&mut words, writer.glyphs);
    let glyphs = words.concat();
    let whole = glyphs.iter().map(|glyph| glyph.extent).reduce(Extent::union)?;
    let rules = writer.rules;
    let mut reach = f64::MIN;
    let mut phrases = Vec::new();
    let mut start = 0;
    for (index, glyph) in glyphs.iter().enumerate() {
        reach = reach.max(glyph.extent.end);
        if glyphs.get(index + 1).is_none_or(|next| parts_phrases(glyph, reach, next, rules)) {
            phrases.push(writer.write(&glyphs[start..=index], whole));
            start = index + 1;
        }
    }
    Some(Line { baseline, phrases })
}

/// `reach` is how far the glyphs up to `last` go.
fn parts_phrases(last: &Glyph, reach: f64, next: &Glyph, rules: &Rules) -> bool {
    let gap = (next.extent.start - reach) / last.size.max(next.size);
    let widest = if next.spaces == 1 && !next.starts_run { WIDEST_SPACE } else { PHRASE_GAP };
    let is_ruled =
        || rules.upright.find(Extent::new(reach, next.extent.start), next.baseline - 0.3 * next.size).is_some();
    gap > widest || (gap > WORD_GAP && is_ruled())
}

fn without_overprints<'a>(mut glyphs: Vec<&'a Glyph>, page: &Glyphs) -> Vec<&'a Glyph> {
    glyphs.sort_by(|a, b| a.extent.start.total_cmp(&b.extent.start));
    let mut kept: Vec<&Glyph> = Vec::with_capacity(glyphs.len());
    for glyph in glyphs {
        let shift = (OVERPRINT_SHIFT * glyph.size).min(0.6 * glyph.extent.width());
        let near = kept.iter_mut().rev().take(OVERPRINT_REACH);
        let mut near = near.take_while(|other| glyph.extent.start - other.extent.start <= shift);
        let is_same = |other: &Glyph| other.hidden == glyph.hidden && page.text(other) == page.text(glyph);
        match near.find(|other| is_same(other) && other.drop_to(glyph).abs() < OVERPRINT_SHIFT) {
            Some(other) if glyph.text.start < other.text.start => *other = glyph,
            Some(_) => {}
            None => kept.push(glyph),
        }
    }
    kept
}

/// A word may be covered and drawn again, or have a white shadow. The words are in order from the left.
fn drop_hidden_copies(words: &mut Vec<&[&Glyph]>, page: &Glyphs) {
    words.dedup_by(|next, kept| {
        let (hidden, shown) = if kept[0].hidden { (*kept, *next) } else { (*next, *kept) };
        // The punctuation after it may have no shadow.
        let is_copy = (hidden[0].hidden && !shown[0].hidden && hidden.len() <= shown.len())
            && next[0].extent.start - kept[0].extent.start <= OVERPRINT_SHIFT * shown[0].size
            && hidden.iter().zip(shown).all(|(a, b)| page.text(a) == page.text(b));
        if is_copy {
            *kept = shown;
        }
        is_copy
    });
}

/// The cells of a tight table are no further apart than words, but their edges are in line with those of other rows.
fn split_at_aligned_seams(lines: &mut [Line]) {
    if lines.iter().flat_map(|line| &line.phrases).all(|phrase| phrase.seams.is_empty()) {
        return;
    }
    let pieces =
        |line: &Line| Extents(line.phrases.iter().flat_map(Phrase::split_at_seams).map(|piece| piece.extent).collect());
    let pieces: Vec<_> = lines.iter().map(pieces).collect();
    for (index, line) in lines.iter_mut().enumerate() {
        let near = &pieces[index.saturating_sub(ALIGNMENT_REACH)..pieces.len().min(index + 1 + ALIGNMENT_REACH)];
        let parts_cells = |gap: Extent| {
            let is_aligned = |other: &&Extents| {
                let next = other.overlapping(Extent::new(gap.middle(), gap.middle()));
                let is_at = |edge: f64, own: f64| (edge - own).abs() < ALIGNMENT_SLACK;
                let sides = other.0.get(next.start.wrapping_sub(1)).zip(other.0.get(next.start));
                sides.is_some_and(|(left, right)| {
                    next.is_empty() && (is_at(left.end, gap.start) || is_at(right.start, gap.end))
                })
            };
            // The line itself is one of them.
            let aligned = near.iter().filter(is_aligned).count();
            aligned >= 3 && aligned > near.iter().filter(|other| other.at(gap.middle()).is_some()).count()
        };
        line.phrases = line.phrases.iter().flat_map(|phrase| phrase.split_where(parts_cells)).collect();
    }
}

/// Numbers the page's phrases without gaps, and notes which of them are lines of one block of text.
fn number_in_drawing_order(layers: &mut [Layer]) {
    let mut phrases: Vec<_> =
        layers.iter_mut().flat_map(|layer| &mut layer.lines).flat_map(|line| &mut line.phrases).collect();
    phrases.sort_by_key(|phrase| phrase.order);
    for index in 0..phrases.len() {
        phrases[index].order = index;
        if index > 0 && phrases[index].is_just_below(phrases[index - 1]) {
            (phrases[index - 1].in_block, phrases[index].in_block) = (true, true);
        }
    }
}
