//! Finds the headings among a PDF's lines, and their levels, by their type and their labels.

use std::collections::HashSet;

use super::layout::TextLine;
use crate::{
    documents::headings::{self, CAPITALS_DEPTH, DEPTHS},
    regex,
};

/// Type this much larger than the body's makes a heading.
const HEADING_SCALE: f64 = 1.15;
/// More lines than this in large type are no title.
const TITLE_LINES: usize = 3;
/// In half points. No heading is told apart by a size above this.
const LARGEST: usize = 200;

/// Its level, and its title if it has one.
pub type Heading = (usize, Option<String>);

/// A document's lines, each with its page. None stands for a paragraph break, a table or a note.
pub struct Titles<'a> {
    pages: Vec<u32>,
    lines: Vec<Option<&'a TextLine>>,
    texts: Vec<&'a str>,
    body_size: f64,
    body_is_bold: bool,
}

impl<'a> Titles<'a> {
    pub fn new(lines: impl Iterator<Item = (u32, Option<&'a TextLine>)>) -> Self {
        let (pages, lines): (Vec<_>, Vec<_>) = lines.unzip();
        let mut body: Vec<_> =
            lines.iter().flatten().flat_map(|line| std::iter::repeat_n(*line, line.text.len() / 16)).collect();
        body.sort_by(|a, b| a.size.total_cmp(&b.size));
        Self {
            pages,
            texts: lines.iter().map(|line| line.map_or("", |line| &line.text)).collect(),
            lines,
            body_size: body.get(body.len() / 2).map_or(f64::INFINITY, |line| line.size),
            body_is_bold: 2 * body.iter().filter(|line| line.bold).count() > body.len(),
        }
    }

    /// One entry for each line.
    pub fn headings(&self) -> Vec<Option<Heading>> {
        let mut titles: Vec<_> = (0..self.texts.len()).map(|index| self.clause_title(index)).collect();
        for index in headings::guess(&self.texts, |index| self.large(index).is_some() || self.is_bold_title(index)) {
            titles[index] = titles[index].or(Some(self.texts[index]).filter(|_| !self.is_body(index)));
        }
        let filled: Vec<_> = (0..titles.len()).filter(|index| self.lines[*index].is_some()).collect();
        let lines: Vec<_> = filled.iter().map(|index| (self.texts[*index], titles[*index].is_some())).collect();
        filled
            .iter()
            .zip(headings::contents(&lines))
            .filter(|(_, is_listed)| *is_listed)
            .for_each(|(index, _)| titles[*index] = None);

        let sizes_inside: HashSet<_> =
            (0..titles.len()).filter(|index| self.pages[*index] > 1).filter_map(|index| self.large(index)).collect();
        let mut found = vec![None; titles.len()];
        let mut index = 0;
        while index < titles.len() {
            let rest = titles[index].map_or(0, |_| self.rest_of_title(index));
            found[index] = match titles[index] {
                Some(title) => {
                    let lines = [&[title], &self.texts[index + 1..=index + rest]].concat().join(" ");
                    let is_prose = rest >= TITLE_LINES || (lines.len() > 40 && lines.ends_with('.'));
                    (!is_prose).then(|| (self.level(index, &sizes_inside), Some(lines)))
                }
                None if self.opens_paragraph(index) => {
                    headings::clause_depth(self.texts[index]).map(|depth| (LARGEST * DEPTHS + depth, None))
                }
                None => None,
            };
            index += 1 + rest;
        }
        found
    }

    fn text(&self, index: usize) -> &str {
        self.texts.get(index).copied().unwrap_or("")
    }

    /// The line's size in half points, if it is larger than the body's.
    fn large(&self, index: usize) -> Option<usize> {
        let size = (*self.lines.get(index)?)?.size;
        (size >= HEADING_SCALE * self.body_size).then_some(((2.0 * size).round() as usize).clamp(1, LARGEST - 1))
    }

    fn is_bold(&self, index: usize) -> bool {
        !self.body_is_bold && self.lines[index].is_some_and(|line| line.bold)
    }

    fn opens_paragraph(&self, index: usize) -> bool {
        let before = self.text(index.wrapping_sub(1));
        self.lines[index].is_some()
            && (ends_sentence(before) || before.len() < 50 || !before.ends_with(char::is_lowercase))
    }

    fn clause_title(&self, index: usize) -> Option<&'a str> {
        let text = self.texts[index];
        (text.starts_with(|c: char| c.is_ascii_digit() || "SC§".contains(c)) && self.opens_paragraph(index))
            .then(|| headings::run_in(text))?
    }

    fn is_bold_title(&self, index: usize) -> bool {
        let text = self.texts[index];
        self.is_bold(index)
            && text.len() < 80
            && !text.contains('\t')
            && !text.ends_with(['.', ',', ';'])
            && !text.starts_with(char::is_lowercase)
            && ends_sentence(self.text(index.wrapping_sub(1)))
            && !self.text(index + 1).starts_with(char::is_lowercase)
    }

    /// It reads like a heading, but is an item of a list, or a line of a paragraph in capitals.
    fn is_body(&self, index: usize) -> bool {
        let is_item = |text: &str| regex!(r"^\d+\.\s.*\p{Ll}").is_match(text);
        let is_shouted = |text: &str| text.len() > 50 && !text.contains(char::is_lowercase);
        let (text, neighbours) = (self.texts[index], [self.text(index.wrapping_sub(1)), self.text(index + 1)]);
        let in_list = is_item(text) && neighbours.into_iter().any(is_item) && !self.is_bold(index);
        let in_capitals = headings::depth(text).is_none() && neighbours.into_iter().any(is_shouted);
        self.large(index).is_none() && (in_list || in_capitals)
    }

    /// How many lines go on with this title: those of a wrapped one, or the words under a bare "Article 2".
    fn rest_of_title(&self, index: usize) -> usize {
        let is_unlabelled = |next: usize| {
            self.lines.get(next).is_some_and(Option::is_some) && headings::depth(self.texts[next]).is_none()
        };
        if let Some(size) = self.large(index) {
            return (index + 1..).take_while(|next| is_unlabelled(*next) && self.large(*next) == Some(size)).count();
        }
        let is_bare = regex!(r"^\p{L}+ (?:\d+|[IVXLC]+|[A-Z])\.?$").is_match(self.texts[index]);
        usize::from(
            is_bare
                && is_unlabelled(index + 1)
                && (self.is_bold(index + 1) || !self.texts[index + 1].contains(char::is_lowercase)),
        )
    }

    /// Larger type is further out, and within one size the labels decide.
    fn level(&self, index: usize, sizes_inside: &HashSet<usize>) -> usize {
        let (text, large) = (self.texts[index], self.large(index));
        let next = [index + 1, index + 2].map(|next| self.text(next)).into_iter().find(|text| !text.is_empty());
        let depth = match headings::depth(text) {
            // An exhibit is part of no article, whatever its type.
            Some(0) if large.is_none() => return 0,
            Some(depth) => depth,
            // The document's own title would only lengthen every trail.
            None if self.pages[index] == 1
                && self.pages.last() > Some(&1)
                && large.is_some_and(|size| !sizes_inside.contains(&size)) =>
            {
                return usize::MAX;
            }
            None if large.is_some() || !text.contains(char::is_lowercase) => CAPITALS_DEPTH,
            None => next.and_then(headings::clause_depth).map_or(DEPTHS - 1, |depth| depth - 1),
        };
        (LARGEST - large.unwrap_or(0)) * DEPTHS + depth
    }
}

pub fn ends_sentence(text: &str) -> bool {
    text.is_empty()
        || text
            .trim_end_matches(['"', '\'', '”', '’', ')', '」'])
            .ends_with(['.', '!', '?', ':', ';', '。', '！', '？'])
}
