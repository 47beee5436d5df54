//! Chat templates: messages in, the model's prompt text out.

use std::{path::Path, str::FromStr};

use anyhow::{Context, Result, ensure};
use minijinja::{
    Environment, Error, ErrorKind, Value, context,
    syntax::SyntaxConfig,
    value::{Kwargs, Serde},
};
use serde::Serialize;
use strum::VariantNames;

use crate::{
    cabinet::TemplateName,
    domain::{Message, Role, text},
    regex,
};

/// A template comes with a downloaded file, so it may not run for ever.
const FUEL: u64 = 200_000;
/// The variable by which a template turns its model's reasoning on or off.
pub const THINKING_SWITCH: &str = "enable_thinking";

pub struct ChatTemplate {
    environment: Environment<'static>,
    source: String,
    /// The template raises on a system turn, so that text opens the user's turn instead.
    folds_system: bool,
}

impl ChatTemplate {
    /// The text of the `configured` template, or else of the file's own.
    pub fn source_for(configured: Option<&str>, own: Option<&str>) -> Result<String> {
        let Some(configured) = configured else {
            return own.map(String::from).with_context(|| format!("the file has no chat template; {}", remedy()));
        };
        Ok(match TemplateName::from_str(configured) {
            Ok(TemplateName::Phi4) => include_str!("templates/phi-4.jinja").into(),
            Ok(TemplateName::ChatMl) => include_str!("templates/chatml.jinja").into(),
            Ok(TemplateName::Llama3) => include_str!("templates/llama-3.jinja").into(),
            Ok(TemplateName::Mistral) => include_str!("templates/mistral.jinja").into(),
            Ok(TemplateName::Harmony) => include_str!("templates/harmony.jinja").into(),
            Err(_) => text::read_file(Path::new(configured))?,
        })
    }

    /// Compiles a template, and refuses one that would lose a message.
    pub fn new(source: &str, bos_token: &str, eos_token: &str, thinking: Option<bool>) -> Result<Self> {
        let broken = || format!("its chat template does not work; {}", remedy());
        let mut environment = environment()?;
        environment.add_global("bos_token", bos_token.to_owned());
        environment.add_global("eos_token", eos_token.to_owned());
        thinking.into_iter().for_each(|thinking| environment.add_global(THINKING_SWITCH, thinking));
        // `generation` blocks only mark text for training. An `if` keeps their white-space control.
        let source = regex!(r"(\{%-?\s*)generation(\s*-?%\})").replace_all(source, "${1}if true${2}");
        let source = regex!(r"(\{%-?\s*)endgeneration(\s*-?%\})").replace_all(&source, "${1}endif${2}").into_owned();
        environment.add_template_owned("chat", source.clone()).with_context(broken)?;

        let mut template = Self { environment, source, folds_system: false };
        let probe = Message::pair("probe-system-text", "probe-user-text");
        template.folds_system = template.render(&probe).is_err();
        let rendered = template.render(&probe).with_context(broken)?;
        for Message { role, content } in &probe {
            ensure!(rendered.contains(content), "its chat template leaves out the {role} text; {}", remedy());
        }
        Ok(template)
    }

    pub fn mentions(&self, marker: &str) -> bool {
        self.source.contains(marker)
    }

    /// The prompt, up to where the assistant's reply begins.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let messages = match messages {
            [system, user] if self.folds_system && system.role == Role::System => {
                &[Message { role: Role::User, content: format!("{}\n\n{}", system.content, user.content) }][..]
            }
            _ => messages,
        };
        self.render_any(messages, true)
    }

    /// Messages of any role and shape.
    pub fn render_any(&self, messages: &[impl Serialize], add_generation_prompt: bool) -> Result<String> {
        let values = context! { messages => Value::from(Serde(messages)), add_generation_prompt };
        Ok(self.environment.get_template("chat")?.render(values)?)
    }
}

fn remedy() -> String {
    format!("set `template` in models.toml to one of {}, or a file", text::list(TemplateName::VARIANTS))
}

/// Jinja as the `transformers` library sets it up, which is what model makers write for.
fn environment() -> Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let invalid = |cause: String| Error::new(ErrorKind::InvalidOperation, cause);
    environment.add_function("raise_exception", move |message: String| Err::<Value, _>(invalid(message)));
    environment.add_function("strftime_now", move |format: String| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(|error| invalid(error.to_string()))
    });
    // The built-in filter escapes HTML. Layout options only concern tool definitions, which are never sent.
    environment.add_filter("tojson", move |value: Value, _layout: Kwargs| {
        serde_json::to_string(&value).map_err(|error| invalid(error.to_string()))
    });
    Ok(environment)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str) -> Result<String> {
        ChatTemplate::new(source, "BOS", "EOS", None)?.render(&Message::pair("S", "U <b>"))
    }

    #[test]
    fn each_built_in_template_renders_its_format() {
        let built_in = |name| render(&ChatTemplate::source_for(Some(name), None).unwrap()).unwrap().replace(" <b>", "");
        assert_eq!(
            built_in("phi-4"),
            "<|im_start|>system<|im_sep|>S<|im_end|><|im_start|>user<|im_sep|>U<|im_end|><|im_start|>assistant<|im_sep|>"
        );
        assert_eq!(
            built_in("chatml"),
            "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nU<|im_end|>\n<|im_start|>assistant\n"
        );
        assert_eq!(
            built_in("llama-3"),
            "BOS<|start_header_id|>system<|end_header_id|>\n\nS<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nU<|eot_id|>\
             <|start_header_id|>assistant<|end_header_id|>\n\n"
        );
        assert_eq!(built_in("mistral"), "BOS[INST] S\n\nU [/INST]");
        let harmony = built_in("harmony");
        assert!(harmony.starts_with("<|start|>system<|message|>You are"), "{harmony}");
        assert!(harmony.ends_with(
            "for every message.<|end|><|start|>developer<|message|># Instructions\n\nS<|end|>\
             <|start|>user<|message|>U<|end|><|start|>assistant"
        ));
    }

    #[test]
    fn a_template_that_raises_on_a_system_turn_gets_it_folded_in() {
        let source = "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}[{{ m.content }}]{% endfor %}";
        assert_eq!(render(source).unwrap(), "[S\n\nU <b>]");
    }

    #[test]
    fn a_missing_lossy_broken_or_endless_template_is_refused() {
        let cause = |result: Result<String>| format!("{:#}", result.unwrap_err());
        assert!(cause(ChatTemplate::source_for(None, None)).contains("no chat template; set `template`"));
        assert!(cause(render("{{ messages[-1].content }}")).contains("leaves out the system text"));
        let configured = ChatTemplate::source_for(Some("chatml"), Some("{{ messages[-1].content }}")).unwrap();
        assert!(render(&configured).unwrap().contains("system\nS"));
        assert!(cause(render("{% for")).contains("does not work"));
        assert!(
            cause(render("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"))
                .contains("fuel")
        );
    }

    #[test]
    fn templates_written_for_transformers_work() {
        let source = "{% for m in messages %}\n  {% generation %}\n{{ m['content'].strip() | tojson(ensure_ascii=false) }}\
                      {% endgeneration %}\n{% endfor %}{{ strftime_now('%Y') | length }}{{ eos_token }}";
        assert_eq!(render(source).unwrap(), r#""S""U <b>"4EOS"#);
    }
}
