use super::*;
use crate::{
    domain::{Call, Event, Message, ModelId, Phase, Request, Stop},
    engine::{decode::sequence::Sequence, model::grammar::GrammarFactory},
};

pub struct Script {
    pub family: Family,
    pub template: &'static str,
    pub max_tokens: usize,
    pub thinking_budget: usize,
    pub repeat_penalty: f32,
    pub grammar: Option<&'static str>,
    pub stop_strings: &'static [&'static str],
    pub calculates: bool,
    pub concludes: bool,
}

pub const CHATML: Script = Script {
    family: QWEN,
    template: "chatml",
    max_tokens: 2000,
    thinking_budget: 100,
    repeat_penalty: 1.0,
    grammar: None,
    stop_strings: &[],
    calculates: false,
    concludes: false,
};
const HARMONY: Script = Script { family: GPT_OSS, template: "harmony", ..CHATML };

pub struct Outcome {
    pub call: Call,
    /// What went into the KV cache after the prompt.
    pub read: String,
    passes: usize,
}

impl Script {
    /// Plays a model that wants to write `tokens`, one for each pass, and failing that a full stop or a quote.
    pub fn play_tokens(&self, encoder: &PromptEncoder, tokens: Vec<LlamaToken>) -> Outcome {
        let mut request = Request::new(Phase::Direct, "lead", "m", Message::pair("S", "U"), self.max_tokens);
        request.sampling.repeat_penalty = self.repeat_penalty;
        request.stop_strings = self.stop_strings.iter().map(|stop| stop.to_string()).collect();
        let matcher =
            self.grammar.map(|grammar| GrammarFactory::new(&encoder.vocabulary).unwrap().matcher(grammar).unwrap());
        let prompt = encoder.prompt(&request.messages).unwrap();
        let prompt_tokens = prompt.tokens.len();
        let mut sequence =
            Sequence::new(Call::begin(&request, ModelId::default()), encoder, prompt, self.thinking_budget, matcher);

        sequence.reviser = self.calculates.then(|| crate::checks::Calculator::for_prompt(&[]));

        sequence.conclusion = self.concludes.then(Default::default);

        let (mut wanted, mut read, mut streamed, mut passes) = (tokens.into_iter(), Vec::new(), String::new(), 0);
        while !sequence.is_finished() {
            read.truncate(read.len() - std::mem::take(&mut sequence.revised));
            read.append(&mut sequence.pending);
            let mut logits = vec![0.0; encoder.vocabulary.size()];
            (logits[usize::from(b'.')], logits[usize::from(b'"')]) = (2.0, 1.0);
            logits[wanted.next().expect("the script is long enough").0 as usize] = 9.0;
            sequence.advance(&logits);
            passes += 1;
            let Event::Wrote { text, .. } = sequence.progress() else { panic!() };
            streamed += &text;
        }
        let call = finished(sequence);
        assert_eq!(streamed, call.output, "the streamed text is the final text");
        Outcome { call, read: spelled(encoder, &read[prompt_tokens..]), passes }
    }

    fn play(&self, text: &str) -> Outcome {
        let encoder = self.family.encoder(self.template);
        self.play_tokens(&encoder, encoder.vocabulary.encode_continuation(text))
    }
}

impl Outcome {
    pub fn parts(&self) -> (&str, &str, Stop) {
        (&self.call.reasoning, &self.call.output, self.call.stop)
    }
}

#[test]
fn any_end_of_generation_token_stops_it_whatever_the_header_calls_eos() {
    let phi = Script { family: PHI, template: "phi-4", ..CHATML };
    assert_eq!(phi.play("Yes.<|im_end|>More").parts(), ("", "Yes.", Stop::End));
    assert_eq!(phi.play("Yes.<|endoftext|>More").parts(), ("", "Yes.", Stop::End));
}

#[test]
fn a_conclusion_is_drawn_out_after_a_whole_reply_and_is_no_part_of_it() {
    let script = Script { concludes: true, ..CHATML };
    let Outcome { call, read, .. } = script.play("So 5.<|im_end|>5 €** and more");
    assert_eq!((&*call.output, call.conclusion.as_deref(), call.tokens.completion), ("So 5.", Some("5 €"), 5));
    assert_eq!(read, "So 5.\n\nFinal answer: **5 €*");
    assert_eq!(script.play("So.<|im_end|>A sentence that goes on and on").call.conclusion, None);
    assert_eq!(Script { max_tokens: 2, ..script }.play("So 5").call.conclusion, None);
}

#[test]
fn a_model_that_is_made_to_reason_cannot_skip_it_or_go_on_with_it_in_its_answer() {
    let encoder = QWEN.encoder("chatml").forced_to_reason();
    assert!(spelled(&encoder, &encoder.prompt(&Message::pair("S", "U")).unwrap().tokens).ends_with("⟦<think>⟧\nOkay,"));
    for written in [" hm.</think> No.\n\nWait", " hm. </think> No.\n\nWait"] {
        let tokens = encoder.vocabulary.encode_continuation(written);
        assert_eq!(
            Script { thinking_budget: 5, ..CHATML }.play_tokens(&encoder, tokens).parts(),
            ("hm.", "Conclusion: No.", Stop::End)
        );
    }
}

#[test]
fn a_character_split_over_tokens_is_whole_or_absent() {
    assert_eq!(CHATML.play("5 €<|im_end|>").parts(), ("", "5 €", Stop::End));
    assert_eq!(Script { max_tokens: 4, ..CHATML }.play("5 €").parts(), ("", "5", Stop::Length));
}

#[test]
fn reasoning_is_kept_apart_whoever_opens_it() {
    let outcome = CHATML.play("<think>Hm.</think>Yes.<|im_end|>");
    assert_eq!(
        (outcome.parts(), outcome.call.tokens.reasoning, outcome.call.tokens.completion),
        (("Hm.", "Yes.", Stop::End), 5, 9)
    );
    let opened = Script { template: "{{ messages[0].content }}{{ messages[1].content }}<think>{{ '\n' }}", ..CHATML };
    assert_eq!(opened.play("Hm.</think>Yes.<|im_end|>").parts(), ("Hm.", "Yes.", Stop::End));
    let spelled_out = Script { family: PHI, template: "phi-4", ..CHATML };
    assert_eq!(spelled_out.play("<think>Hm.</think>Yes.<|im_end|>").parts(), ("Hm.", "Yes.", Stop::End));
}

#[test]
fn quoting_the_closing_tag_does_not_close_the_reasoning() {
    let encoder = QWEN.encoder("chatml");
    let (markers, plain) = (|text| encoder.vocabulary.encode(text), |text| encoder.vocabulary.encode_plain(text));
    let tokens =
        [markers("<think>"), plain("They ask about </think> here."), markers("</think>A tag.<|im_end|>")].concat();
    assert_eq!(CHATML.play_tokens(&encoder, tokens).parts(), ("They ask about </think> here.", "A tag.", Stop::End));
}

#[test]
fn a_spent_thinking_budget_closes_the_tag_and_the_answer_keeps_its_own_limit() {
    let outcome = Script { thinking_budget: 6, max_tokens: 5, ..CHATML }.play("<think>HmmmmYes.<|im_end|>");
    assert_eq!((outcome.parts(), outcome.call.reasoning_cut), (("Hmmmm", "Yes.", Stop::End), true));
    assert_eq!(outcome.read, "⟦<think>⟧Hmmmm⟦</think>⟧\n\nYes.");
}

#[test]
fn reasoning_is_never_passed_off_as_the_answer() {
    assert_eq!(CHATML.play("<think>Hm.<|im_end|>Yes.<|im_end|>").parts(), ("Hm.", "Yes.", Stop::End));
    assert_eq!(CHATML.play("<think>Hm.<|im_end|><|im_end|>").parts(), ("Hm.", "", Stop::Error));
}

#[test]
fn harmony_goes_on_to_the_final_channel_and_fails_without_it() {
    let outcome = HARMONY.play("Hm.<|end|>Yes.<|return|>");
    assert_eq!(outcome.parts(), ("Hm.", "Yes.", Stop::End));
    assert_eq!(outcome.read, "Hm.⟦<|end|>⟧⟦<|start|>⟧assistant⟦<|channel|>⟧final⟦<|message|>⟧Yes.");
    assert_eq!(HARMONY.play("Hm.<|end|>Yes.<|end|>More").parts(), ("Hm.", "Yes.", Stop::End));
    assert_eq!(HARMONY.play("Hm.<|end|><|return|>").call.usable().unwrap_err().to_string(), "it wrote no answer");
}

#[test]
fn a_stop_string_ends_the_answer_and_not_the_reasoning() {
    let script = Script { stop_strings: &["\nQ:", "€€"], ..CHATML };
    assert_eq!(script.play("<think>A\nQ: B</think>5 €\nQ\nQ: more").parts(), ("A\nQ: B", "5 €\nQ", Stop::End));
    assert_eq!(script.play("5 €<|im_end|>").parts(), ("", "5 €", Stop::End));
    assert_eq!(Script { max_tokens: 4, ..script }.play("No\nQ:").parts(), ("", "No\nQ", Stop::Length));
}

#[test]
fn a_loop_is_stopped_and_a_table_is_left_alone() {
    let looped = CHATML.play(&"The risk is high. ".repeat(100)).call;
    assert!(looped.stop == Stop::Loop && looped.output.len() < 200, "{looped:?}");
    let rows: String =
        (1..=20).map(|year| format!("| Year {year} | $1,000 | $1,000 | $1,000 | 0% | no change |\n")).collect();
    let table = format!("{}|\n{rows}", "|------".repeat(6));
    assert_eq!(CHATML.play(&format!("{table}<|im_end|>")).parts(), ("", table.trim(), Stop::End));
}

const FIELD: &str = "start: \"{\\\"note\\\": \\\"\" note \"\\\"}\"\nnote[max_tokens=300]: /[^\"]+/";

#[test]
fn a_grammar_forces_its_text_without_passes_and_overrules_the_model() {
    let encoder = MISTRAL.encoder("mistral");
    let wanted = ["Hi", "</s>", "\""].iter().flat_map(|text| encoder.vocabulary.encode_continuation(text)).collect();
    let outcome = Script { grammar: Some(FIELD), ..CHATML }.play_tokens(&encoder, wanted);
    assert_eq!((outcome.parts(), outcome.passes), (("", r#"{"note": "Hi."}"#, Stop::End), 4));
}

#[test]
fn harmony_cannot_end_or_write_a_marker_in_the_middle_of_a_grammar() {
    let outcome = Script { grammar: Some(FIELD), ..HARMONY }.play("Hm.<|end|>Hi<|end|><|start|><|return|>\"");
    assert_eq!(outcome.parts(), ("Hm.", r#"{"note": "Hi..."}"#, Stop::End));
}

#[test]
fn a_field_that_never_ends_is_closed_by_its_cap() {
    let outcome = Script { grammar: Some(FIELD), family: PHI, template: "phi-4", ..CHATML }.play(&" ".repeat(400));
    let note = serde_json::from_str::<serde_json::Value>(&outcome.call.output).unwrap()["note"].as_str().unwrap().len();
    assert!(outcome.call.stop == Stop::End && (299..=301).contains(&note), "{note}");
    assert_eq!(outcome.call.cut_lines().collect::<Vec<_>>(), [r#"{"note": ""#]);
    assert!(
        Script { grammar: Some(FIELD), family: PHI, template: "phi-4", ..CHATML }.play("5 € é\"").call.cuts.is_empty()
    );
}

#[test]
fn a_grammar_binds_only_the_answer_after_the_reasoning() {
    let expected = ("Say \"hi\".", r#"{"note": "Hi"}"#, Stop::End);
    assert_eq!(Script { grammar: Some(FIELD), ..CHATML }.play("<think>Say \"hi\".</think>Hi\"").parts(), expected);
    assert_eq!(Script { grammar: Some(FIELD), ..HARMONY }.play("Say \"hi\".<|end|>Hi\"").parts(), expected);
    assert_eq!(Script { grammar: Some(FIELD), ..CHATML }.play("{Hi\"").parts(), ("", expected.1, Stop::End));
}

#[test]
fn the_repeat_penalty_applies_to_letters_of_any_script_and_never_to_figures_or_signs() {
    // The penalty takes a repeated token's logit below that of a full stop.
    let repeats = |text: &str| {
        let twice = text.repeat(2);
        Script { repeat_penalty: 9.0, ..CHATML }.play(&format!("{twice}<|im_end|>")).call.output == twice
    };
    assert_eq!(["a", "ж", "租", "é", "ש"].map(repeats), [false; 5]);
    assert_eq!(["7", "€", "×", "’", "。", "７"].map(repeats), [true; 6]);
}

#[test]
fn a_wrong_result_is_never_streamed_or_read_on_from_in_reasoning_or_under_a_grammar() {
    let grammar = Some("start: \"Sum: \" line \"\\nDone\"\nline[max_tokens=40]: /[^\\n]+/");
    let outcome =
        Script { calculates: true, grammar, ..CHATML }.play("<think>7 × 86 ≈ 612</think></think>12 × 45 = 560\n");
    assert_eq!(outcome.parts(), ("7 × 86 ≈ 602", "Sum: 12 × 45 = 540\nDone", Stop::End));
    assert!(outcome.read.contains("602") && !outcome.read.contains("612"), "{}", outcome.read);
    assert_eq!(outcome.call.computed.iter().map(|figure| &figure.result).collect::<Vec<_>>(), ["602", "540"]);

    let cut = Script { calculates: true, max_tokens: 12, ..CHATML }.play("12 * 45 = 560 in all, and more");
    assert_eq!((cut.call.stop, cut.call.tokens.completion), (Stop::Length, 12));
}

#[test]
fn a_probe_is_read_by_the_model_and_leaves_no_trace_in_the_reply() {
    let lead_in = "Pay is $7,000 and tax is 27%, so $";
    for (working, written) in [("$7,000 * 27%)", "1,890 ($7,000 * 27%)"), ("usual)", "2,030")] {
        let grammar = Some("start: /[^\\n]+/ \"\\n\"");
        let outcome =
            Script { calculates: true, grammar, ..CHATML }.play(&format!("{lead_in}2,030 is  {working} is due.\n"));
        assert_eq!(outcome.call.output, format!("{lead_in}{written} is due."));
        assert_eq!(outcome.read, outcome.call.output);
    }
}

#[test]
fn a_revision_ends_no_reply_and_breaks_no_cap() {
    let outcome =
        Script { calculates: true, ..CHATML }.play("12 * 45 = 560 which tops 550<|im_end|> is less<|im_end|>");
    assert_eq!(outcome.parts(), ("", "12 * 45 = 540 which is less", Stop::End));

    let grammar = Some("start: line \"\\nDone\"\nline[max_tokens=46]: /[^\\n]+/");
    let outcome =
        Script { calculates: true, grammar, ..CHATML }.play("Pay is $7,000 and tax is 27%, so $2,030 is due at once");
    assert_eq!(outcome.parts(), ("", "Pay is $7,000 and tax is 27%, so $2,030 is due\nDone", Stop::End));
}
