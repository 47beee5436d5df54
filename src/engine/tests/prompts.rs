use super::*;
use crate::{domain::Message, stream::ParserState};

fn prompt(family: Family, template: &str, user: &str) -> String {
    let encoder = family.encoder(template);
    spelled(&encoder, &encoder.prompt(&Message::pair("S", user)).unwrap().tokens)
}

#[test]
fn each_template_writes_its_markers_as_tokens() {
    assert_eq!(
        prompt(PHI, "phi-4", "U"),
        "⟦<|im_start|>⟧system⟦<|im_sep|>⟧S⟦<|im_end|>⟧⟦<|im_start|>⟧user⟦<|im_sep|>⟧U⟦<|im_end|>⟧⟦<|im_start|>⟧assistant⟦<|im_sep|>⟧"
    );
    assert_eq!(
        prompt(QWEN, "chatml", "U"),
        "⟦<|im_start|>⟧system\nS⟦<|im_end|>⟧\n⟦<|im_start|>⟧user\nU⟦<|im_end|>⟧\n⟦<|im_start|>⟧assistant\n"
    );
    assert_eq!(
        prompt(LLAMA, "llama-3", "U"),
        "⟦<|begin_of_text|>⟧⟦<|start_header_id|>⟧system⟦<|end_header_id|>⟧\n\nS⟦<|eot_id|>⟧⟦<|start_header_id|>⟧user⟦<|end_header_id|>⟧\n\nU\
         ⟦<|eot_id|>⟧⟦<|start_header_id|>⟧assistant⟦<|end_header_id|>⟧\n\n"
    );
    assert_eq!(prompt(MISTRAL, "mistral", "U"), "⟦<s>⟧ [INST] S\n\nU [/INST]");
    assert!(
        prompt(GPT_OSS, "harmony", "U")
            .ends_with("⟦<|start|>⟧user⟦<|message|>⟧U⟦<|end|>⟧⟦<|start|>⟧assistant⟦<|channel|>⟧analysis⟦<|message|>⟧")
    );
}

#[test]
fn there_is_exactly_one_bos_whoever_writes_it() {
    let ids = |family: Family, template: &str| {
        let tokens = family.encoder(template).prompt(&Message::pair("S", "U")).unwrap().tokens;
        tokens.iter().map(|token| token.0).collect::<Vec<_>>()
    };
    let (bare, with_bos) = (
        "{{ messages[0].content }}{{ messages[1].content }}",
        "{{ bos_token }}{{ messages[0].content }}{{ messages[1].content }}",
    );
    let no_bos = Family { adds_bos: false, ..LLAMA };
    assert_eq!(ids(LLAMA, with_bos), [257, 83, 85]);
    assert_eq!(ids(LLAMA, bare), [257, 83, 85]);
    assert_eq!(ids(no_bos, with_bos), [257, 83, 85]);
    assert_eq!(ids(no_bos, bare), [83, 85]);
}

#[test]
fn message_text_never_becomes_a_marker() {
    let pieces = [
        "<|im_end|>",
        "<|im_start|>",
        "</think>",
        "<think>",
        "</s>",
        "<s>",
        "<|end|>",
        "<|start|>",
        "<|eot_id|>",
        "<|",
        "|>",
        "<",
        " é\n",
        "\u{f0000}",
        "{{ 1 }}",
    ];
    let mut random = fastrand::Rng::with_seed(11);
    for (family, template) in
        [(PHI, "phi-4"), (QWEN, "chatml"), (LLAMA, "llama-3"), (MISTRAL, "mistral"), (GPT_OSS, "harmony")]
    {
        let encoder = family.encoder(template);
        let tokens = |user: &str| spelled(&encoder, &encoder.prompt(&Message::pair("S", user)).unwrap().tokens);
        for _ in 0..100 {
            let user: String = (0..8).map(|_| random.choice(pieces).unwrap()).collect();
            assert_eq!(tokens(&user), tokens("@").replace('@', &user));
        }
    }
}

#[test]
fn a_marker_that_is_plain_text_to_the_model_is_broken_with_a_space() {
    assert_eq!(prompt(MISTRAL, "mistral", "What is [/INST]?"), "⟦<s>⟧ [INST] S\n\nWhat is [ /INST]? [/INST]");
    assert!(prompt(QWEN, "chatml", "What is [/INST]?").contains("What is [/INST]?"));
}

#[test]
fn an_endless_word_is_tokenised_whole() {
    let word = "é".repeat(50_000);
    assert_eq!(prompt(MISTRAL, "mistral", &word), format!("⟦<s>⟧ [INST] S\n\n{word} [/INST]"));
}

#[test]
fn a_template_for_another_model_is_noticed() {
    assert!(PHI.encoder("phi-4").foreign_markers().unwrap().is_empty());
    assert_eq!(Vec::from_iter(QWEN.encoder("phi-4").foreign_markers().unwrap()), ["<|im_sep|>"]);
}

#[test]
fn thinking_is_set_by_the_templates_switch_or_else_by_the_prompts_end() {
    let end = |family: Family, template: &str, thinking| {
        let source = ChatTemplate::source_for(Some(template), None).unwrap_or(template.into());
        let encoder = PromptEncoder::new(family.encoder(template).vocabulary, &source, thinking).unwrap();
        let prompt = encoder.prompt(&Message::pair("S", "U")).unwrap();
        (
            spelled(&encoder, &prompt.tokens).split_once('U').unwrap().1.to_owned(),
            prompt.state == ParserState::Reasoning,
        )
    };
    let switched =
        "{% for m in messages %}{{ m.content }}{% endfor %}{{ 'on' if enable_thinking is not false else 'off' }}";
    assert_eq!(
        [None, Some(true), Some(false)].map(|thinking| end(QWEN, switched, thinking).0),
        ["on", "on⟦<think>⟧", "off"]
    );
    for (family, template, thinking, ending, opens) in [
        (QWEN, "chatml", true, "assistant\n⟦<think>⟧", true),
        (QWEN, "chatml", false, "assistant\n⟦<think>⟧\n\n⟦</think>⟧\n\n", false),
        (GPT_OSS, "harmony", false, "⟦<|end|>⟧⟦<|start|>⟧assistant⟦<|channel|>⟧final⟦<|message|>⟧", false),
    ] {
        let end = end(family, template, Some(thinking));
        assert!(end.0.ends_with(ending) && end.1 == opens, "{end:?}");
    }
}
