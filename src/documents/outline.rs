//! A sketch of the documents, for a planner that cannot read them.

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

/// One for each passage: its heading if that is new, and otherwise how it opens.
fn entries(document: &Document) -> Vec<OutlineItem> {
    let mut last_heading = "";
    let mut entries = Vec::new();
    for passage in &document.passages {
        let heading = passage.heading.as_str();
        let before = std::mem::replace(&mut last_heading, heading);
        let depth = (heading != before && !heading.is_empty()).then(|| heading.matches(" > ").count());
        let words = match depth {
            Some(_) => shorten(innermost(heading), HEADING_CHARS),
            None => format!("“{}”", shorten(&passage.text, OPENING_CHARS)),
        };
        entries.push(OutlineItem { line: format!("\n- {} {}: {words}", document.unit, passage.place.0), depth });
    }
    entries
}

/// The last two headings of a trail if they are short, or else the last.
fn innermost(heading: &str) -> &str {
    let starts = heading.rmatch_indices(" > ").map(|(at, mark)| at + mark.len()).chain([0]);
    let tails = starts.take(2).map(|start| &heading[start..]);
    tails.reduce(|last, two| if chars(two) <= HEADING_CHARS { two } else { last }).unwrap_or(heading)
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
