//! Keeps streamed Markdown from making its viewer fetch an address.
//!
//! A document can tell a model to write an image whose address holds the client's text, and a chat app would load it.
//! So images, and HTML that can load anything, are escaped. Code and all other text stay as they were written.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::regex;

#[derive(Default)]
pub struct EmbedEscaper {
    text: String,
    /// How much of `text` is escaped and given back.
    sent: usize,
}

impl EmbedEscaper {
    /// Gives what can be sent now. What may be an embed waits for its line to end, since it may yet prove to be code.
    pub fn push(&mut self, piece: &str) -> String {
        self.text += piece;
        let last_line = self.text.rfind('\n').map_or(0, |end| end + 1).max(self.sent);
        let unsettled = regex!(r"!(?:\[|$)|<(?:[a-zA-Z]|$)").find_at(&self.text, last_line);
        self.release(unsettled.map_or(0, |found| self.text.len() - found.start()))
    }

    /// Gives the rest, once `piece` ends the text.
    pub fn finish(&mut self, piece: &str) -> String {
        self.push(piece) + &self.release(0)
    }

    /// Escapes and gives all but the last `held` bytes.
    fn release(&mut self, held: usize) -> String {
        let mut searched = self.sent;
        while let Some(found) = self.text[searched..self.text.len() - held].find(['!', '<']) {
            let at = searched + found;
            searched = at + 1;
            if begins_embed(&self.text[at..]) && !is_code(&self.text, at) {
                let escaped = if self.text[at..].starts_with('!') { "!\\" } else { "&lt;" };
                self.text.replace_range(at..searched, escaped);
            }
        }
        let start = std::mem::replace(&mut self.sent, self.text.len() - held);
        self.text[start..self.sent].into()
    }
}

/// An image, a script, a style sheet, or a tag that may have attributes.
fn begins_embed(text: &str) -> bool {
    regex!(r"^(?i-u:!\[|<script|<style)|^<[a-zA-Z][\w-]*[\s/]+(?:[^\s/>]|$)").is_match(text)
}

/// A span that holds `|` does not count, since a table that forms around it would cut it in two.
fn is_code(text: &str, at: usize) -> bool {
    let mut around = Parser::new_ext(text, Options::empty()).into_offset_iter().filter(|(_, span)| span.contains(&at));
    around.any(|(event, _)| match event {
        Event::Code(code) => !code.contains('|'),
        event => matches!(event, Event::Start(Tag::CodeBlock(_))),
    })
}

#[cfg(test)]
mod tests {
    use super::EmbedEscaper;

    #[test]
    fn only_embeds_outside_code_are_escaped_however_the_stream_is_split() {
        let kept = "Yes! 1 < 2<br/> <b>é</b> <https://a.example> [a](https://a.example) `vec![1]`\n\n```\n<img src=a>";
        let mut random = fastrand::Rng::with_seed(7);
        for (written, sent) in [
            (kept, kept),
            ("See ![a](https://a.example/?q=1).", r"See !\[a](https://a.example/?q=1)."),
            ("![a]\n\n[a]: https://a.example", "!\\[a]\n\n[a]: https://a.example"),
            ("<div>\n<IMG\nsrc=a> <img/src=a> <style>", "<div>\n&lt;IMG\nsrc=a> &lt;img/src=a> &lt;style>"),
            ("<a b=\"`\"> ` ![a](b) `", "&lt;a b=\"`\"> ` !\\[a](b) `"),
            ("`a | ![a](b)`\n-|-", "`a | !\\[a](b)`\n-|-"),
        ] {
            for _ in 0..50 {
                let mut escaper = EmbedEscaper::default();
                let pieces = written.split_inclusive(|_| random.bool());
                let streamed: String = pieces.map(|piece| escaper.push(piece)).collect();
                assert_eq!(streamed + &escaper.finish(""), sent);
            }
        }
    }
}
