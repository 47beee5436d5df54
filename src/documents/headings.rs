//! Headings: their nesting, and how to know one in text that does not mark them.

use std::collections::{HashMap, HashSet};

use super::limits::HEADING_CHARS;
use crate::{domain::text::shorten, regex};

/// A line that comes more often than this is a running header.
const MOST_REPEATS: usize = 3;
/// A table of contents has at least this many entries.
const FEWEST_ENTRIES: usize = 3;
/// Every [`depth`] is less than this.
pub const DEPTHS: usize = 10;
/// A heading in capitals with no label ranks with an article.
pub const CAPITALS_DEPTH: usize = 2;

/// The headings in force, outermost first, each with its level.
#[derive(Default)]
pub struct Trail(Vec<(usize, String)>);

impl Trail {
    pub fn enter(&mut self, level: usize, title: &str) {
        self.enter_clause(level, Some(title));
    }

    /// A clause with no title only ends the headings at its level and below.
    pub fn enter_clause(&mut self, level: usize, title: Option<&str>) {
        self.0.retain(|(outer, _)| *outer < level);
        self.0.extend(title.map(|title| (level, shorten(title, HEADING_CHARS / 2))));
    }

    /// Such as "Fees > Late payment", without as many outer headings as would make it too long.
    pub fn path(&self, innermost: Option<&str>) -> String {
        let titles: Vec<_> = self.0.iter().map(|(_, title)| title.as_str()).chain(innermost).collect();
        let mut paths = (0..titles.len()).map(|from| titles[from..].join(" > "));
        paths.find(|path| path.chars().count() <= HEADING_CHARS).unwrap_or(innermost.unwrap_or_default().to_owned())
    }
}

/// The indices of the lines that read as headings, or that are `prominent` and short.
pub fn guess(lines: &[&str], prominent: impl Fn(usize) -> bool) -> Vec<usize> {
    let line = |index: Option<usize>| index.and_then(|index| lines.get(index)).map_or("", |line| line.trim());
    let is_heading = |&index: &usize| {
        let (before, text, after) = (line(index.checked_sub(1)), line(Some(index)), line(Some(index + 1)));
        if text.len() > HEADING_CHARS || !regex!(r"\p{L}{2}").is_match(text) {
            return false;
        }
        let underlined = after.len() >= 3 && after.chars().all(|c| "=-~".contains(c));
        let mid_sentence =
            after.starts_with(char::is_lowercase) || (before.len() > 50 && before.ends_with(char::is_lowercase));
        prominent(index) || underlined || (!mid_sentence && is_title(text))
    };
    let mut found: Vec<_> = (0..lines.len()).filter(is_heading).collect();
    let mut repeats = HashMap::<_, usize>::new();
    for &index in &found {
        *repeats.entry(line(Some(index))).or_default() += 1;
    }
    found.retain(|&index| repeats[line(Some(index))] <= MOST_REPEATS);
    found
}

/// A few words in capitals, or after a clause number, that are no sentence, table row or line of contents.
pub fn is_title(line: &str) -> bool {
    let titled = regex!(
        r"(?x)^(?:
            (?i:article|section|clause|chapter|part|schedule|exhibit|annex|appendix|§)\s+(?:[0-9][0-9.]*|[IVXLC]+|[A-Z])
                (?:[.:]?\s+(?:[-–—]\s+)?\p{Lu}[^\t]*\p{L})?
          | (?:[0-9]{1,3}\.|[0-9]{1,3}(?:\.[0-9]{1,3})+\.?)\s+\p{Lu}[^\t.]*\p{L}
          | \p{Lu}[\p{Lu}\x20,&'’-]{4,}\p{Lu}
          | 第[0-9０-９一二三四五六七八九十百]+[条章節节][^。]*
        )$"
    );
    line.len() <= 100 && line.split_whitespace().count() <= 9 && titled.is_match(line)
}

/// The number and title with which a clause opens: "2.5 Termination" in "2.5 Termination. The Tenant may…".
pub fn run_in(line: &str) -> Option<&str> {
    let opening = regex!(
        r"(?x)^( (?: (?:Section|SECTION|Clause|§)\s*[0-9][0-9.]* | [0-9]{1,3}\.[0-9.]* ) \s+ (\p{Lu}[^.:\t]{2,70}) )
          [.:] (?:\s|$)"
    );
    let found = opening.captures(line)?;
    let words: Vec<_> = found.get(2)?.as_str().split_whitespace().collect();
    let is_minor = |word: &str| regex!("^(a|an|and|as|at|by|for|from|in|of|on|or|the|to|upon|with)$").is_match(word);
    let in_title_case = words.iter().all(|word| !word.starts_with(char::is_lowercase) || is_minor(word));
    let is_verb = |word: &&str| regex!("^(shall|must|may|will|is|are|has|have|means|agrees)$").is_match(word);
    let is_phrase = words.len() <= 4 && !words.iter().any(is_verb) && found.get(0)?.end() < line.len();
    (in_title_case || is_phrase).then_some(found.get(1)?.as_str())
}

/// How far in a line's own label puts it: an exhibit is outside an article, and `2` outside `2.5`.
pub fn depth(line: &str) -> Option<usize> {
    let label = regex!(
        r"(?x)^(?:
            (?i: (schedule|exhibit|annex|appendix) | (part|chapter) | (article) ) \s+ (?:[0-9]+|[IVXLC]+|[A-Z])\b
          | (?i:(?:section|clause|§)\s*)? [0-9]{1,3} ((?:\.[0-9]{1,3})*) \.? (?:\s|$) )"
    );
    let found = label.captures(line)?;
    let numbered = || 3 + found.get(4).map_or(0, |rest| rest.as_str().matches('.').count());
    Some((0..3).find(|kind| found.get(kind + 1).is_some()).unwrap_or_else(numbered).min(DEPTHS - 2))
}

/// The [`depth`] of a clause that opens like "2.6 The Tenant shall". With no title, it still ends clause 2.5.
pub fn clause_depth(line: &str) -> Option<usize> {
    depth(regex!(r"^[0-9]{1,3}(?:\.[0-9]{1,3})+\.?\s+\p{Lu}").find(line)?.as_str())
}

/// Which of these lines only list headings that stand elsewhere. Each is given with whether it reads as a heading.
pub fn contents(lines: &[(&str, bool)]) -> Vec<bool> {
    let key = |line: &str| line.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let keys: Vec<_> = lines.iter().map(|(line, is_heading)| is_heading.then(|| key(line))).collect();
    let last: HashMap<_, _> = keys.iter().enumerate().filter_map(|(index, key)| Some((key.as_ref()?, index))).collect();
    let mut listed = Vec::new();
    for run in keys.chunk_by(|a, b| a.is_some() == b.is_some()) {
        let start = listed.len();
        // The text itself may follow at once, and then begins with one of the entries.
        let mut seen = HashSet::new();
        let entries: Vec<_> = run.iter().flatten().take_while(|key| seen.insert(*key)).collect();
        let comes_again = |key: &&String| last[*key] >= start + entries.len();
        let title = entries.iter().position(|key| regex!("^(tableof)?contents$").is_match(key));
        let is_list = entries.iter().filter(|key| comes_again(key)).count() >= FEWEST_ENTRIES;
        let first = title.or(entries.iter().position(comes_again).filter(|_| is_list));
        let end = entries.iter().rposition(comes_again).filter(|_| is_list).or(title);
        listed.extend((0..run.len()).map(|index| first.is_some_and(|first| first <= index) && Some(index) <= end));
    }
    let has_leader = |line| regex!(r"(?:(?:[.·…_] ?){4,}|\t)\s*(?:[0-9]{1,4}|[ivx]+)$").is_match(line);
    lines.iter().zip(listed).map(|((line, is_heading), listed)| listed || (*is_heading && has_leader(line))).collect()
}
