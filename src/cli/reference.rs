//! Writes docs/reference/commands.md from the program's definition, and parses every command that the manual shows.

use std::{collections::HashMap, env, fs, path::Path};

use clap::{Arg, ArgAction, Command, CommandFactory, Parser, builder::PossibleValue};
use indexmap::IndexMap;
use pulldown_cmark::{Event, Tag};

use walkdir::WalkDir;

use super::Cli;
use crate::regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const PREFACE: &str = "# Commands

This page is generated from the program. A command's `--help` adds examples.

## Common options
";

/// The page so far, and the command that first described each argument.
struct Reference {
    page: String,
    described_by: HashMap<String, String>,
}

impl Reference {
    fn of(program: &Command) -> String {
        let mut reference = Self { page: PREFACE.into(), described_by: HashMap::new() };
        reference.add_arguments(program, "council");
        program.get_subcommands().for_each(|command| reference.add_command(command, command.get_name()));
        reference.page
    }

    fn add_command(&mut self, command: &Command, name: &str) {
        if command.has_subcommands() {
            for child in command.get_subcommands() {
                self.add_command(child, &format!("{name} {}", child.get_name()));
            }
            return;
        }
        let operands: String = command.get_positionals().map(|arg| format!(" {}", operand(arg))).collect();
        self.page += &format!("\n## `{name}{operands}`\n\n{}.\n", command.get_about().unwrap());
        self.add_arguments(command, name);
    }

    /// Describes the arguments that are new, and only names the options that an earlier command has too.
    fn add_arguments(&mut self, command: &Command, name: &str) {
        let mut items = String::new();
        let mut shared = IndexMap::<String, Vec<String>>::new();
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
            let Some(item) = item(arg) else { continue };
            let first = self.described_by.entry(item.clone()).or_insert_with(|| name.into());
            if first == name {
                items += &item;
            } else if let Some(long) = arg.get_long() {
                shared.entry(first.clone()).or_default().push(format!("`--{long}`"));
            }
        }
        for (first, options) in shared {
            items += &format!("- As for `{first}`: {}\n", options.join(", "));
        }
        if !items.is_empty() {
            self.page += &format!("\n{items}");
        }
    }
}

fn value_name(arg: &Arg) -> String {
    arg.get_value_names().map_or_else(|| arg.get_id().as_str().to_uppercase(), |names| names[0].to_string())
}

fn operand(arg: &Arg) -> String {
    let more = if matches!(arg.get_action(), ArgAction::Append) { "..." } else { "" };
    if arg.is_required_set() { format!("{}{more}", value_name(arg)) } else { format!("[{}{more}]", value_name(arg)) }
}

fn spelling(arg: &Arg) -> String {
    let Some(long) = arg.get_long() else { return value_name(arg) };
    let short = arg.get_short().map_or_else(String::new, |short| format!("-{short}, "));
    let value = if arg.get_action().takes_values() { format!(" {}", value_name(arg)) } else { String::new() };
    format!("{short}--{long}{value}")
}

/// The argument as an item of a list. An operand with nothing to say has none.
fn item(arg: &Arg) -> Option<String> {
    let help = arg.get_help().map(ToString::to_string);
    let default = arg.get_default_values().first().map(|value| format!("[default: {}]", value.display()));
    let choices = if arg.get_action().takes_values() { arg.get_possible_values() } else { Vec::new() };
    let (explained, bare): (Vec<_>, Vec<_>) = choices.iter().partition(|choice| choice.get_help().is_some());
    let names: Vec<_> = bare.into_iter().map(PossibleValue::get_name).collect();
    let one_of = (!names.is_empty()).then(|| format!("({})", names.join(", ")));
    let required = (arg.is_required_set() && !arg.is_positional()).then(|| "(required)".to_owned());
    let words = [help, one_of, default, required].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let explanations: String = explained.into_iter().filter_map(explanation).collect();
    let is_bare_operand = arg.is_positional() && words.is_empty();
    (!is_bare_operand).then(|| format!("- `{}`: {words}\n{explanations}", spelling(arg)))
}

fn explanation(choice: &PossibleValue) -> Option<String> {
    Some(format!("  - `{}`: {}\n", choice.get_name(), choice.get_help()?))
}

#[test]
fn the_command_reference_is_up_to_date() {
    let (path, page) = (Path::new(ROOT).join("docs/reference/commands.md"), Reference::of(&Cli::command()));
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let is_current = fs::read_to_string(&path).is_ok_and(|saved| saved == page);
    assert!(is_current, "{} is stale. Run: UPDATE_DOCS=1 scripts/test command_reference", path.display());
}

/// The `council` commands in a page's code, each without the pipes, redirections and comment around it.
fn command_lines(page: &str) -> Vec<String> {
    let code = pulldown_cmark::Parser::new(page).into_offset_iter().filter_map(|(event, range)| match event {
        Event::Code(span) => Some(span.into_string()),
        Event::Start(Tag::CodeBlock(_)) if page[range.clone()].starts_with("```sh") => Some(page[range].to_owned()),
        _ => None,
    });
    let code = code.collect::<Vec<_>>().join("\n");
    let commands = regex!(r#"(?m)(?:^(?:\w+=\S+ )*|\| |\()(council (?:"[^"]*"|[^"\n<>|#)])+)"#).captures_iter(&code);
    commands.map(|found| found[1].to_owned()).collect()
}

#[test]
fn every_command_in_the_manual_parses() {
    let docs = WalkDir::new(Path::new(ROOT).join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let pages = docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let pages = pages.chain(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)));
    let lines: Vec<_> = pages.flat_map(|path| command_lines(&fs::read_to_string(path).unwrap())).collect();
    assert!(lines.len() > 30, "only {} commands were found", lines.len());
    for line in lines {
        if let Err(error) = Cli::try_parse_from(shlex::split(&line).unwrap()) {
            panic!("{line}\n{error}");
        }
    }
}
