//! Writes prose back as Markdown. Viewers differ in what they parse, so nothing is copied from the source: every
//! piece of markup is written here, and all text is escaped.

use std::borrow::Cow;

use pulldown_cmark::{Event, Tag};

use super::Prose;
use crate::regex;

/// Plain text as one line of Markdown that shows just that text.
pub fn escape(text: &str) -> String {
    // Viewers make links of bare addresses, but never inside code.
    let special = regex!(
        r"(?x)
          (?<web>(?i-u:https?)://)
        | (?<address>(?i-u:[a-z][a-z0-9+.-]*://|mailto:|xmpp:)[\w./@:+-]*|[\w.+-]+@[\w-][\w.-]*)
        | (?<control>[\p{Cc}\u2028\u2029])
        | [\\`*_\[\]<|~\#{] | &(?<entity>[\#\w]+;)"
    );
    let escaped = special.replace_all(text, |found: &regex::Captures<'_>| match &found[0] {
        web if found.name("web").is_some() => web.to_owned(),
        address if found.name("address").is_some() => format!("`{address}`"),
        _ if found.name("control").is_some() => " ".into(),
        mark => format!("\\{mark}"),
    });
    escaped.into_owned()
}

/// A line that began a block by accident would change the shape of the text.
fn plain_start(line: &str) -> Cow<'_, str> {
    regex!(r"^(?:(?<number>[0-9]+)(?<mark>[.)](?: |$))|(?<sign>[-+=>]))").replace(line.trim(), r"$number\$mark$sign")
}

/// A tag that is still open, with what has been written inside it.
#[derive(Default)]
struct Open<'a> {
    tag: Option<Tag<'a>>,
    /// Finished blocks, items or cells.
    parts: Vec<String>,
    /// Text since the last of them.
    line: String,
    /// Text that is not yet escaped. Pieces are joined first, so that none can hide half of an address.
    text: String,
}

impl Open<'_> {
    fn write(&mut self, markup: &str) {
        self.line += &escape(&std::mem::take(&mut self.text));
        // Before a link, it would make an image.
        if markup.starts_with('[') && self.line.ends_with('!') {
            self.line.insert(self.line.len() - 1, '\\');
        }
        self.line += markup;
    }

    fn inline(&mut self) -> String {
        self.write("");
        std::mem::take(&mut self.line)
    }

    fn end_paragraph(&mut self) {
        let line = self.inline();
        let lines: Vec<_> = line.lines().map(plain_start).filter(|line| !line.is_empty()).collect();
        self.parts.extend((!lines.is_empty()).then(|| lines.join("  \n")));
    }

    fn block(&mut self, block: String) {
        self.end_paragraph();
        self.parts.push(block);
    }

    fn blocks(mut self) -> String {
        self.end_paragraph();
        self.parts.join("\n\n")
    }

    fn close_into(mut self, parent: &mut Self) {
        match self.tag.take() {
            Some(Tag::Emphasis) => parent.write(&format!("*{}*", self.inline())),
            Some(Tag::Strong) => parent.write(&format!("**{}**", self.inline())),
            Some(Tag::Link { dest_url, .. }) => parent.write(&format!("[{}](<{dest_url}>)", self.inline())),
            Some(Tag::Heading { level, .. }) => {
                parent.block(format!("{} {}", "#".repeat(level as usize), self.inline().replace('\n', " ")));
            }
            Some(Tag::CodeBlock(_)) => parent.block(fenced(&self.text)),
            Some(Tag::BlockQuote(_)) => parent.block(indented("> ", "> ", &self.blocks())),
            Some(Tag::List(first)) => {
                let item = |(place, item): (u64, &String)| {
                    let marker = first.map_or("- ".into(), |first| format!("{}. ", (first + place).min(999_999_999)));
                    indented(&marker, &" ".repeat(marker.len()), item)
                };
                parent.block((0..).zip(&self.parts).map(item).collect::<Vec<_>>().join("\n"));
            }
            Some(Tag::TableCell) => parent.parts.push(self.inline().replace('\n', " ")),
            Some(row @ (Tag::TableHead | Tag::TableRow)) => {
                parent.parts.push(format!("| {} |", self.parts.join(" | ")));
                parent.parts.extend((row == Tag::TableHead).then(|| "|---".repeat(self.parts.len()) + "|"));
            }
            Some(Tag::Table(_)) => parent.block(self.parts.join("\n")),
            _ => parent.block(self.blocks()),
        }
    }
}

fn indented(first: &str, rest: &str, block: &str) -> String {
    let line = |(place, line)| format!("{}{line}", if place == 0 { first } else { rest }).trim_end().to_owned();
    block.split('\n').enumerate().map(line).collect::<Vec<_>>().join("\n")
}

/// The fence is longer than any run of backticks inside, so that nothing can close it early.
fn fenced(code: &str) -> String {
    let longest = regex!("`+").find_iter(code).map(|run| run.len()).max().unwrap_or(0);
    let (fence, code) = ("`".repeat(longest.max(2) + 1), regex!(r"[\p{Cc}&&[^\n\t]]").replace_all(code, " "));
    format!("{fence}\n{}\n{fence}", code.trim_end())
}

impl Prose<'_> {
    pub fn markdown(&self) -> String {
        let (mut outer, mut open) = (Vec::new(), Open::default());
        for event in self.events() {
            match &event {
                Event::Start(tag) => {
                    outer.push(std::mem::replace(&mut open, Open { tag: Some(tag.clone()), ..Open::default() }));
                }
                Event::End(_) => {
                    let closed = std::mem::replace(&mut open, outer.pop().unwrap_or_default());
                    closed.close_into(&mut open);
                }
                // Code that would be markup if a viewer paired the backticks differently is written as text.
                Event::Code(code) if !code.contains(|c: char| c.is_control() || "<[]`|\\@:".contains(c)) => {
                    open.write(&format!("`{code}`"));
                }
                Event::Text(text) | Event::Code(text) => open.text += text,
                Event::HardBreak => open.write("\n"),
                Event::Rule => open.block("***".into()),
                _ => {}
            }
        }
        open.blocks()
    }
}
