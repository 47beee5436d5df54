//! Puts a recorded reply through the drafting code, to count what it would have cost. Only the draft model runs.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use llama_cpp_2::model::{LlamaModel, params::LlamaModelParams};

use super::{
    cost_model::Costs,
    draft_model::DraftModel,
    pricing::Pricing,
    speculator::{Drafts, ReplySoFar, Speculator},
};
use crate::{
    domain::{Cancel, Message, Work},
    engine::{
        llama::{
            context::{Context, ContextSize, draft_tree::DraftToken},
            ffi,
        },
        model::{chat_template::ChatTemplate, header::Header, prompt::PromptEncoder, vocabulary::Vocabulary},
        system::hardware::Hardware,
    },
};

/// The reply's tokens, and the work of writing them on a device whose speed its memory bandwidth sets.
/// The writer has the `vocabulary` of that GGUF, and reads `model_bytes` in a pass. `draft` is a draft model's GGUF.
pub fn replay(
    vocabulary: &Path,
    model_bytes: u64,
    draft: Option<&Path>,
    messages: &[Message],
    reply: &str,
) -> Result<(usize, Work)> {
    let (vocabulary, loaded) = (Vocabulary::load(vocabulary)?, draft.map(load).transpose()?);
    let prompt: Vec<_> = messages.iter().flat_map(|message| vocabulary.encode_plain(&message.content)).collect();
    let tokens = [&prompt[..], &vocabulary.encode_plain(reply)].concat();
    let size = DraftModel::context_size(ContextSize { sequences: 1, tokens: tokens.len() });
    let draft_model = loaded.as_ref().map(|(weights, encoder, bytes)| {
        anyhow::Ok(DraftModel::new(Context::new(weights, size, Hardware::detect()?.default_params())?, encoder, *bytes))
    });
    let costs = Costs::of_bandwidth(model_bytes, loaded.as_ref().map(|(.., bytes)| *bytes));
    let mut speculator = Speculator::new(&vocabulary, Pricing::Assumed(costs), draft_model.transpose()?);

    // The prefill gives the first token.
    let (mut written, mut work) = (prompt.len() + 1, Work::default());
    while written < tokens.len() {
        let so_far = ReplySoFar {
            seq_id: 0,
            messages,
            tokens: tokens[..written].into(),
            prompt_tokens: prompt.len(),
            matcher: None,
        };
        let Drafts { trees, bytes } = speculator.draft(vec![so_far], 1, costs, &Cancel::default())?;
        let path = tokens[written..].iter().scan(None, |last, token| {
            *last = DraftToken::child(&trees[0], *last, *token);
            *last
        });
        let accepted = path.count();
        written = tokens.len().min(written + accepted + 1);
        speculator.update(0, &tokens[..written]);
        work = Work {
            passes: work.passes + 1.0,
            bytes: work.bytes + model_bytes + bytes,
            drafted: work.drafted + trees[0].len(),
            accepted: work.accepted + accepted,
        };
    }
    Ok((tokens.len() - prompt.len(), work))
}

fn load(draft: &Path) -> Result<(LlamaModel, PromptEncoder, u64)> {
    let header = Header::read(&[draft.into()])?;
    let template = ChatTemplate::source_for(None, header.chat_template.as_deref())?;
    let encoder = PromptEncoder::new(Arc::new(Vocabulary::load(draft)?), &template, None)?;
    let weights = ffi::attempt("cannot load the draft model", || {
        LlamaModel::load_from_file(ffi::backend(), draft, &LlamaModelParams::default())
    });
    Ok((weights?, encoder, header.shape.pass_bytes))
}
