//! Running headers and footers, which are no part of the text or the table beside them.

use std::collections::{HashMap, HashSet};

use super::lines::Line;
use crate::{documents::headings, regex};

/// A header or a footer has no more lines than this.
const MOST_LINES: usize = 3;
/// It is on this many pages, or on both of two.
const FEWEST_PAGES: usize = 3;
/// In units of the type's size: it is further than this from the text, and further than a table's rows from each other.
const TEXT_DISTANCE: f64 = 1.5;
const ROW_DISTANCE: f64 = 3.2;

/// A line's height on the page, its words, and how far the page number in them is from the page's place in the file.
type Key = (i64, String, Option<i64>);

/// Takes the headers and footers out of each page's lines, and gives them as notes.
pub fn take(pages: Vec<Option<&mut Vec<Line>>>) -> Vec<Vec<String>> {
    let mut counts = HashMap::<Key, usize>::new();
    for (page, lines) in pages.iter().enumerate() {
        let Some(lines) = lines else { continue };
        let outer = lines.iter().take(MOST_LINES).chain(lines.iter().rev().take(MOST_LINES));
        for key in outer.flat_map(|line| keys(line, page)).collect::<HashSet<_>>() {
            *counts.entry(key).or_default() += 1;
        }
    }
    let fewest = pages.len().clamp(2, FEWEST_PAGES);
    let notes = |(page, lines): (usize, Option<&mut Vec<Line>>)| {
        let Some(lines) = lines else { return Vec::new() };
        let repeats =
            |line: &Line| keys(line, page).iter().any(|key| counts.get(key).is_some_and(|count| *count >= fewest));
        let footer = running(&lines.iter().rev().take(MOST_LINES + 1).collect::<Vec<_>>(), repeats);
        let end = lines.len() - footer;
        let footer = lines.split_off(end);
        let header = running(&lines.iter().take(MOST_LINES + 1).collect::<Vec<_>>(), repeats);
        let header = lines.drain(..header).map(|line| format!("[Header: {}]", words(&line)));
        header.chain(footer.iter().map(|line| format!("[Footer: {}]", words(line)))).collect()
    };
    pages.into_iter().enumerate().map(notes).collect()
}

/// How many of these lines, from the page's edge inwards, are running ones.
fn running(lines: &[&Line], repeats: impl Fn(&Line) -> bool) -> usize {
    let is_set_off = |count: &usize| {
        let (last, next) = (lines[count - 1], lines[*count]);
        let distance = (last.baseline - next.baseline).abs() / last.phrases[0].size;
        let is_table = last.phrases.len() > 1 && next.phrases.len() > 1;
        distance > if is_table { ROW_DISTANCE } else { TEXT_DISTANCE }
    };
    // A table's header row comes again on each page too, and so may every line of a form.
    let repeated = lines.iter().take_while(|line| repeats(line)).count();
    (1..=repeated.min(lines.len().saturating_sub(1))).rev().find(is_set_off).unwrap_or(0)
}

fn words(line: &Line) -> String {
    line.phrases.iter().map(|phrase| phrase.text.as_str()).collect::<Vec<_>>().join("\t")
}

fn keys(line: &Line, page: usize) -> Vec<Key> {
    let (height, text) = ((line.baseline / 3.0).round() as i64, words(line));
    // "Article 2" may well stand at the top of the page after "Article 1".
    let is_heading = text.contains(char::is_alphabetic) && line.phrases.len() == 1 && headings::depth(&text).is_some();
    let numbers: Vec<_> = regex!(r"\b[0-9]{1,4}\b").find_iter(&text).filter(|_| !is_heading).collect();
    let outer = numbers.iter().take(2).chain(numbers.iter().rev().take(2));
    let numbered = outer.map(|number| {
        let offset = number.as_str().parse::<i64>().ok().map(|number| number - page as i64);
        (height, [&text[..number.start()], &text[number.end()..]].concat(), offset)
    });
    numbered.chain([(height, text.clone(), None)]).collect()
}
