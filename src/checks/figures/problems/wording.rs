//! Reads a sentence as terms: each figure, with the part that it plays and the words that are about it.

use crate::checks::{
    figures::implied::is_cue,
    parse::{Counts, Denomination, Figure, JOINING, Kind, Peek, Period, Sentence, Stem, Token, Usage, among},
};

/// Words that name no subject of their own: "the annual cost is", but not "training costs".
const PLAIN: &str = "the a an this that it its their which we they you would will could can is are be of to in at per / \
    about around roughly approximately approx nearly out then so total direct indirect earn earns gross overall baseline combined \
    estimated estimates projected projects expected potential recurring first year revenue revenues arr subscription \
    spend spends spending expenditure expense expenses outlay pay pays add adds bring receive receives save saves \
    saving savings employer plan group system company vendor drug medication finance contribution analysis model";
const VERBS: &str = "is are be would will could spend spends pay pays add adds bring receives save saves saving leave leaves \
    leaving";
/// One of these may be priced as another: 40 providers at $900 a seat.
const PEOPLE: &str = "user patient employee member person people individual participant enrollee provider physician \
    clinician nurse staff fte seat licence license client customer subscriber";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TermRole {
    /// Money that is not for each of something.
    Amount,
    Price,
    Count,
    Share,
    /// A length of time.
    Span,
    Other,
}

/// Which way money goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Earned,
    Spent,
    Saved,
}

impl Flow {
    pub fn of(words: &[Token<'_>]) -> Option<Self> {
        let names = [
            (Self::Saved, "save saves saving savings avoided avoiding preventing prevented reducing rebates offsets"),
            (Self::Earned, "revenue revenues arr sales capitation receive receives"),
            (Self::Spent, "cost costs expense expenses spend spending expenditure"),
        ];
        names.into_iter().find(|(_, names)| says(words, names)).map(|(flow, _)| flow)
    }
}

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub index: usize,
    pub figure: &'a Figure,
    pub part: TermRole,
    /// The tokens since the term before.
    pub before: &'a [Token<'a>],
    /// The tokens up to the next term.
    pub after: &'a [Token<'a>],
    pub is_first: bool,
}

pub fn terms<'a>(sentence: &'a Sentence<'a>, figures: &'a [Figure]) -> Vec<Term<'a>> {
    let tokens = &sentence.tokens[..];
    let is_term = |token: &Token<'_>| token.figure().is_some_and(|index| figures[index].role == Usage::Quantity);
    let gaps: Vec<_> = tokens.split(is_term).collect();
    let mut terms: Vec<Term<'_>> = Vec::new();
    for (index, gaps) in tokens.iter().filter(|token| is_term(token)).filter_map(Token::figure).zip(gaps.windows(2)) {
        let (figure, is_first) = (&figures[index], terms.is_empty());
        let term = Term { index, figure, part: TermRole::Other, before: gaps[0], after: gaps[1], is_first };
        terms.push(Term { part: term.part_after(terms.last()), ..term });
    }
    terms
}

pub fn says(tokens: &[Token<'_>], words: &str) -> bool {
    tokens.iter().any(|token| token.is(words))
}

fn is_break(token: &Token<'_>) -> bool {
    token.kind == Kind::Comma || (token.kind == Kind::Pause && token.text != ":")
}

impl<'a> Term<'a> {
    fn part_after(&self, previous: Option<&Self>) -> TermRole {
        match (self.figure.unit, self.figure.counts) {
            (Denomination::Money(_), _) if self.is_price(previous) => TermRole::Price,
            (Denomination::Money(_), _) => TermRole::Amount,
            (Denomination::Percent, _) => TermRole::Share,
            (Denomination::Plain, Counts::Things) => TermRole::Count,
            (Denomination::Plain, Counts::Unsaid) if self.figure.low >= 100.0 => TermRole::Count,
            (Denomination::Plain, Counts::Time) => TermRole::Span,
            _ => TermRole::Other,
        }
    }

    /// "$5 a seat", "each pays $5", "At $5 a month" or "40 seats at $5", but not "costs are put at $5".
    fn is_price(&self, previous: Option<&Self>) -> bool {
        let clause = self.clause();
        let count = previous.filter(|term| term.part == TermRole::Count && clause.len() == self.before.len());
        let is_at = |token: &Token<'_>| token.is("at") || token.text == "@";
        let counted_at = count.is_some()
            && clause.iter().any(is_at)
            && Flow::of(clause.split(is_at).next().unwrap_or_default()).is_none();
        self.figure.per.is_some()
            || says(self.lead(), "each")
            || count.is_some_and(|count| says(count.clause(), "each"))
            || counted_at
            || (clause.at(0).is("at") && self.figure.period.is_some())
    }

    /// The tokens before it, from the start of its clause.
    pub fn clause(&self) -> &'a [Token<'a>] {
        self.before.rsplit(|token| is_break(token) || token.is("and")).next().unwrap_or_default()
    }

    /// Its clause, without the words that describe the term before.
    pub fn lead(&self) -> &'a [Token<'a>] {
        let clause = self.clause();
        let starts =
            |token: &Token<'_>| token.kind != Kind::Word || token.is(JOINING) || token.is(VERBS) || is_cue(token);
        let is_own = self.is_first || clause.len() < self.before.len();
        let remark = clause.iter().rposition(|token| token.kind == Kind::Close).filter(|_| !is_own);
        let clause = &clause[remark.map_or(0, |close| close + 1)..];
        let start = clause.iter().position(|token| is_own || (starts(token) && token.kind != Kind::Dash));
        &clause[start.unwrap_or(clause.len())..]
    }

    /// The words that follow it, up to any punctuation.
    pub fn trail(&self) -> &'a [Token<'a>] {
        let ends = |token: &Token<'_>| !matches!(token.kind, Kind::Word | Kind::Dash | Kind::Figure(_));
        self.after.split(ends).next().unwrap_or_default()
    }

    /// The words of its trail that name it.
    pub fn name(&self) -> &'a [Token<'a>] {
        let ends = |token: &Token<'_>| token.is(JOINING) || token.is(VERBS);
        self.trail().split(ends).next().unwrap_or_default()
    }

    pub fn flow(&self) -> Option<Flow> {
        Flow::of(self.name()).or_else(|| Flow::of(self.lead()))
    }

    /// The word after "per" in its clause: "$5 per seat", or "the cost per seat is $5".
    pub fn head(&self) -> Option<Token<'a>> {
        let pairs = self.trail().windows(2).chain(self.lead().windows(2));
        pairs.filter(|pair| pair[0].is("per /")).map(|pair| pair[1]).find(|word| Period::named(word.text).is_none())
    }

    pub fn is_equated(&self) -> bool {
        let last = self.before.iter().rfind(|token| token.text != "~");
        last.is_some_and(|token| matches!(token.kind, Kind::Equals | Kind::Roughly))
    }

    /// Whether it is given as what follows from the terms before it.
    pub fn is_concluded(&self) -> bool {
        let (lead, joint) = (self.lead(), self.before.before(self.before.len() - self.clause().len()));
        let sums_up = lead.at(0).is("for") && lead.at(1).is("a") && joint.kind == Kind::Comma;
        let follows_colon = lead.at(0).text == ":" && !lead.iter().any(|token| token.kind == Kind::Word);
        let says_so = sums_up || follows_colon || lead.iter().any(|token| is_cue(token) || token.is(VERBS));
        says_so && !joint.is("and") && joint.kind != Kind::Pause
    }

    /// Whether it counts the things that `price` is for. A population, as in "a 900-employee firm", must be named.
    pub fn is_priced_by(&self, price: Self, is_population: bool) -> bool {
        let is_person = |word: &Token<'_>| word.is(PEOPLE) || among(word.text.trim_end_matches('s'), PEOPLE);
        let is_population = is_population || self.after.at(0).kind == Kind::Dash;
        let Some(per) = price.figure.per.filter(|per| *per != Stem::of("each") && self.figure.noun.is_some()) else {
            return !is_population;
        };
        // PMPM has no word for its head, and is for a member.
        let is_for_people = !is_population && price.head().as_ref().is_none_or(is_person);
        self.name().iter().take(3).any(|name| Stem::of(name.text) == per || (is_for_people && is_person(name)))
    }
}

/// Whether `tokens` bring in no subject but those in `also`.
pub fn is_plain(tokens: &[Token<'_>], also: &str) -> bool {
    let is_period = |word: &str| Period::named(word).or(Period::implied_by(word)).is_some();
    let words = tokens.iter().filter(|token| token.kind == Kind::Word);
    words.into_iter().all(|word| word.is(PLAIN) || word.is(also) || is_cue(word) || is_period(word.text))
}

/// A result, and the terms that it seems to follow from.
pub struct WordProblem<'a> {
    pub terms: Vec<Term<'a>>,
    pub result: Term<'a>,
    /// The words that set the terms out.
    pub premise: &'a [Token<'a>],
    /// The words that say what the result is.
    pub claim: Vec<Token<'a>>,
    /// Whether the wording gives it as a result.
    pub is_offered: bool,
    /// Whether an equals sign or brackets do, so that its subject does not matter.
    pub is_stated: bool,
    pub known: &'a crate::checks::figures::KnownFigures,
}
