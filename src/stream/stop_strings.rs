//! Finds where a growing text reaches one of a request's stop strings.

#[derive(Default)]
pub struct StopStrings(Vec<String>);

impl StopStrings {
    pub fn new(strings: impl IntoIterator<Item = String>) -> Self {
        Self(strings.into_iter().filter(|string| !string.is_empty()).collect())
    }

    /// Where the first one to be completed begins, so that how the text was split into tokens does not matter.
    /// None lies wholly in the first `searched` bytes.
    pub fn find(&self, text: &str, searched: usize) -> Option<usize> {
        let found = self.0.iter().filter_map(|stop| {
            let from = text.floor_char_boundary(searched.saturating_sub(stop.len()));
            let start = from + text[from..].find(stop)?;
            Some((start + stop.len(), start))
        });
        found.min().map(|(_, start)| start)
    }

    /// `text` without any ending that more text could make into one.
    pub fn settled<'a>(&self, text: &'a str) -> &'a str {
        let longest = self.0.iter().map(String::len).max().unwrap_or(0);
        let mut starts = (text.len().saturating_sub(longest)..text.len()).filter(|at| text.is_char_boundary(*at));
        &text[..starts.find(|&at| self.0.iter().any(|stop| stop.starts_with(&text[at..]))).unwrap_or(text.len())]
    }
}
