//! The part of `scripts/replay-drafts` that runs the drafting code: a call on each line in, its work on each line out.

use std::{io::Write, path::PathBuf};

use council::record::Message;
use serde_json::json;

#[derive(serde::Deserialize)]
struct Recorded {
    vocabulary: PathBuf,
    model_bytes: u64,
    draft: Option<PathBuf>,
    messages: Vec<Message>,
    reply: String,
}

fn main() -> anyhow::Result<()> {
    for line in std::io::stdin().lines() {
        let Recorded { vocabulary, model_bytes, draft, messages, reply } = serde_json::from_str(&line?)?;
        let (tokens, work) = council::internal::replay(&vocabulary, model_bytes, draft.as_deref(), &messages, &reply)?;
        writeln!(std::io::stdout(), "{}", json!({ "tokens": tokens, "work": work }))?;
    }
    Ok(())
}
