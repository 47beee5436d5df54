//! Ollama keeps a chat template beside the GGUF, in Go's syntax, so the file itself may have none.

use anyhow::{Context, Result};
use gotmpl::{Template, Value, tmap};
use serde_json::json;

/// They stand for the messages and the reply while the template runs. These code points are never in text.
const SYSTEM: &str = "\u{fdd0}";
const USER: &str = "\u{fdd1}";
const REPLY: &str = "\u{fdd2}";

/// A Jinja template that writes what `source` does. A fault is raised only if the template is used.
pub fn to_jinja(source: &str) -> String {
    translate(source).unwrap_or_else(|fault| {
        format!("{{{{ raise_exception({}) }}}}", json!(format!("Ollama's template for it failed: {fault:#}")))
    })
}

/// A prompt is one user turn, with or without a system turn, so two runs give all that the template can write.
fn translate(source: &str) -> Result<String> {
    let template = Template::new("chat")
        .func("json", |_| Ok(Value::Nil))
        .func("currentDate", |_| Ok(Value::String(jiff::ZonedDateTime::now().date().to_string().into())))
        .parse(source)?;
    let (alone, paired) = (prompt(&template, "")?, prompt(&template, SYSTEM)?);
    // A template with no place for a system turn gets that text at the start of the user's.
    let paired = if paired.contains(SYSTEM) { paired } else { alone.replace(USER, &format!("{SYSTEM}\n\n{USER}")) };
    Ok(format!("{{{{ ({}) if messages | length > 1 else ({}) }}}}", expression(&paired), expression(&alone)))
}

/// What the template writes before the reply.
fn prompt(template: &Template, system: &str) -> Result<String> {
    let turns = [("system", system), ("user", USER)].into_iter().filter(|(_, content)| !content.is_empty());
    let messages: Vec<_> = turns.map(|(role, content)| tmap! { "Role" => role, "Content" => content }).collect();
    let values = tmap! { "System" => system, "Prompt" => USER, "Response" => REPLY, "Messages" => messages };
    let written = template.execute_to_string(&values)?;
    let prompt = written.split(REPLY).next().filter(|prompt| prompt.contains(USER));
    Ok(prompt.context("it leaves out the user's text")?.into())
}

/// A Jinja expression for `prompt`, with the messages where their stand-ins are.
fn expression(prompt: &str) -> String {
    let literal = json!(prompt).to_string();
    literal.replace(SYSTEM, r#"" ~ messages[0].content ~ ""#).replace(USER, r#"" ~ messages[-1].content ~ ""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str, contents: &[&str]) -> String {
        let messages: Vec<_> = contents.iter().map(|content| minijinja::context! { content => *content }).collect();
        minijinja::Environment::new().render_str(&to_jinja(source), minijinja::context! { messages }).unwrap()
    }

    #[test]
    fn a_template_of_one_exchange_ends_where_the_reply_begins() {
        let source = "{{ if .System }}<s>\"{{ .System }}\"\\\n{{ end }}{% u %}{{ .Prompt }}\n<a>{{ .Response }}</a>";
        assert_eq!(render(source, &["S", "{{ U }}"]), "<s>\"S\"\\\n{% u %}{{ U }}\n<a>");
        assert_eq!(render(source, &["U"]), "{% u %}U\n<a>");
    }

    #[test]
    fn a_template_may_loop_over_the_messages() {
        let source = r#"{{- if .Tools }}{{ json .Tools }}{{ end }}
            {{- range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}
            {{- if .ToolCalls }}?{{ else if eq .Role "system" }}[{{ .Content }}]{{ else }}({{ .Content }}){{ end }}
            {{- if and $last (ne .Role "assistant") }}>{{ if and $.IsThinkSet (not $.Think) }}!{{ end }}{{ end }}
            {{- end }}"#;
        assert_eq!(render(source, &["S", "U"]), "[S](U)>");
    }

    #[test]
    fn the_system_text_is_never_lost() {
        assert_eq!(render("Q: {{ .Prompt }} A:", &["S", "U"]), "Q: S\n\nU A:");
        assert!(to_jinja("{{ .System }}").contains("leaves out the user's text"));
        assert!(to_jinja("{{ if }").starts_with("{{ raise_exception("));
    }
}
