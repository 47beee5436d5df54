//! Cuts text into passages at its most natural boundaries.

use super::limits::{HEADING_CHARS, PASSAGE_CHARS};
use crate::{
    domain::{
        Document, Passage, Unit,
        text::{normalised, shorten},
    },
    regex,
};

/// In characters. A passage ends this early only at a heading,
const AT_HEADING: usize = 400;
/// this early for any good boundary,
const USUAL: usize = 600;
/// and this early to keep a row or a word whole. No cut but a heading leaves less than this over.
const SHORTEST: usize = 300;

/// A document's text as a reader gathers it. Offsets are in bytes, and rise.
#[derive(Default)]
pub struct UnsplitText {
    text: String,
    /// Where each unit starts.
    places: Vec<(usize, u32)>,
    /// Where a line, row or paragraph starts that is best kept whole.
    joints: Vec<usize>,
    headings: Vec<(usize, String)>,
}

impl UnsplitText {
    /// Adds a line, row or paragraph.
    pub fn push(&mut self, place: u32, text: &str) {
        self.joints.push(self.text.len());
        self.extend(place, text);
    }

    /// Adds a line that continues the one before.
    pub fn extend(&mut self, place: u32, text: &str) {
        if self.places.last().is_none_or(|(_, last)| *last != place) {
            self.places.push((self.text.len(), place));
        }
        self.text.push_str(&normalised(text));
        self.text.push('\n');
    }

    /// Puts what is added from now on under this heading.
    pub fn head(&mut self, heading: &str) {
        self.headings.push((self.text.len(), shorten(&normalised(heading), HEADING_CHARS)));
    }

    /// [`Self::head`] for a table's header row, which may be as long as a passage.
    pub fn head_table(&mut self, header: &str) {
        self.headings.push((self.text.len(), shorten(&normalised(header), PASSAGE_CHARS)));
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// The document, as yet without a name.
    pub fn finish(self, unit: Unit, length: u32) -> Document {
        let page_starts =
            self.places.iter().filter(|_| matches!(unit, Unit::Page | Unit::Slide)).map(|(start, _)| *start);
        let mut passages = Vec::new();
        let mut start = 0;
        for limit in page_starts.chain([self.text.len()]) {
            while start < limit {
                let end = self.cut(start, limit);
                passages.extend(self.passage(start, end));
                start = end;
            }
        }
        Document { unit, length, passages, ..Document::default() }
    }

    /// None for nothing but white space.
    fn passage(&self, start: usize, end: usize) -> Option<Passage> {
        let text = &self.text[start..end];
        let first = start + text.find(|c: char| !c.is_whitespace())?;
        let last = start + text.trim_end().len() - 1;
        Some(Passage {
            place: (*in_force(&self.places, first)?, *in_force(&self.places, last)?),
            heading: in_force(&self.headings, first).cloned().unwrap_or_default(),
            text: text.to_owned(),
        })
    }

    /// Where the passage that begins at `start` ends.
    fn cut(&self, start: usize, limit: usize) -> usize {
        let rest = &self.text[start..limit];
        let reach = &rest[..length_of(rest, PASSAGE_CHARS + SHORTEST)];
        let after = |chars: usize| start + length_of(reach, chars);
        let next_heading = self.headings.get(self.headings.partition_point(|(at, _)| *at < after(AT_HEADING)));
        if let Some((at, _)) = next_heading.filter(|(at, _)| *at <= after(PASSAGE_CHARS)) {
            return *at;
        }
        let chars = reach.chars().count();
        if chars <= PASSAGE_CHARS {
            return limit;
        }
        let (shortest, usual, longest) = (after(SHORTEST), after(USUAL), after(chars - SHORTEST));
        let last = |pattern: &regex::Regex, from: usize| {
            pattern.find_iter(&self.text[from..longest]).last().map(|found| from + found.end())
        };
        let joint = self.joints[..self.joints.partition_point(|at| *at <= longest)].last().copied();
        last(regex!(r"\n[ \t]*\n+"), usual)
            .or_else(|| last(regex!(r#"[.!?。！？]["'”’)」]*\n"#), usual).filter(|at| self.may_end_line(*at)))
            .or(joint.filter(|at| *at >= shortest))
            .or_else(|| last(regex!(r#"[.!?]["'”’)]*\s+|[。！？।]」?"#), usual))
            .or_else(|| last(regex!(r"[^-]\n|;\s+"), usual))
            .or_else(|| last(regex!(r"[^-]\s+|[，、；]"), shortest))
            .or_else(|| last(regex!(r"[,;]"), shortest))
            .unwrap_or(longest)
    }

    /// False inside a row that runs over several lines.
    fn may_end_line(&self, offset: usize) -> bool {
        self.joints.is_empty() || self.joints.binary_search(&offset).is_ok()
    }
}

/// In bytes, of the first `chars` characters, or of all if there are fewer.
fn length_of(text: &str, chars: usize) -> usize {
    let mut rest = text.chars();
    if chars > 0 {
        rest.nth(chars - 1);
    }
    text.len() - rest.as_str().len()
}

/// The last mark at or before an offset.
fn in_force<T>(marks: &[(usize, T)], offset: usize) -> Option<&T> {
    marks[..marks.partition_point(|(at, _)| *at <= offset)].last().map(|(_, mark)| mark)
}
