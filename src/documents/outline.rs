//! A sketch of the documents, for a planner that cannot read them.

use super::headings::run_in;
use crate::domain::{
    Document,
    text::{counted, shorten},
};

const HEADING_CHARS: usize = 90;
const OPENING_CHARS: usize = 70;
const ABRIDGED: &str = " (outline abridged)";
/// Every heading is shown only if there is also room to show this many evenly spread places.
const FEWEST_STRETCHES: usize = 6;

/// Each document's name and size, then its headings and, where it has none, the openings of passages, spread over its
/// whole length. Never over `max_chars`.
pub fn outline(documents: &[Document], max_chars: usize) -> String {
    let titles: Vec<_> = documents.iter().map(title).collect();
    let least: usize = titles.iter().map(|title| chars(title) + ABRIDGED.len() + 1).sum();
    let Some(mut spare) = max_chars.checked_sub(least) else { return titles_only(&titles, max_chars) };
    // Short documents go first, and leave what they do not need to the long ones.
    let mut order: Vec<_> = (0..documents.len()).collect();
    order.sort_by_key(|index| documents[*index].passages.len());
    let mut sections = titles;
    for (done, index) in order.into_iter().enumerate() {
        let (entries, abridged) = fit(&documents[index], spare / (documents.len() - done));
        spare -= chars(&entries);
        sections[index] += &format!("{}{entries}", if abridged { ABRIDGED } else { "" });
    }
    sections.join("\n")
}

fn title(document: &Document) -> String {
    let characters = document.passages.iter().map(|passage| chars(&passage.text)).sum();
    let length = counted(document.length as usize, &document.unit.to_string());
    let blank = match document.pages_without_text.len() {
        0 => String::new(),
        pages => format!(" ({pages} without text)"),
    };
    format!("{}: {length}{blank}, {}", document.name, counted(characters, "character"))
}

fn titles_only(titles: &[String], max_chars: usize) -> String {
    let note = |shown: usize| format!("(outline abridged: {shown} of {} documents named)", titles.len());
    let Some(mut spare) = max_chars.checked_sub(note(titles.len()).len()) else { return String::new() };
    let fits = |title: &&String| spare.checked_sub(chars(title) + 1).map(|left| spare = left).is_some();
    let mut lines: Vec<_> = titles.iter().take_while(fits).cloned().collect();
    lines.push(note(lines.len()));
    lines.join("\n")
}

/// As many entries as fit, and whether any were left out.
fn fit(document: &Document, room: usize) -> (String, bool) {
    let all = entries(document);
    let fits = |stretches, every_heading| chars(&choose(&all, stretches, every_heading)) <= room;
    let fewest = FEWEST_STRETCHES.min(all.len());
    let every_heading = fits(fewest, true);
    let (mut stretches, mut too_many) = (if every_heading { fewest } else { 0 }, all.len() + 1);
    while stretches + 1 < too_many {
        let middle = stretches.midpoint(too_many);
        *(if fits(middle, every_heading) { &mut stretches } else { &mut too_many }) = middle;
    }
    let text = choose(&all, stretches, every_heading);
    let abridged = text.matches('\n').count() < all.len();
    (text, abridged)
}

struct OutlineItem {
    line: String,
    /// How deep its heading is. None for an opening.
    depth: Option<usize>,
}

/// For each passage, the headings that are new in it, or if there are none, how it opens.
fn entries(document: &Document) -> Vec<OutlineItem> {
    let trails: Vec<Vec<_>> = document.passages.iter().map(|passage| passage.heading.split(" > ").collect()).collect();
    let mut entries = Vec::new();
    // The titles that were last listed from within a passage.
    let mut inner = Vec::new();
    for (index, (passage, trail)) in document.passages.iter().zip(&trails).enumerate() {
        let item = |words: String, depth| OutlineItem {
            line: format!("\n- {} {}: {words}", document.unit, passage.place.0),
            depth,
        };
        let count = entries.len();
        let [before, after] =
            [index.wrapping_sub(1), index + 1].map(|other| trails.get(other).map_or(&[][..], |trail| trail));
        let shared = trail.iter().zip(before).take_while(|(now, before)| now == before).count();
        let new =
            trail.iter().enumerate().skip(shared).filter(|(_, title)| !title.is_empty() && !inner.contains(*title));
        entries.extend(new.map(|(depth, title)| item(shorten(title, HEADING_CHARS), Some(depth))));
        // A short clause heads no passage of its own.
        let titles = passage.text.lines().filter_map(|line| run_in(line).or(after.contains(&line).then_some(line)));
        inner = titles.filter(|title| !title.is_empty() && !trail.contains(title)).collect();
        let depth = |title| after.iter().position(|other| other == title).unwrap_or(trail.len());
        entries.extend(inner.iter().map(|title| item(shorten(title, HEADING_CHARS), Some(depth(title)))));
        if entries.len() == count {
            entries.push(item(format!("“{}”", shorten(&passage.text, OPENING_CHARS)), None));
        }
    }
    entries
}

/// Cuts the entries into equal stretches, and takes from each its outermost heading or, failing one, its opening.
fn choose(entries: &[OutlineItem], stretches: usize, every_heading: bool) -> String {
    let mut text = String::new();
    for index in 0..stretches {
        let stretch = &entries[index * entries.len() / stretches..(index + 1) * entries.len() / stretches];
        let headings = stretch.iter().filter(|entry| entry.depth.is_some());
        match headings.clone().min_by_key(|entry| entry.depth) {
            Some(_) if every_heading => text.extend(headings.map(|entry| entry.line.as_str())),
            outermost => text += &outermost.unwrap_or(&stretch[0]).line,
        }
    }
    text
}

fn chars(text: &str) -> usize {
    text.chars().count()
}
