//! Headings: their nesting, and how to know one in text that does not mark them.

use std::collections::HashMap;

use super::limits::HEADING_CHARS;
use crate::{domain::text::shorten, regex};

/// A line that comes more often than this is a running header.
const MOST_REPEATS: usize = 3;

/// The headings in force, outermost first, each with its level.
#[derive(Default)]
pub struct Trail(Vec<(usize, String)>);

impl Trail {
    pub fn enter(&mut self, level: usize, title: &str) {
        self.0.retain(|(outer, _)| *outer < level);
        self.0.push((level, shorten(title, HEADING_CHARS / 2)));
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
