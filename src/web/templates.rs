//! The embedded templates, and the filters that they may use.

use std::{collections::HashSet, sync::LazyLock};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use jiff::{Timestamp, tz::TimeZone};
use minijinja::{Environment, UndefinedBehavior, Value, escape_formatter, syntax::SyntaxConfig, value::Serde};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    dispute,
    prose::{self, Prose},
};
use crate::{
    domain::{Review, text},
    runs::MeasureUnit,
};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

/// Every style of every page. No element has a `style` attribute.
pub const STYLESHEET: &str = include_str!("../../templates/style.css");

/// A file of `templates/`, as it is.
pub fn source(name: &str) -> Option<&'static str> {
    FILES.get_file(name)?.contents_utf8()
}

/// `name` is a path in `templates/`. Values are escaped as its extension says, for HTML or for Markdown.
pub fn render(name: &str, values: Value) -> Result<String> {
    ENVIRONMENT.get_template(name).and_then(|page| page.render(values)).with_context(|| format!("cannot make {name}"))
}

/// As one part of a path or a query.
pub fn urlencode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the delimiters are the usual ones"));
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_loader(|name| Ok(source(name).map(String::from)));
    environment.set_formatter(|out, state, value| match state.name().ends_with(".md") && !value.is_safe() {
        true => Ok(out.write_str(&prose::escape(&value.to_string()))?),
        false => escape_formatter(out, state, value),
    });

    environment.add_filter("markdown", |text: &str| Value::from_safe_string(Prose::new(text, &[]).html()));
    environment.add_filter("seconds", |value: f64| MeasureUnit::Seconds.show(value));
    environment.add_filter("number", |value: f64| MeasureUnit::Count.show(value));
    environment.add_filter("dollars", |value: f64| MeasureUnit::Dollars.show(value));
    environment.add_filter("size", text::size);
    // Sampling is kept in single precision, where 0.3 is not quite 0.3.
    environment.add_filter("single", |value: f64| (value as f32).to_string());
    environment.add_filter("words", |name: &str| name.replace('_', " "));
    environment.add_filter("counted", |count: usize, noun: &str| {
        format!("{} {noun}{}", MeasureUnit::Count.show(count as f64), if count == 1 { "" } else { "s" })
    });
    environment.add_filter("dispute", |review: Serde<Review>| dispute::of_review(&review));
    environment.add_filter("urlencode", urlencode);
    environment.add_filter("alike", |texts: Vec<String>| Value::from(Serde(group_alike(&texts))));
    environment.add_filter("excerpt", |whole: &str| text::shorten(whole, 110));
    environment.add_filter("date", |moment: &str| match moment.parse::<Timestamp>() {
        Ok(moment) => moment.to_zoned_datetime(TimeZone::system()).strftime("%-d %B %Y, %H:%M").to_string(),
        Err(_) => moment.into(),
    });
    environment
}

/// Each text joins the first group with whose first text it shares two thirds of its words, numbers aside.
fn group_alike(texts: &[String]) -> Vec<Vec<&str>> {
    let mut groups = Vec::<(HashSet<_>, Vec<_>)>::new();
    for text in texts {
        let words: HashSet<_> = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let is_alike = |first: &HashSet<_>| 3 * first.intersection(&words).count() >= 2 * first.len().max(words.len());
        match groups.iter_mut().find(|(first, _)| is_alike(first)) {
            Some((_, group)) => group.push(text.as_str()),
            None => groups.push((words, vec![text.as_str()])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}
