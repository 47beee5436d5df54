//! Keeps reviewers and the chairman from knowing who wrote what.

use regex::{Regex, escape};

use crate::domain::Council;

/// What models call themselves, whatever `models.toml` calls them.
const SELVES: &str = r"(?:AI )?(?:large )?language model|AI(?: assistant| model)?|assistant|ChatGPT|GPT|Phi|Llama|Med42|Saul|Mistral|Qwen|SmolLM|Claude|Gemini|Gemma|DeepSeek";

pub struct Anonymizer {
    /// Phrases in which the writer says who it is.
    introductions: Regex,
    /// Model names that are no ordinary word, and that the question does not use.
    names: Option<Regex>,
}

impl Anonymizer {
    pub fn new(council: &Council, question: &str) -> Self {
        let models = council.members.iter().map(|member| member.speaker.model.as_str());
        let roles = council.members.iter().filter_map(|member| member.role.as_deref());
        let spoken = |name: &str| escape(name).replace(r"s\-", "['’]?s[ -]").replace(r"\-", "[ -]?");
        // A member is told its role in the prompt's words, and never by name.
        let roles: Vec<_> = roles.map(spoken).chain(["experienced practitioner".into()]).collect();
        let models_spoken: Vec<_> = models.clone().map(spoken).collect();
        let named = |names: &str| {
            format!(
                r"(?:(?:an?|the|your) )?(?:helpful |council['’]s )?(?:{names})(?:[ -]?[0-9](?:[a-z0-9_.-]*[a-z0-9])?)?\b"
            )
        };
        let (role, model) = (named(&roles.join("|")), named(&format!("{}|{SELVES}", models_spoken.join("|"))));
        let proper_name = r"(?-i:[A-Za-z0-9-]+(?:\.ai)?(?: [A-Z][a-z]+)*)";
        let about = format!(
            r"(?:,? (?:{model}|(?:named|called|from|(?:created|trained|developed|made|built) by) {proper_name}))*"
        );
        let opening = r"(?<keep>^|[.!?:] |\n(?:- )?)";
        let phrases = [
            // Without "I", "as an assistant" is about somebody else.
            format!(
                r"{opening}(?:(?:(?:speaking |acting )?as|playing|to play|in my role as) {role}[,:] *|I (?:was|am) (?:created|trained|developed|made|built) by {proper_name}[.!]? *)"
            ),
            format!(
                r"\b(?:(?:speaking |acting )?as|playing|to play|in my role as) (?:{role}|{model}){about},? (?<tail>(?:I|my|we)\b)"
            ),
            format!(r"\bfrom {role}['’]s (?:perspective|point of view|standpoint),? *"),
            format!(r"\b(?:I am|I['’]m|my name is|my role is) (?:{role}|{model}){about}(?:,? and |[.,!;:]) *"),
        ];
        let question = question.to_lowercase();
        let telling = |name: &&str| {
            name.contains(|c: char| c.is_ascii_digit() || c == '-') && !question.contains(&name.to_lowercase())
        };
        let names: Vec<_> = models.filter(telling).map(escape).collect();
        let compile = |pattern: String| {
            Regex::new(&format!("(?i){}", pattern.replace(r"\b", r"(?-u:\b)"))).expect("the names are escaped")
        };
        Self {
            introductions: compile(phrases.join("|")),
            names: (!names.is_empty()).then(|| compile(format!(r"\b(?:{})\b", names.join("|")))),
        }
    }

    /// Removes self-identification, and leaves a mention of the same names as subject matter.
    pub fn apply(&self, text: &str) -> String {
        let text = self.introductions.replace_all(text, "$keep$tail");
        self.names.as_ref().map_or_else(|| text.to_string(), |names| names.replace_all(&text, "[a model]").into_owned())
    }
}
