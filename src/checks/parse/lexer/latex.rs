//! LaTeX's commands and braces, as the tokens of plain arithmetic.

use super::{Brace, Kind, Lexer, Op, among};

impl Lexer<'_> {
    pub(super) fn command(&mut self) {
        let after = &self.rest()[1..];
        let name = after.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        let kind = match name {
            "" if after.starts_with('$') => return self.push(Kind::Currency('$'), 2),
            "" if after.starts_with(['(', ')', '[', ']', ',', ';', ':', '!', '\\']) => {
                return (self.at, self.spaced) = (self.at + 2, true);
            }
            "times" | "cdot" | "ast" => Kind::Op(Op::Multiply),
            "div" => Kind::Op(Op::Divide),
            "approx" | "simeq" | "sim" => Kind::Roughly,
            "to" | "rightarrow" | "Rightarrow" | "implies" => Kind::Arrow,
            "pounds" => Kind::Currency('£'),
            "euro" => Kind::Currency('€'),
            "frac" | "dfrac" | "tfrac" if after[name.len()..].trim_start().starts_with('{') => {
                self.next_brace = Some(Brace::Numerator);
                Kind::Open
            }
            "begin" | "end" => return self.at += self.rest().bytes().take(24).position(|b| b == b'}').unwrap_or(0) + 1,
            _ if among(name, " left right boxed quad qquad displaystyle big bigg mathbf mathrm text textbf textit") => {
                return (self.at, self.spaced) = (self.at + 1 + name.len(), self.spaced || name.starts_with("text"));
            }
            _ => Kind::Other,
        };
        self.push(kind, 1 + name.len());
    }

    /// Spells `\frac{a}{b}` as `((a) / (b))`.
    pub(super) fn brace(&mut self, brace: char) {
        if brace == '{' {
            let role = self.next_brace.take().unwrap_or(Brace::Silent);
            if matches!(role, Brace::Silent) {
                self.at += 1
            } else {
                self.push(Kind::Open, 1)
            }
            return self.braces.push(role);
        }
        match self.braces.pop() {
            None | Some(Brace::Silent) => self.at += 1,
            Some(Brace::Group) => self.push(Kind::Close, 1),
            Some(Brace::Numerator) => {
                self.push(Kind::Close, 1);
                self.push(Kind::Op(Op::Divide), 0);
                self.next_brace = Some(Brace::Denominator);
            }
            Some(Brace::Denominator) => {
                self.push(Kind::Close, 1);
                self.push(Kind::Close, 0);
            }
        }
    }
}
