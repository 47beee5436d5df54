//! How plain text shows what a page shows by its form: struck-out words, raised and lowered ones, and table rows.

use crate::regex;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Script {
    #[default]
    Normal,
    Raised,
    Lowered,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub struck: bool,
    pub script: Script,
}

/// A line or paragraph, gathered in pieces.
#[derive(Default)]
pub struct StyledText(Vec<(Style, String)>);

impl StyledText {
    pub fn push(&mut self, style: Style, text: &str) {
        match self.0.last_mut() {
            Some((last, run)) if *last == style => run.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push((style, text.to_owned())),
        }
    }

    /// Such as `~~30~~ 90 days` or `2 × 10^-6`.
    pub fn finish(self) -> String {
        let mut text = String::new();
        for runs in self.0.chunk_by(|(a, _), (b, _)| a.struck == b.struck) {
            let part = with_scripts(runs, &text);
            let words = part.trim();
            if runs[0].0.struck && !words.is_empty() {
                let (before, after) = part.split_once(words).unwrap_or_default();
                let touches = before.is_empty() && text.ends_with(char::is_alphanumeric);
                text += &format!("{}~~{words}~~{after}", if touches { " " } else { before });
            } else {
                let touches = text.ends_with("~~") && part.starts_with(|c: char| c.is_alphanumeric() || c == '$');
                text.extend([if touches { " " } else { "" }, &part]);
            }
        }
        text
    }
}

fn with_scripts(runs: &[(Style, String)], before: &str) -> String {
    let mut text = String::new();
    for (index, (style, run)) in runs.iter().enumerate() {
        let words = run.trim();
        let follows_figure = if text.is_empty() { before } else { &text }.ends_with(char::is_numeric);
        let is_ordinal = || follows_figure && regex!("^(?i:st|nd|rd|th|er|re|e|ème|[oaºª])$").is_match(words);
        if style.script == Script::Normal || !words.contains(char::is_alphanumeric) || is_ordinal() {
            text.push_str(run);
            continue;
        }
        let (before, after) = run.split_once(words).unwrap_or_default();
        let next = runs.get(index + 1).map_or("", |(_, next)| next);
        let touches = after.is_empty() && next.starts_with(char::is_alphanumeric);
        text.extend([before, &script(style.script, words, touches), after]);
    }
    text
}

/// `^2`, `^(n+1)`, `₂` or `_i`. One that `touches` the next word is bracketed, to show where it ends.
pub fn script(script: Script, text: &str, touches: bool) -> String {
    let lowered = |digit: char| char::from_u32(u32::from('₀') + digit.to_digit(10)?);
    let mark = match (script, text.chars().map(lowered).collect()) {
        (Script::Normal, _) => return text.to_owned(),
        _ if text.is_empty() => return String::new(),
        (Script::Lowered, Some(digits)) => return digits,
        (Script::Lowered, None) => '_',
        (Script::Raised, _) => '^',
    };
    let is_one_term = regex!(r"^(?:[-−–+]?\d+|\p{L}+)$").is_match(text);
    if is_one_term && !touches { format!("{mark}{text}") } else { format!("{mark}({text})") }
}

/// Such as `| Desk |  | 90 |`.
pub fn row(cells: &[impl AsRef<str>]) -> String {
    cells.iter().fold("|".to_owned(), |row, cell| row + " " + &cell.as_ref().replace('|', r"\|") + " |")
}
