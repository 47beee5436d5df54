//! Each way that templates have of showing reasoning, with markers that no real model uses.

use super::{
    generation::{CHATML, Outcome, Script},
    *,
};
use crate::{
    cabinet::ReasoningMarkers,
    domain::{Message, Stop},
    engine::model::reasoning::markers_of,
};

const MARKED: Family = Family {
    control: &["<|im_start|>", "<|im_end|>", "<mull>", "</mull>", "<|lane>", "<lane|>"],
    user_defined: &["<|say|>", "<|said|>"],
    ..PLAIN
};

/// A template that writes `reply` for the assistant's message `m`, and `prompt` to ask for one.
fn template(reply: &str, prompt: &str) -> String {
    format!(
        "{{% for m in messages %}}<|im_start|>{{{{ m.role }}}}:{{% if m.role == 'assistant' %}}{reply}{{% else %}}\
         {{{{ m.content }}}}{{% endif %}}<|im_end|>{{% endfor %}}\
         {{% if add_generation_prompt %}}<|im_start|>assistant:{prompt}{{% endif %}}"
    )
}

/// A template's two parts, and the markers that they show.
const STYLES: [(&str, &str, [&str; 4]); 11] = [
    ("<mull>{{ m.reasoning_content }}</mull> {{ m.content }}", "", ["<mull>", "</mull>", " ", ""]),
    // The prompt opens the reasoning.
    ("<mull>{{ m.thinking }}</mull>{{ m.content }}", "<mull>", ["<mull>", "</mull>", "", ""]),
    // The prompt closes it, unless a variable that we do not know is set.
    (
        "<mull>{{ m.reasoning }}</mull>{{ m.content }}",
        "<mull>{{ '' if deep else '</mull>' }}",
        ["<mull>", "</mull>", "", ""],
    ),
    // It is a chunk of the content, and its markers are ordinary text.
    (
        "{% if m.content is string %}{{ m.content }}{% else %}[HM]{{ m.content[0].thinking }}[/HM]\
         {{ m.content[1].text }}{% endif %}",
        "",
        ["[HM]", "[/HM]", "", ""],
    ),
    // It is shown only before a tool call, under a label, and has a switch.
    (
        "{% if m.tool_calls %}<|lane>notes {{ m.reasoning }}<lane|><call>{% endif %}{{ m.content }}",
        "{% if not enable_thinking %}<|lane>notes <lane|>{% endif %}",
        ["<|lane>notes ", "<lane|>", "", ""],
    ),
    // Only the switch shows it.
    (
        "{{ m.content }}",
        "{{ '' if enable_thinking else '<|lane>notes <lane|>' }}",
        ["<|lane>notes ", "<lane|>", "", ""],
    ),
    // It is only ever stripped.
    ("{{ m.content.split('</thought>')[-1] }}", "{{ '<thought>' }}", ["<thought>", "</thought>", "\n\n", ""]),
    // The answer is wrapped.
    (
        "{% if m.reasoning %}<mull>{{ m.reasoning }}</mull>{% endif %}<|say|>{{ m.content }}<|said|>",
        "",
        ["<mull>", "</mull>", "<|say|>", "<|said|>"],
    ),
    (
        "{% if m.reasoning %}<mull>{{ m.reasoning }}</mull>{% endif %}<out>{{ m.content }}</out>",
        "{{ '<out>' if enable_thinking is false }}",
        ["<mull>", "</mull>", "<out>", "</out>"],
    ),
    // Each is a turn of its own, as in harmony.
    (
        "{% if m.reasoning %} aside<|say|>{{ m.reasoning }}<|said|><|im_start|>assistant:{% endif %} aloud<|say|>\
         {{ m.content }}<|said|>",
        "",
        [" aside<|say|>", "<|said|>", "<|im_start|>assistant: aloud<|say|>", "<|said|>"],
    ),
    // There are no tags at all.
    (
        "{% if m.reasoning %}{{ m.reasoning }}\nIn short:\n{% endif %}{{ m.content }}",
        "Working:",
        ["Working:", "In short:", "\n", ""],
    ),
];

fn encoder(source: &str, thinking: Option<bool>) -> PromptEncoder {
    PromptEncoder::new(MARKED.encoder("chatml").vocabulary, source, thinking).unwrap()
}

fn play(script: &Script, encoder: &PromptEncoder, text: &str) -> Outcome {
    script.play_tokens(encoder, encoder.vocabulary.encode_continuation(&format!("{text}<|im_end|>")))
}

fn prompt_end(encoder: &PromptEncoder) -> String {
    let prompt = spelled(encoder, &encoder.prompt(&Message::pair("S", "U")).unwrap().tokens).replace(['⟦', '⟧'], "");
    prompt.split_once("U<|im_end|><|im_start|>assistant:").unwrap().1.into()
}

#[test]
fn markers_are_read_off_a_template_however_it_shows_them() {
    for (reply, prompt, [open, close, bridge, end]) in STYLES {
        assert_eq!(markers_of(&template(reply, prompt)), Some(ReasoningMarkers::new(open, close, bridge, end)));
    }
    let asks = format!("End with [BEGIN REPLY] ... [END REPLY].{}", template("{{ m.content }}", ""));
    assert_eq!(markers_of(&asks), Some(ReasoningMarkers::new("", "[BEGIN REPLY]", "\n", "[END REPLY]")));
}

#[test]
fn a_template_with_no_reasoning_shows_none_whatever_it_resembles() {
    for name in ["phi-4", "chatml", "llama-3", "mistral"] {
        assert_eq!(markers_of(&ChatTemplate::source_for(Some(name), None).unwrap()), None);
    }
    assert_eq!(markers_of(&template("{{ m.content }}", "")), None);
    assert_eq!(
        markers_of(
            "{% for m in messages %}<|start|>{{ m.role }}<|message|>{{ m.content }}{% endfor %}\
                           <|start|>assistant<|message|>"
        ),
        None
    );
}

#[test]
fn thinking_and_its_budget_and_grammars_work_with_any_markers() {
    let (brief, bound) =
        (Script { thinking_budget: 3, ..CHATML }, Script { grammar: Some("start: /[A-Z][a-z]+/ \".\""), ..CHATML });
    for (reply, prompt, [open, close, bridge, end]) in STYLES {
        let [on, off] = [true, false].map(|thinking| encoder(&template(reply, prompt), Some(thinking)));
        assert_eq!(prompt_end(&on), open);
        let whole = play(&CHATML, &on, &format!("Hm.{close}Yes.{end}"));
        assert_eq!(whole.parts(), ("Hm.", "Yes.", Stop::End), "{reply}");
        assert_eq!(play(&bound, &on, &format!("1 + 1{close}Yes.")).parts(), ("1 + 1", "Yes.", Stop::End));

        let cut = play(&brief, &on, &format!("Hm,Yes.{end}"));
        assert_eq!(cut.parts(), ("Hm,", "Yes.", Stop::End));
        assert!(cut.read.replace(['⟦', '⟧'], "").starts_with(&format!("Hm,{close}{bridge}Yes.")), "{}", cut.read);

        let last = if bridge.trim().is_empty() { close } else { bridge };
        assert!(prompt_end(&off).trim_end().ends_with(last), "{}", prompt_end(&off));
        assert_eq!(play(&CHATML, &off, &format!("Yes.{end}")).parts(), ("", "Yes.", Stop::End));
        assert_eq!(play(&bound, &off, "Yes.").parts(), ("", "Yes.", Stop::End));
    }
}

#[test]
fn a_model_that_is_left_to_itself_answers_cleanly() {
    for (reply, prompt, [open, close, _, end]) in STYLES {
        let encoder = encoder(&template(reply, prompt), None);
        let own_opener = if prompt_end(&encoder) == open { "" } else { open };
        let outcome = play(&CHATML, &encoder, &format!("{own_opener}Hm.{close}Yes.{end}"));
        assert_eq!(outcome.parts(), ("Hm.", "Yes.", Stop::End), "{reply}");
    }
}

#[test]
fn an_opener_of_several_tokens_is_allowed_before_a_grammar() {
    let (encoder, grammar) = (encoder(&template(STYLES[4].0, ""), None), Some("start: \"Ye\" /[a-z]/"));
    let outcome = play(&Script { grammar, ..CHATML }, &encoder, "<|lane>notes Hm.<lane|>s");
    assert_eq!(outcome.parts(), ("Hm.", "Yes", Stop::End));
}

#[test]
fn a_wrapper_is_kept_out_of_the_answer_of_a_model_that_never_reasons() {
    let encoder = encoder(&template("<|say|>{{ m.content }}<|said|>", ""), None);
    assert_eq!(prompt_end(&encoder), "<|say|>");
    assert_eq!(play(&CHATML, &encoder, "Yes.<|said|>More").parts(), ("", "Yes.", Stop::End));
}
