//! The options that `ask` and `chat` share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Invocation, invocation::count};
use crate::{documents, domain::Mode, driver::Question};

#[derive(Args)]
pub struct QuestionOptions {
    /// Files or folders to answer from; - is standard input
    #[arg(short, long = "file", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Continue this run's conversation
    #[arg(long, value_name = "ID")]
    follow_up: Option<String>,
    /// How to answer [default: experts; review with --council; auto with --stakes]
    #[arg(long)]
    mode: Option<Mode>,
    /// Write an answer's parts at the same time: faster, less joined up
    #[arg(long)]
    fast: bool,
    /// Let models reason before they answer
    #[arg(long, conflicts_with = "no_think")]
    think: bool,
    /// Make models answer without reasoning
    #[arg(long)]
    no_think: bool,
    /// Mask private details in the output and the record
    #[arg(long)]
    pub redact: bool,
    /// The most tokens in each answer
    #[arg(long, value_name = "N", value_parser = count(1))]
    max_tokens: Option<usize>,
    /// Fix the random draws [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Keep no record
    #[arg(long)]
    pub no_save: bool,
}

impl QuestionOptions {
    /// With no text yet.
    pub fn question(&self, Invocation { common, .. }: &Invocation) -> Result<Question> {
        Ok(Question {
            follow_up: self.follow_up.clone(),
            matter: common.matter.clone(),
            mode: self.mode,
            cabinet: common.cabinet.clone(),
            council: common.council.clone(),
            max_tokens: self.max_tokens,
            seed: self.seed,
            fast: self.fast,
            think: (self.think || self.no_think).then_some(self.think),
            redact: self.redact,
            documents: documents::read(&self.files)?,
            ..Question::default()
        })
    }
}
