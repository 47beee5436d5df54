//! An answer or a conversation as a memo for a client. It is composed once, as [`Prose`], which writes each format.

mod answer;
mod appendix;
mod wording;

use anyhow::{Context, Result};
use jiff::{Timestamp, tz::TimeZone};
use minijinja::{Value, context};
use serde::Deserialize;

use self::answer::AnswerWriter;
use super::{
    prose::{Item, Prose},
    templates,
};
use crate::{
    checks::{
        self,
        redaction::{Redactor, describe_masks},
    },
    domain::{MatterContext, Run, text::counted},
    matters::Matters,
};

const DISCLAIMER: &str = "Language models wrote this advice. Software checked its sums and citations, but cannot tell \
    whether it is right. Check what you rely on.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MemoFormat {
    #[default]
    #[value(alias = "md")]
    Markdown,
    Html,
    Docx,
}

/// The same on the command line and in the server's query.
#[derive(Default, clap::Args, Deserialize)]
#[serde(default)]
pub struct MemoOptions {
    /// The memo's heading [default: Memo]
    #[arg(long)]
    title: Option<String>,
    /// Who it is for
    #[arg(long)]
    client: Option<String>,
    /// Who it is from
    #[arg(long)]
    author: Option<String>,
    /// Add the earlier questions and answers
    #[arg(long)]
    conversation: bool,
    /// Add the models, settings and every warning
    #[arg(long)]
    appendix: bool,
    /// Mask private details
    #[arg(long)]
    redact: bool,
}

pub struct Memo {
    title: String,
    text: Prose<'static>,
}

impl Memo {
    /// `run` is a saved one. If it is redacted, so are the earlier turns.
    pub fn of(run: Run, matters: &Matters, options: &MemoOptions) -> Result<Self> {
        let store = matters.holding(&run.id)?.with_context(|| format!("run {} has been deleted", run.id))?;
        let ids = if options.conversation { run.turns() } else { Vec::new() };
        let kept = ids.iter().filter(|id| store.has(id));
        let mut turns = kept.map(|id| store.load(id)).collect::<Result<Vec<_>>>()?;
        let deleted = ids.len() - turns.len();
        let is_masked = options.redact || run.settings.redact;
        turns.push(run);
        if is_masked {
            // A name may have been listed since a turn was asked.
            let matter = store.matter().map(|name| matters.open(name)).transpose()?;
            let names = Vec::from_iter(matter.into_iter().flat_map(|matter| matter.private_names));
            turns.iter_mut().for_each(|turn| redact(turn, &names));
        }

        let title = given(&options.title).unwrap_or_else(|| "Memo".into());
        let mut text = Prose::default();
        text.heading(1, &title);
        write_turns(&mut text, &turns, options);
        if deleted > 0 {
            let missing = counted(deleted, "earlier answer");
            text.paragraph(&Item::plain(format!("Deleted from this conversation, and so left out: {missing}.")));
        }
        text.heading(2, "About this memo");
        text.paragraph(&Item::plain(DISCLAIMER));
        let mut appendix = Prose::default();
        if options.appendix {
            appendix::write(&mut appendix, &turns);
        }
        if is_masked {
            text.paragraph(&Item::plain(describe_masks(&(text.html() + &appendix.html()))));
        }
        text.append(&appendix, 0);
        Ok(Self { title, text })
    }

    /// One file that needs no other, and asks for none.
    pub fn write(&self, format: MemoFormat) -> Result<Vec<u8>> {
        Ok(match format {
            MemoFormat::Markdown => (self.text.markdown() + "\n").into(),
            MemoFormat::Html => {
                let [body, stylesheet] = [self.text.html(), templates::STYLESHEET.into()].map(Value::from_safe_string);
                templates::render("memo.html", context! { title => &self.title, body, stylesheet })?.into()
            }
            MemoFormat::Docx => self.text.docx()?,
        })
    }
}

/// The last turn leads, since it is the advice as it stands.
fn write_turns(text: &mut Prose<'static>, turns: &[Run], options: &MemoOptions) {
    let Some((last, earlier)) = turns.split_last() else { return };
    let about = [("Client:", &options.client), ("Author:", &options.author), ("Date:", &Some(date(last.created)))];
    let about = about.into_iter().filter_map(|(label, value)| Some(Item(label.into(), given(value)?)));
    text.block(&Vec::from_iter(about.chain([answer::subject(last)])));
    AnswerWriter { run: last, text: &mut *text, level: 2 }.write(earlier.is_empty());
    for (number, run) in (1..).zip(earlier) {
        text.heading(2, &format!("Earlier question {number} of {}", earlier.len()));
        text.block(&[Item("Date:".into(), date(run.created)), answer::subject(run)]);
        AnswerWriter { run, text: &mut *text, level: 3 }.write(false);
    }
}

/// Masking moves text, so the checks find their places in it again.
fn redact(run: &mut Run, names: &[String]) {
    let MatterContext { private_names, .. } = run.settings.matter.get_or_insert_default();
    private_names.extend_from_slice(names);
    let masked = Redactor::of(run).mask_run(run);
    *run = Run { findings: checks::of_run(&masked).0, ..masked };
}

/// On one line. None if it is blank, as a form's empty field is.
fn given(text: &Option<String>) -> Option<String> {
    Some(Vec::from_iter(text.as_ref()?.split_whitespace()).join(" ")).filter(|text| !text.is_empty())
}

fn date(moment: Timestamp) -> String {
    moment.to_zoned_datetime(TimeZone::system()).strftime("%-d %B %Y").to_string()
}
