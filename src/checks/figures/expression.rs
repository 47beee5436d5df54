//! Parses the arithmetic in a sentence, by precedence climbing. Operands may carry labels and asides:
//! `$500K for support (two staff) + 10% of $2M`.

use std::ops::Range;

use super::amount::Amount;
use crate::checks::parse::{Denomination, Figure, JOINING, Kind, Op, Peek, Token, Usage};

const MAX_DEPTH: usize = 16;
const MAX_LABEL_WORDS: usize = 9;

#[derive(Debug)]
pub enum Expr {
    /// `aside` is the last figure in the brackets after it, which may be the one that the sum goes on with.
    Figure {
        index: usize,
        aside: Option<usize>,
    },
    Negative(Box<Expr>),
    Binary(Box<Expr>, Op, Box<Expr>),
}

impl Expr {
    /// `leaf` gives the value of a figure and its aside.
    pub fn value(&self, leaf: &impl Fn(usize, Option<usize>) -> Amount) -> Option<Amount> {
        match self {
            Self::Figure { index, aside } => Some(leaf(*index, *aside)),
            Self::Negative(inner) => Some(inner.value(leaf)?.times(-1.0)),
            Self::Binary(left, op, right) => left.value(leaf)?.apply(*op, right.value(leaf)?),
        }
    }

    pub fn operands(&self) -> Vec<usize> {
        match self {
            Self::Figure { index, .. } => vec![*index],
            Self::Negative(inner) => inner.operands(),
            Self::Binary(left, _, right) => [left.operands(), right.operands()].concat(),
        }
    }

    /// Itself and every calculation inside it.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Figure { .. } => Vec::new(),
            Self::Negative(inner) => [vec![self], inner.parts()].concat(),
            Self::Binary(left, _, right) => [vec![self], left.parts(), right.parts()].concat(),
        }
    }

    /// In plain notation, whatever it was written in.
    pub fn show(&self, figures: &[Figure]) -> String {
        let part = |part: &Self, least: u8| match part {
            Self::Binary(_, op, _) if precedence(*op) < least => format!("({})", part.show(figures)),
            _ => part.show(figures),
        };
        match self {
            Self::Figure { index, .. } => format!("{:#}", figures[*index]),
            Self::Negative(inner) => format!("−{}", part(inner, 3)),
            Self::Binary(left, op, right) => {
                let level = precedence(*op);
                format!("{}{}{}", part(left, level), sign(*op), part(right, level + 1))
            }
        }
    }
}

pub fn sign(op: Op) -> &'static str {
    [" + ", " − ", " × ", " ÷ ", "^"][op as usize]
}

fn precedence(op: Op) -> u8 {
    [1, 1, 2, 2, 4][op as usize]
}

/// One side of a possible equation: a figure, or working.
pub struct Side {
    pub expr: Expr,
    /// With the labels that follow it.
    pub tokens: Range<usize>,
}

/// Every expression in a sentence, in order of their starts. One inside an aside is listed too.
pub fn sides(tokens: &[Token<'_>], figures: &[Figure]) -> Vec<Side> {
    let (mut sides, mut taken) = (Vec::new(), vec![false; tokens.len()]);
    for start in 0..tokens.len() {
        if taken[start] || !matches!(tokens[start].kind, Kind::Figure(_) | Kind::Open) {
            continue;
        }
        let mut parser = Parser { tokens, figures, at: start, asides: Vec::new() };
        if let Some(expr) = parser.expression(0, 0) {
            (start..parser.at).for_each(|at| taken[at] = !parser.asides.iter().any(|aside| aside.contains(&at)));
            sides.push(Side { expr, tokens: start..parser.at });
        }
    }
    sides
}

/// The position of the bracket that closes the one at `open`.
pub fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).take(80).find(|&at| {
        depth += i32::from(tokens[at].kind == Kind::Open) - i32::from(tokens[at].kind == Kind::Close);
        depth == 0
    })
}

/// The operator at `at`, and its length in tokens.
pub fn operator(tokens: &[Token<'_>], at: usize) -> Option<(Op, usize)> {
    let (token, next, verb) = (tokens.at(at), tokens.at(at + 1), || tokens.at(at.wrapping_sub(2)));
    Some(match token.kind {
        Kind::Op(op) => (op, 1),
        Kind::Dash => (Op::Subtract, 1),
        _ if token.is("plus") => (Op::Add, 1),
        _ if token.is("minus") || (token.is("less") && !next.is("than")) => (Op::Subtract, 1),
        _ if token.is("times x") => (Op::Multiply, 1),
        _ if token.is("multiplied") && next.is("by") => (Op::Multiply, 2),
        _ if token.is("by") && verb().is("multiplying") => (Op::Multiply, 1),
        _ if token.is("by") && verb().is("dividing") => (Op::Divide, 1),
        _ if (token.is("divided") && next.is("by among between")) || (token.is("out") && next.is("of")) => {
            (Op::Divide, 2)
        }
        _ if token.is("to") && tokens.at(at + 2).is("power") && tokens.at(at + 3).is("of") => (Op::Power, 4),
        _ => return None,
    })
}

struct Parser<'a> {
    tokens: &'a [Token<'a>],
    figures: &'a [Figure],
    at: usize,
    asides: Vec<Range<usize>>,
}

impl Parser<'_> {
    /// Stops before an operator that has no operand, which tells the caller that the working is incomplete.
    fn expression(&mut self, least: u8, depth: usize) -> Option<Expr> {
        let mut left = self.operand(depth)?;
        while let Some((op, length, level)) = self.infix().filter(|&(.., level)| level >= least) {
            let before = self.at;
            self.at += length;
            self.skip_leading_label();
            let Some(right) = self.expression(level + u8::from(op != Op::Power), depth + 1) else {
                self.at = before;
                break;
            };
            left = Expr::Binary(left.into(), op, right.into());
        }
        Some(left)
    }

    /// The operator here, its length and its precedence.
    fn infix(&self) -> Option<(Op, usize, u8)> {
        if self.takes_a_share(self.at) {
            return Some((Op::Multiply, 1, 3));
        }
        if self.gives_a_price(self.at) {
            return Some((Op::Multiply, 1, 2));
        }
        if self.multiplies(self.at) {
            return Some((Op::Multiply, 0, 2));
        }
        operator(self.tokens, self.at).map(|(op, length)| (op, length, precedence(op)))
    }

    /// The `of` in `15% of the 2,400` or `3/4 of $80`.
    fn takes_a_share(&self, at: usize) -> bool {
        let share =
            self.tokens.before(at).figure().is_some_and(|index| self.figures[index].unit == Denomination::Percent);
        let article = usize::from(self.tokens.at(at + 1).is("the a our its their your"));
        self.tokens.at(at).is("of") && share && self.tokens.at(at + 1 + article).figure().is_some()
    }

    /// The `at` in `16 seats at $2,500 each =`.
    fn gives_a_price(&self, at: usize) -> bool {
        let is = |at: usize, test: fn(&Figure) -> bool| {
            self.tokens.at(at).figure().is_some_and(|index| test(&self.figures[index]))
        };
        let each = self.tokens.at(at + 2).is("each apiece");
        let is_for_each = self.tokens.at(at).text == "@" || (self.tokens.at(at).is("at") && each);
        let ends =
            matches!(self.tokens.at(at + 2 + usize::from(each)).kind, Kind::Equals | Kind::Roughly | Kind::Close);
        is_for_each && ends && is(at.wrapping_sub(2), Figure::is_count) && is(at + 1, Figure::is_money)
    }

    /// The bracket in `500(1.05)` or `500 (1 + 5%)^2`.
    fn multiplies(&self, at: usize) -> bool {
        let (open, first) = (self.tokens.at(at), self.tokens.at(at + 1));
        open.kind == Kind::Open
            && self.tokens.before(at).kind != Kind::Word
            && ((!open.spaced && first.kind != Kind::Word)
                || (first.text == "1" && operator(self.tokens, at + 2).is_some())
                || closing(self.tokens, at).is_some_and(|close| self.tokens.at(close + 1).kind == Kind::Op(Op::Power)))
    }

    /// The words in `− costs of $3M`, `+ Admin ($2M)` and `× about 40`.
    fn skip_leading_label(&mut self) {
        let is_label =
            |token: &&Token<'_>| token.kind == Kind::Roughly || (token.kind == Kind::Word && !token.is(JOINING));
        let end = self.at + self.tokens.iter().skip(self.at).take(6).take_while(is_label).count();
        let (last, next) = (self.tokens.before(end), self.tokens.at(end));
        let leads = last.kind == Kind::Roughly || last.is("of the a an our its their your about roughly another");
        if leads || (next.kind == Kind::Open && next.spaced && last.text.len() > 1) {
            self.at = end;
        }
    }

    fn operand(&mut self, depth: usize) -> Option<Expr> {
        let token = self.tokens.at(self.at);
        self.at += 1;
        let mut expr = match token.kind {
            _ if depth > MAX_DEPTH => return None,
            Kind::Figure(index) => match self.figures[index].role {
                Usage::Name => return None,
                Usage::Year if self.tokens.at(self.at).kind == Kind::Dash => return None,
                _ => Expr::Figure { index, aside: None },
            },
            Kind::Dash | Kind::Op(Op::Subtract) => return Some(Expr::Negative(self.expression(3, depth + 1)?.into())),
            Kind::Open => {
                let inner = self.expression(0, depth + 1)?;
                (self.tokens.at(self.at).kind == Kind::Close).then(|| self.at += 1)?;
                inner
            }
            _ => return None,
        };
        self.skip_label();
        if let Some(last) = self.skip_aside()
            && let Expr::Figure { aside, .. } = &mut expr
        {
            *aside = last;
        }
        Some(expr)
    }

    /// A lone letter is a variable, not a label.
    fn skip_label(&mut self) {
        for _ in 0..MAX_LABEL_WORDS {
            let (token, next) = (self.tokens.at(self.at), self.tokens.at(self.at + 1));
            let word =
                token.kind == Kind::Word && !token.is(JOINING) && (token.text.len() > 1 || token.is("/ a g l m h"));
            let hyphen = token.kind == Kind::Dash && !token.spaced && !next.spaced && next.kind == Kind::Word;
            if hyphen {
                self.at += 2;
            } else if word && !self.takes_a_share(self.at) {
                self.at += 1;
            } else {
                break;
            }
        }
    }

    /// Skips brackets in the middle of a sum, and gives their last figure.
    fn skip_aside(&mut self) -> Option<Option<usize>> {
        if self.tokens.at(self.at).kind != Kind::Open || self.multiplies(self.at) {
            return None;
        }
        let aside = self.at..closing(self.tokens, self.at)? + 1;
        let last = self.tokens[aside.clone()].iter().rev().find_map(Token::figure);
        let goes_on = matches!(self.tokens.at(aside.end).kind, Kind::Equals | Kind::Roughly | Kind::Close)
            || operator(self.tokens, aside.end).is_some();
        (goes_on || last.is_none()).then(|| {
            self.at = aside.end;
            self.asides.push(aside);
            last
        })
    }
}
