//! Where a document's numbered sections begin and end, and where a text refers to one.

use std::ops::{Range, RangeInclusive};

use crate::{domain::Document, regex};

/// A numbered clause, or an annex such as an exhibit.
#[derive(Debug)]
pub struct Section {
    /// Such as `2.5` or `exhibit b`.
    pub label: String,
    /// Such as "Early Termination". May be empty.
    pub title: String,
    /// The passages that it touches, with those of its subsections.
    pub passages: RangeInclusive<usize>,
    /// The byte of its first passage at which it starts, and that of its last at which it ends.
    edges: (usize, usize),
}

impl Section {
    /// Its bytes in one of its passages.
    pub fn within(&self, passage: usize) -> Range<usize> {
        let start = if passage == *self.passages.start() { self.edges.0 } else { 0 };
        start..if passage == *self.passages.end() { self.edges.1 } else { usize::MAX }
    }
}

/// In reading order. A label may come more than once, as when each schedule numbers its own clauses.
pub struct Sections(Vec<Section>);

impl Sections {
    pub fn of(document: &Document) -> Self {
        let (mut sections, mut open) = (Vec::<Section>::new(), Vec::<usize>::new());
        let mut is_mid_sentence = false;
        for (passage, whole) in document.passages.iter().enumerate() {
            for found in regex!(r"\S(?:.*\S)?").find_iter(&whole.text) {
                let (line, edges) = (found.as_str(), (found.start(), found.end()));
                if let Some((label, title)) = opening(line, is_mid_sentence) {
                    let is_list_item = open.last().is_some_and(|last| is_list_item(&label, &sections[*last].label));
                    if !is_list_item {
                        open.retain(|outer| is_within(&label, &sections[*outer].label));
                        open.push(sections.len());
                        sections.push(Section { label, title, passages: passage..=passage, edges });
                    }
                }
                for index in &open {
                    let section = &mut sections[*index];
                    (section.passages, section.edges.1) = (*section.passages.start()..=passage, found.end());
                }
                is_mid_sentence = regex!(r"(?:\s\p{Ll}+|,)$").is_match(line);
            }
        }
        Self(sections)
    }

    pub fn all(&self) -> &[Section] {
        &self.0
    }

    pub fn labelled<'a>(&'a self, label: &'a str) -> impl Iterator<Item = &'a Section> {
        self.0.iter().filter(move |section| section.label == label)
    }

    /// A passage's `text`, cut where each section begins. One that follows a colon is new wording, and stays with
    /// what introduces it.
    pub fn parts(&self, passage: usize, text: &str) -> Vec<Range<usize>> {
        let begun = |passage: usize| self.0.partition_point(|section| *section.passages.start() < passage);
        let starts = self.0[begun(passage)..begun(passage + 1)].iter().map(|section| section.edges.0);
        let cuts = starts.filter(|start| *start > 0 && !text[..*start].trim_end().ends_with(':'));
        let edges: Vec<_> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
        edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// The innermost section that a passage ends in.
    pub fn last_in(&self, passage: usize) -> Option<&Section> {
        let begun = self.0.partition_point(|section| *section.passages.start() <= passage);
        self.0[..begun].last().filter(|section| section.passages.contains(&passage))
    }
}

/// The label and title of the section that a line begins, if it does.
fn opening(line: &str, is_mid_sentence: bool) -> Option<(String, String)> {
    let found = regex!(
        r"(?x)^[\#*|\s]*
          (?: (?<kind>(?i:section|article|clause|exhibit|schedule|annex|appendix)\s|§)\s*
                (?<name>[0-9]+(?:\.[0-9]+)*|[IVXLC]+|[A-Z])\b[.:]?
            | (?<dotted>[0-9]{1,3}(?:\.[0-9]{1,3})+)\.?
            | (?<whole>[0-9]{1,3})[.)] )
          (?: [\s*|]*$ | [\s*|–—-]+ (?<rest>[\p{Lu}(“\x22].*) )"
    )
    .captures(line)?;
    let is_contents_line = regex!(r"(?:\.\s?\.\s*|\t)[0-9]+$").is_match(line);
    // A wrapped sentence may go on with a reference, or with an amount.
    if is_contents_line || (is_mid_sentence && (found.name("kind").is_some() || found.name("rest").is_none())) {
        return None;
    }
    let group = |name| found.name(name).map(|group| group.as_str());
    let number = group("name").or(group("dotted")).or(group("whole"))?;
    let title = group("rest").and_then(|rest| rest.split(['.', ':', '*']).next()).unwrap_or_default().trim();
    let is_title = title.split(' ').count() <= 6 && !regex!(r"\b\p{Ll}{4}").is_match(title);
    Some((label(group("kind").unwrap_or_default(), number), if is_title { title.into() } else { String::new() }))
}

fn is_within(label: &str, outer: &str) -> bool {
    label.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.')) || (is_annex(outer) && !is_annex(label))
}

/// Whether a whole number only counts the items of a list inside the section `within`, such as `2.5`.
fn is_list_item(label: &str, within: &str) -> bool {
    let article = within.split_once('.').and_then(|(article, _)| article.parse::<u32>().ok());
    article.zip(label.parse::<u32>().ok()).is_some_and(|(article, number)| number <= article)
}

fn is_annex(label: &str) -> bool {
    label.contains(' ')
}

/// Sections, articles and clauses are one series, and each kind of annex is another.
fn label(kind: &str, number: &str) -> String {
    let kind = kind.trim().to_lowercase();
    match kind.trim_end_matches('s') {
        kind @ ("exhibit" | "schedule" | "annex" | "appendix") => format!("{kind} {}", number.to_lowercase()),
        _ => from_roman(number).map_or_else(|| number.into(), |number| number.to_string()),
    }
}

fn from_roman(numeral: &str) -> Option<i32> {
    let value = |digit| "IVXLC".find(digit).map(|place| [1, 5, 10, 50, 100][place]);
    let digits: Vec<_> = numeral.chars().map(value).collect::<Option<_>>()?;
    let signed = |(place, digit): (usize, &i32)| if digits.get(place + 1) > Some(digit) { -digit } else { *digit };
    Some(digits.iter().enumerate().map(signed).sum())
}

/// A reference to a section.
pub struct Mention {
    pub at: Range<usize>,
    pub label: String,
}

/// Each section that `text` refers to, as in "Sections 4.2 and 4.3" or "Exhibit B".
pub fn mentions(text: &str) -> Vec<Mention> {
    let reference = regex!(
        r"(?x)(?<kind>(?-u:\b)(?i-u:(?:sub)?section|article|clause|exhibit|schedule|annex|appendix)s?\s|§§?)\s*
          (?<numbers>(?:[0-9]+(?:\.[0-9]+)*|[IVXLC]+|[A-Z])(?-u:\b)
            (?:(?:\([a-z0-9]+\))*(?:,\s*|,?\s+(?:and|or|to|through)\s+)[0-9]+(?:\.[0-9]+)+)*)"
    );
    let mut mentions = Vec::new();
    for found in reference.captures_iter(text) {
        let (start, numbers) = (found.get_match().start(), found.name("numbers").expect("it is not optional"));
        for number in regex!(r"(?:^|[\s,])([0-9]+(?:\.[0-9]+)*|[A-Z]+)").captures_iter(numbers.as_str()) {
            let at = start..numbers.start() + number.get_match().end();
            mentions.push(Mention { at, label: label(&found["kind"], &number[1]) });
        }
    }
    mentions
}
