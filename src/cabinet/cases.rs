use std::{collections::HashSet, fs, path::Path, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, File, include_dir};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::overlay;
use crate::{
    domain::{AnswerKey, LEAD, Refusal, text},
    refuse,
};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/cases");

/// A question from `cases/` or a user's folder, with a rubric for a person or a key for code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The name of its file, or of its table in a file that holds several.
    #[serde(default)]
    pub id: String,
    pub title: Option<String>,
    /// What a comparison groups its results by, such as `legal`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What the case is there to show.
    #[serde(default)]
    pub tests: String,
    pub question: String,
    /// By seat; `lead` is the final answer.
    #[serde(default)]
    pub rubric: IndexMap<String, Rubric>,
    pub key: Option<AnswerKey>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rubric {
    pub must: Vec<String>,
    pub should: Vec<String>,
    pub red_flags: Vec<String>,
}

impl Case {
    pub fn built_in() -> &'static [Self] {
        static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
            let read = |file: &File<'_>| parse(file.path(), file.contents_utf8().unwrap_or_default());
            let files = FILES.files().chain(FILES.dirs().flat_map(Dir::files));
            files.flat_map(|file| read(file).expect("the built-in cases are valid")).collect()
        });
        &CASES
    }

    pub fn find(id: &str) -> Result<Self> {
        match Self::built_in().iter().find(|case| case.id == id) {
            Some(case) => Ok(case.clone()),
            None => refuse!("there is no case `{id}`; see `council cases`"),
        }
    }

    /// The cases in a file, or in a folder's `.jsonl`, `.toml` and `.txt` files with the names of whatever else it holds.
    /// Every fault is a [`Refusal`].
    pub fn read_all(path: &Path) -> Result<(Vec<Self>, Vec<String>)> {
        read_all(path).map_err(Refusal::of)
    }

    /// Whether this file holds a case on each line.
    pub fn is_json_lines(path: &Path) -> bool {
        has_extension(path, "jsonl") || has_extension(path, "ndjson")
    }

    /// The case that a run asked. One that has since been reworded no longer counts.
    pub fn asked<'a>(cases: &'a [Self], id: Option<&str>, question: &str) -> Option<&'a Self> {
        cases.iter().find(|case| id == Some(&case.id) && case.question.trim() == question)
    }

    /// Whether its rubric expects something of a seat, unlike a control's or a keyed case's.
    pub fn needs_seats(&self) -> bool {
        self.rubric.keys().any(|seat| seat != LEAD)
    }
}

fn read_all(given: &Path) -> Result<(Vec<Case>, Vec<String>)> {
    let list = || fs::read_dir(given)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let paths = if given.is_file() { Ok(vec![given.into()]) } else { list() };
    let mut paths = paths.with_context(|| format!("cannot read {}", given.display()))?;
    paths.sort();
    let (mut cases, mut ids, mut others) = (Vec::new(), HashSet::new(), Vec::new());
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(hidden) = name.strip_prefix('.') {
            others.extend(hidden.strip_suffix(".icloud").map(|file| format!("{file} (in iCloud; download it first)")));
            continue;
        }
        let read = match &path {
            path if !path.is_file() => None,
            path if Case::is_json_lines(path) => Some(text::read_json(path)?),
            path if has_extension(path, "toml") || has_extension(path, "txt") => Some(text::read_file(path)?),
            _ => None,
        };
        let Some(source) = read else {
            others.push(name.into());
            continue;
        };
        for case in parse(&path, &source).with_context(|| format!("bad case {}", path.display()))? {
            let id = &case.id;
            ensure!(ids.insert(id.clone()), "two cases are called `{id}`; one is in {name}");
            cases.push(case);
        }
    }
    let unread = if others.is_empty() { String::new() } else { format!(". Not read: {}", text::list(&others)) };
    ensure!(!cases.is_empty(), "{} holds no case; cases are .jsonl, .toml or .txt files{unread}", given.display());
    Ok((cases, others))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// A file is a bare question, one case, or a line or a table for each of several.
fn parse(path: &Path, source: &str) -> Result<Vec<Case>> {
    let stem = text::normalised(&path.file_stem().unwrap_or_default().to_string_lossy()).into_owned();
    let cases = if has_extension(path, "txt") {
        IndexMap::from([(stem, Case { question: source.trim().into(), ..Case::default() })])
    } else if Case::is_json_lines(path) {
        let lines = (1..).zip(source.lines()).filter(|(_, line)| !line.trim().is_empty());
        lines
            .map(|(number, line)| Ok((format!("{stem}-{number}"), parse_line(number, line)?)))
            .collect::<Result<_>>()?
    } else if overlay::parse::<toml::Table>(source)?.values().any(|value| value.get("question").is_some()) {
        toml::from_str(source)?
    } else {
        IndexMap::from([(stem, toml::from_str(source)?)])
    };
    let named = |(name, case): (String, Case)| {
        ensure!(!case.question.trim().is_empty(), "the question of `{name}` is empty");
        ensure!(
            case.key.iter().all(AnswerKey::is_readable),
            "no answer could match the key of `{name}`; give a number of six decimals at most, or choices of one word each"
        );
        let id = if case.id.is_empty() { name } else { case.id };
        Ok(Case { id, title: case.title.filter(|title| !title.trim().is_empty()), ..case })
    };
    cases.into_iter().map(named).collect()
}

fn parse_line(number: usize, line: &str) -> Result<Case> {
    ensure!(line.trim_start().starts_with('{'), "line {number} is no case; put one JSON object on each line");
    // The blank lines make an error name the line that it is on in the file.
    let fault = |_| text::parse_json::<Case>(&("\n".repeat(number - 1) + line));
    let case: Case = serde_json::from_str(line).or_else(fault)?;
    Ok(Case { question: text::typed(&format!("the question on line {number}"), &case.question)?, ..case })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_no_answer_could_match_is_refused() {
        for key in
            ["{ number = nan }", "{ right = 'break clause', wrong = [] }", "{ right = 'yes', wrong = ['GLP-1'] }"]
        {
            let fault = parse(Path::new("a.toml"), &format!("question = 'Why?'\nkey = {key}")).unwrap_err();
            assert!(fault.to_string().contains("no answer could match"), "{key}");
        }
    }

    fn folder(files: &[(&str, &str)]) -> Result<(Vec<Case>, Vec<String>)> {
        let folder = tempfile::tempdir()?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
        Case::read_all(folder.path())
    }

    #[test]
    fn a_folder_holds_cases_in_three_shapes_however_they_were_saved() {
        let (cases, others) = folder(&[
            ("bail a\u{300} Zu\u{308}rich.TXT", "\u{feff}Renew?\r\n\r\n"),
            ("lease.toml", "\u{feff}question = 'Lease?'\r\n[rubric.lead]\r\nmust = ['Decides']\r\n"),
            ("sums.toml", "[two]\nquestion = '1 + 1?'\nkey = { number = 2 }\n[why]\nquestion = 'Why?'"),
            ("README.md", "Ours."),
            (".DS_Store", ""),
            (".rent.toml.icloud", ""),
        ])
        .unwrap();
        let read: Vec<_> = cases.iter().map(|case| (case.id.as_str(), case.question.as_str())).collect();
        assert_eq!(read, [("bail à Zürich", "Renew?"), ("lease", "Lease?"), ("two", "1 + 1?"), ("why", "Why?")]);
        assert_eq!(cases[1].rubric["lead"].must, ["Decides"]);
        assert_eq!(others, ["rent.toml (in iCloud; download it first)", "README.md"]);
    }

    #[test]
    fn json_lines_hold_a_case_each_however_they_were_saved() {
        let lines = "\u{feff}{\"id\": \"a\", \"field\": \"tax\", \"question\": \"1 + 1?\", \"key\": {\"number\": 2}}\r\n\r\n\
                     {\"question\": \"Which?\\r\\n(A) Rent\", \"key\": {\"right\": \"A\", \"wrong\": [\"E\", \"S\"]}}";
        let (cases, _) = folder(&[("set.jsonl", lines)]).unwrap();
        let read: Vec<_> = cases.iter().map(|case| (&*case.id, case.field.as_deref(), &*case.question)).collect();
        assert_eq!(read, [("a", Some("tax"), "1 + 1?"), ("set-3", None, "Which?\n(A) Rent")]);
    }

    #[test]
    fn a_bad_folder_is_refused_with_its_fault() {
        for (files, fault) in [
            (&[][..], "holds no case"),
            (&[(".a.txt.icloud", "")], "a.txt (in iCloud"),
            (&[("a.txt", " \n")], "`a` is empty"),
            (&[("a.jsonl", "{\"question\": \"Hm?\"}\n\n{\"question\": }")], "line 3"),
            (&[("a.jsonl", "[\n{\"question\": \"Hm?\"}\n]")], "put one JSON object on each line"),
            (&[("a.toml", "questoin = 'Hm?'")], "unknown field `questoin`"),
            (&[("a.toml", "question = 'Hm?'"), ("a.txt", "Eh?")], "two cases are called `a`"),
        ] {
            let error = folder(files).unwrap_err();
            assert!(error.is::<Refusal>() && error.to_string().contains(fault), "{error}");
        }
    }
}
