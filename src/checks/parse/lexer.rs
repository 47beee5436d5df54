//! Cuts prose, Markdown and LaTeX into tokens. Markup leaves no token, so later stages see one notation.

mod latex;

use std::ops::Range;

use super::{digits::Digits, notation::Notation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    Number(Digits),
    /// A number with its sign, currency, scale and range, by its index in the text. It replaces their tokens.
    Figure(usize),
    Currency(char),
    Percent,
    Op(Op),
    /// A hyphen, a minus or the middle of a range.
    Dash,
    Equals,
    /// `≈`, or `~`.
    Roughly,
    Arrow,
    Open,
    Close,
    /// The edge of a table cell.
    Cell,
    Comma,
    /// A colon, a semicolon or a long dash.
    Pause,
    /// The end of a sentence.
    Stop,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// Whether white space comes before it.
    pub spaced: bool,
}

/// Whether `word` is in a list of words with spaces between them, in any case.
pub fn among(word: &str, list: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|entry| entry.eq_ignore_ascii_case(word.as_bytes()))
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether it is one of these words.
    pub fn is(&self, words: &str) -> bool {
        self.kind == Kind::Word && among(self.text, words)
    }

    pub fn figure(&self) -> Option<usize> {
        if let Kind::Figure(index) = self.kind { Some(index) } else { None }
    }
}

/// Looks at tokens by position. Every position is valid, even the one before the first.
pub trait Peek<'a> {
    /// Past either end, a full stop.
    fn at(&self, index: usize) -> Token<'a>;
    fn before(&self, index: usize) -> Token<'a> {
        self.at(index.wrapping_sub(1))
    }
}

impl<'a> Peek<'a> for [Token<'a>] {
    fn at(&self, index: usize) -> Token<'a> {
        self.get(index).copied().unwrap_or(Token { kind: Kind::Stop, text: "", start: 0, spaced: true })
    }
}

const ABBREVIATIONS: &str = "e.g i.e vs al approx est no inc ltd co corp dr mr mrs ms st sec art fig cir ca cf";

/// What a LaTeX brace stands for.
enum Brace {
    Silent,
    Group,
    Numerator,
    Denominator,
}

pub struct Lexer<'a> {
    text: &'a str,
    notation: Notation,
    /// Whether the line is a row of comma-separated values.
    is_csv: bool,
    at: usize,
    spaced: bool,
    braces: Vec<Brace>,
    next_brace: Option<Brace>,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    /// The tokens of one line of `text`.
    pub fn line(text: &'a str, line: Range<usize>, notation: Notation, is_csv: bool) -> Vec<Token<'a>> {
        let (text, at) = (&text[..line.end], line.start);
        let mut lexer =
            Self { text, notation, is_csv, at, spaced: true, braces: Vec::new(), next_brace: None, tokens: Vec::new() };
        while let Some(first) = lexer.rest().chars().next() {
            lexer.step(first);
        }
        lexer.tokens
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn last(&self) -> Token<'a> {
        self.tokens.before(self.tokens.len())
    }

    fn push(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token { kind, text: &self.rest()[..length], start: self.at, spaced: self.spaced });
        (self.at, self.spaced) = (self.at + length, false);
    }

    fn step(&mut self, first: char) {
        let (rest, length) = (self.rest(), first.len_utf8());
        let after = &rest[length..];
        let touches_value = !self.spaced && matches!(self.last().kind, Kind::Number(_) | Kind::Close | Kind::Percent);
        let kind = match first {
            _ if first.is_whitespace() || first == '&' => return (self.at, self.spaced) = (self.at + length, true),
            '0' if after.starts_with('x') => return self.word(),
            '0'..='9' => return self.number(),
            '.' if !touches_value && self.last().kind != Kind::Word && starts_with_digit(after) => {
                return self.number();
            }
            'x' | 'X' if self.follows_operand() && starts_operand(after.trim_start_matches([' ', '*'])) => {
                Kind::Op(Op::Multiply)
            }
            '²' | '³' | '¹' | '⁰' | '⁴'..='⁹' if touches_value => return self.superscript(),
            _ if first.is_alphabetic() => return self.word(),
            '\\' => return self.command(),
            '{' | '}' => return self.brace(first),
            '*' => return self.stars(touches_value),
            '$' if after.starts_with('$') => return self.at += 2,
            // The end of inline LaTeX.
            '$' if !self.spaced && !starts_operand(after) => return self.at += 1,
            '_' | '`' | '"' | '“' | '”' | '\u{200b}' | '\u{feff}' => return self.at += length,
            '$' | '€' | '£' | '¥' | '₹' => Kind::Currency(first),
            '%' | '％' => Kind::Percent,
            '+' => Kind::Op(Op::Add),
            '−' => Kind::Op(Op::Subtract),
            '×' | '·' | '⋅' | '∗' | '✕' => Kind::Op(Op::Multiply),
            '/' | '÷' => Kind::Op(Op::Divide),
            '^' => {
                self.next_brace = after.starts_with('{').then_some(Brace::Group);
                Kind::Op(Op::Power)
            }
            '-' | '=' if after.starts_with('>') => return self.push(Kind::Arrow, 2),
            '=' | '!' | '<' | '>' if after.starts_with('=') => return self.push(Kind::Other, 2),
            '-' | '‐' | '‑' | '‒' | '–' => Kind::Dash,
            '=' | '＝' => Kind::Equals,
            '≈' | '≅' | '≃' | '~' | '∼' => Kind::Roughly,
            '→' | '⇒' => Kind::Arrow,
            '(' | '[' => Kind::Open,
            ')' | ']' => Kind::Close,
            '|' => Kind::Cell,
            ',' | '，' => Kind::Comma,
            ':' | ';' | '—' => Kind::Pause,
            '。' | '？' => Kind::Stop,
            '.' if !self.spaced && self.last().is(ABBREVIATIONS) => return self.at += 1,
            '.' | '!' | '?' if self.ends_sentence(after) => Kind::Stop,
            '.' if self.last().kind == Kind::Word && !starts_with_digit(after) => return self.at += 1,
            _ => Kind::Other,
        };
        self.push(kind, length);
    }

    fn follows_operand(&self) -> bool {
        match self.last().kind {
            Kind::Number(_) | Kind::Close | Kind::Percent => true,
            kind => kind == Kind::Word && self.spaced,
        }
    }

    fn ends_sentence(&self, after: &str) -> bool {
        let after = after.trim_start_matches(['*', '_', '"', '”', ')']);
        let last = self.last();
        let is_scale =
            matches!(self.tokens.at(self.tokens.len().wrapping_sub(2)).kind, Kind::Number(_)) && !last.spaced;
        let initial = last.kind == Kind::Word && !is_scale && (last.text.len() == 1 || last.text.contains('.'));
        let continues = after.trim_start().starts_with(char::is_lowercase);
        after.trim().is_empty() || (after.starts_with(char::is_whitespace) && !initial && !continues)
    }

    fn number(&mut self) {
        let is_money = matches!(self.last().kind, Kind::Currency(_));
        let in_bare_cell =
            self.is_csv && (self.tokens.is_empty() || self.text[..self.at].trim_end_matches('-').ends_with(','));
        let cell = if in_bare_cell { self.rest().split(',').next().unwrap_or_default() } else { self.rest() };
        let (digits, length) = Digits::read(cell, self.notation, is_money);
        self.push(digits.map_or(Kind::Other, Kind::Number), length);
    }

    fn superscript(&mut self) {
        let digit = |raised: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().position(|other| other == raised);
        let raised = self.rest().split(|c| digit(c).is_none()).next().unwrap_or_default();
        let value = raised.chars().filter_map(digit).fold(0.0, |value, digit| value * 10.0 + digit as f64);
        self.push(Kind::Op(Op::Power), 0);
        self.push(Kind::Number(Digits::whole(value)), raised.len());
    }

    /// Takes in `R&D`, `HbA1c`, `e.g` and `group's`.
    fn word(&mut self) {
        let rest = self.rest();
        let mut end = 0;
        for (index, c) in rest.char_indices() {
            let (so_far, next) = (&rest[..index], &rest[index + c.len_utf8()..]);
            let inside = match c {
                '0'..='9' => index == 0 || so_far.ends_with(|c: char| c.is_ascii_alphanumeric()),
                '&' | '\'' | '’' | '_' => next.starts_with(char::is_alphanumeric),
                '.' => (index == 1 || so_far.chars().nth_back(1) == Some('.')) && next.starts_with(char::is_alphabetic),
                _ => c.is_alphabetic(),
            };
            if !inside {
                break;
            }
            end = index + c.len_utf8();
        }
        self.push(Kind::Word, end);
    }

    /// Emphasis, unless it stands between two operands.
    fn stars(&mut self, touches_value: bool) {
        let after = self.rest().trim_start_matches('*');
        let count = self.rest().len() - after.len();
        let (tight, apart) = (touches_value && starts_operand(after), self.spaced && after.starts_with(' '));
        match count {
            1 if tight || apart => self.push(Kind::Op(Op::Multiply), 1),
            2 if tight || (apart && starts_with_digit(after.trim_start())) => self.push(Kind::Op(Op::Power), 2),
            _ => self.at += count,
        }
    }
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn starts_operand(text: &str) -> bool {
    starts_with_digit(text) || text.starts_with(['$', '€', '£', '¥', '₹', '(', '~']) || text.starts_with("\\$")
}
