//! What the words around a figure say about it.

use super::{
    figure::{Counts, Denomination, Figure, Period, Stem, Usage},
    lexer::{Kind, Op, Peek, Token, among},
};

/// Words that join a figure to the rest of its sentence, and so end its description.
pub const JOINING: &str = "and or but so then while whereas which that that's if when with without to than vs versus \
    hence thus therefore is are was were be would will could can may might should must has have had equals equal \
    gives giving yields yielding makes making leaves leaving means times plus minus less multiplied divided over at \
    by from as after before because since into out comes amounts results resulting totals totaling totalling";
const SMALL_WORDS: &str = "a an the of in on for per / each every it we you they this these those x";
const TIME: &str = "second sec minute min hour hr h day week wk month mo quarter year year's yr decade night shift \
    payment instalment installment period cycle fill refill prescription dose";
const MEASURES: &str = "mg mcg µg g kg lb pound oz ml l litre liter dl mmol mmhg iu unit/ml m cm mm km mile ft feet \
    foot inch inches metre meter gram tonne ton kb mb gb tb byte bit kw kwh mwh kcal calorie bpm degree ms px";
const NAMING: &str = "section sections sec article art clause paragraph rule part title chapter schedule exhibit \
    appendix table figure fig page pages p pp line step phase stage type tier level grade class version option \
    scenario item no form iso iec asc ifrs ias asu nist soc cfr c.f.r usc u.s.c fy q rfc cpt icd drg port room";
const MONTHS: [&str; 12] = [
    "january jan",
    "february feb",
    "march mar",
    "april apr",
    "may",
    "june jun",
    "july jul",
    "august aug",
    "september sep sept",
    "october oct",
    "november nov",
    "december dec",
];

/// The month that a word names, counted from 0.
pub fn month(word: &str) -> Option<i32> {
    (0..).zip(MONTHS).find(|(_, names)| super::among(word, names)).map(|(month, _)| month)
}

/// Fills in all but the amount of the figure at `at`.
pub fn describe(figure: &mut Figure, tokens: &[Token<'_>], at: usize) {
    read_before(figure, tokens, at);
    read_after(figure, tokens, at);
    if figure.unit == Denomination::Plain {
        figure.role = role(figure, tokens, at);
    } else if tokens.at(at + 1).is("ci confidence") && figure.unit == Denomination::Percent {
        figure.role = Usage::Name;
    }
}

fn read_before(figure: &mut Figure, tokens: &[Token<'_>], at: usize) {
    let before = tokens.before(at);
    let is_limit = before.is("over under above below exceeds exceeding least most than")
        || matches!(before.text, "<" | ">" | "≤" | "≥");
    figure.bound = is_limit && !tokens.at(at.wrapping_sub(2)).is("just");
    figure.rough = is_limit
        || before.kind == Kind::Roughly
        || before.is("about around roughly approximately approx nearly almost circa some");
    for back in (at.saturating_sub(8)..at).rev() {
        let token = tokens[back];
        let ends = matches!(token.kind, Kind::Figure(_) | Kind::Comma | Kind::Op(_) | Kind::Close);
        if ends || token.is("and or but with for if by versus vs than") {
            break;
        }
        // After another figure, the word describes that one.
        let phrase =
            tokens[..back].iter().rev().take(3).take_while(|token| token.kind != Kind::Comma && !token.is("with and"));
        let taken = phrase.into_iter().any(|token| token.figure().is_some());
        if let Some(period) = Period::implied_by(token.text) {
            figure.announced = (!taken).then_some(period);
            break;
        }
    }
}

/// Reads `members`, `per-member-per-month`, `/seat/year` or `in annual revenue`.
fn read_after(figure: &mut Figure, tokens: &[Token<'_>], at: usize) {
    let is_hyphen = |token: &&Token<'_>| token.kind == Kind::Dash && !token.spaced;
    let words: Vec<_> = tokens[at + 1..].iter().filter(|token| !is_hyphen(token)).take(7).copied().collect();
    let words = &words[..words.iter().take_while(|word| word.kind == Kind::Word && !word.is(JOINING)).count()];
    if let Some(noun) = words.first().filter(|word| !word.is(SMALL_WORDS) && Period::implied_by(word.text).is_none()) {
        let singular =
            |word: &Token<'_>, list| word.is(list) || word.text.strip_suffix('s').is_some_and(|s| among(s, list));
        figure.noun = Some(Stem::of(noun.text));
        figure.counts = match words.at(1) {
            _ if singular(noun, MEASURES) => Counts::Measure,
            second if singular(noun, TIME) || second.is("months years days weeks hours") => Counts::Time,
            _ => Counts::Things,
        };
        if figure.unit == Denomination::Plain {
            figure.at.end = noun.end();
        }
    }
    for (index, word) in words.iter().enumerate() {
        let (before, after) = (words.before(index), words.at(index + 1));
        let named =
            Period::named(word.text).filter(|_| before.is("per / a each every") && !after.is("ago later earlier of"));
        // In "$5 for annual audits", it is the audits that are annual.
        let implied = Period::implied_by(word.text)
            .filter(|_| !words[..index].iter().any(|w| w.is("for on of")) || after.kind != Kind::Word);
        if let Some(period) = named.or(implied).filter(|_| figure.period.is_none()) {
            figure.period = Some(period);
            if word.is("pmpm pmpy pepm pepy pppm pppy") {
                figure.per = Some(Stem::of("member"));
            }
            figure.at.end =
                if after.kind == Kind::Word && word.is("annual monthly yearly") { after.end() } else { word.end() };
        } else if before.is("per /") && named.is_none() {
            figure.per = figure.per.or(Some(Stem::of(word.text)));
        } else if index == 0 && word.is("each apiece") && Period::named(after.text).is_none() {
            figure.per = Some(Stem::of("each"));
        }
    }
}

fn role(figure: &Figure, tokens: &[Token<'_>], at: usize) -> Usage {
    let (token, before, after) = (tokens[at], tokens.before(at), tokens.at(at + 1));
    let (two_before, two_after) = (tokens.at(at.wrapping_sub(2)), tokens.at(at + 2));
    let (touches_before, touches_after) = (!token.spaced && !before.spaced, !after.spaced && !two_after.spaced);
    let digits_beyond = |token: Token<'_>| token.text.starts_with(|c: char| c.is_ascii_digit());
    let is_year = |value: f64| (1900.0..=2100.0).contains(&value) && figure.step == 1.0;
    let is_month = |token: Token<'_>| month(token.text).is_some() && (!token.is("may") || token.text == "May");

    let labelled = before.is(NAMING) || matches!(before.text, "§" | "#" | "¶");
    let ordinal =
        before.is("year years month week day quarter") && figure.high < 100.0 && !two_before.is("per / a each");
    let in_a_name = (touches_before
        && before.kind == Kind::Dash
        && two_before.kind == Kind::Word
        && two_before.text.len() > 1
        && two_before.text.contains(char::is_uppercase)
        && !two_before.is("m k b pmpm"))
        || (!token.spaced && before.kind == Kind::Word && before.text.is_ascii())
        || (!after.spaced
            && after.kind == Kind::Word
            && after.text.is_ascii()
            && after.text != "/"
            && figure.counts != Counts::Measure
            && figure.counts != Counts::Time)
        || (touches_after && after.kind == Kind::Open && two_after.kind == Kind::Word)
        || after.is("cfr c.f.r usc u.s.c u.s f thirds quarters fifths")
        || token.text.eq_ignore_ascii_case("401k");
    let clock = (touches_after && after.text == ":" && digits_beyond(two_after))
        || (touches_before && before.text == ":" && digits_beyond(two_before));
    // Three numbers that touch, as in 1/2/2024, or a telephone number.
    let joins = |at: usize| {
        matches!(tokens.at(at).text, "/" | "-")
            && !tokens.at(at).spaced
            && digits_beyond(tokens.before(at))
            && digits_beyond(tokens.at(at + 1))
    };
    let chained = [at.wrapping_sub(3), at.wrapping_sub(1), at + 1].into_iter().any(|first| {
        let second = first.wrapping_add(2);
        first < tokens.len() && joins(first) && joins(second) && tokens[first].text == tokens[second].text
    }) || (token.text.contains('-') && (joins(at + 1) || (at > 0 && joins(at - 1))));
    let day = figure.high <= 31.0 && (is_month(before) || is_month(after));
    let computed = |token: Token<'_>| matches!(token.kind, Kind::Equals | Kind::Op(Op::Multiply | Op::Add));
    let counts_many =
        after.kind == Kind::Word && after.text.ends_with('s') && figure.noun.is_some() && !before.is("the in since");

    if labelled || ordinal || in_a_name || clock || chained || day {
        Usage::Name
    } else if is_year(figure.low) && is_year(figure.high) && !token.text.contains(',') {
        let round = figure.low % 50.0 == 0.0;
        if (round && counts_many) || computed(before) || computed(after) { Usage::Quantity } else { Usage::Year }
    } else {
        Usage::Quantity
    }
}
