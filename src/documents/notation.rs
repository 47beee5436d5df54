//! How plain text shows what a page shows by its form: struck-out and hidden words, raised and lowered ones, and table rows.

use crate::regex;

/// Opens hidden words.
pub const HIDDEN: &str = "[Hidden: ";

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
    /// It is in the file, but a reader does not see it.
    pub hidden: bool,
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

    /// Such as `~~30~~ 90 days`, `2 × 10^-6` or `$90 [Hidden: $75]`.
    pub fn finish(mut self) -> String {
        if let [(style, text)] = &mut self.0[..]
            && *style == Style::default()
        {
            return std::mem::take(text);
        }
        let mut text = String::new();
        for runs in self.0.chunk_by(|(a, _), (b, _)| a.hidden == b.hidden) {
            let part = with_strikes(runs);
            if runs[0].0.hidden && part.contains(char::is_alphanumeric) {
                let (before, words, after) = padding(&part);
                text.extend([before, HIDDEN, words, "]", after]);
            } else {
                text += &part;
            }
        }
        text
    }
}

/// The white space before some words, the words, and the white space after them.
fn padding(text: &str) -> (&str, &str, &str) {
    let (before, rest) = text.split_at(text.len() - text.trim_start().len());
    let (words, after) = rest.split_at(rest.trim_end().len());
    (before, words, after)
}

fn with_strikes(runs: &[(Style, String)]) -> String {
    let mut text = String::new();
    for runs in runs.chunk_by(|(a, _), (b, _)| a.struck == b.struck) {
        let part = with_scripts(runs, &text);
        let (before, words, after) = padding(&part);
        if runs[0].0.struck && !words.is_empty() {
            let touches = before.is_empty() && text.ends_with(char::is_alphanumeric);
            text.extend([if touches { " " } else { before }, "~~", words, "~~", after]);
        } else {
            let touches = text.ends_with("~~") && part.starts_with(|c: char| c.is_alphanumeric() || c == '$');
            text.extend([if touches { " " } else { "" }, &part]);
        }
    }
    text
}

fn with_scripts(runs: &[(Style, String)], before: &str) -> String {
    let mut text = String::new();
    for (index, (style, run)) in runs.iter().enumerate() {
        let (lead, words, after) = padding(run);
        let follows_figure = if text.is_empty() { before } else { &text }.ends_with(char::is_numeric);
        let is_ordinal = || follows_figure && regex!("^(?i:st|nd|rd|th|er|re|e|ème|[oaºª])$").is_match(words);
        if style.script == Script::Normal || !words.contains(char::is_alphanumeric) || is_ordinal() {
            text.push_str(run);
            continue;
        }
        let next = runs.get(index + 1).map_or("", |(_, next)| next);
        let touches = after.is_empty() && next.starts_with(char::is_alphanumeric);
        text.extend([lead, &script(style.script, words, touches), after]);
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
