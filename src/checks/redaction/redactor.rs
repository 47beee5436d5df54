//! Masks a run's text, its events and its record.

use std::{
    collections::{HashMap, HashSet},
    sync::OnceLock,
};

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    inputs::Inputs,
    kind::{Kind, Span, describe_masks, mask_spans},
    known::KnownValues,
    rules,
};
use crate::{
    domain::{Document, Run},
    regex,
};

/// It knows the private values of a run's inputs, so it also finds them where a model has repeated one without the
/// words that gave it away.
pub struct Redactor {
    known: KnownValues,
    /// See [`Inputs::rows`].
    rows: HashMap<String, Vec<Span>>,
    /// The files that masking would give one name, each with a numbered name, so that citations tell them apart.
    renamed: Vec<(String, String)>,
    /// A record refers to seats by name, so those stay even where a client's name holds the same word.
    seats: HashSet<String>,
    /// The run's documents, masked once for all its saves.
    documents: OnceLock<Vec<Document>>,
}

impl Default for Redactor {
    fn default() -> Self {
        Self::knowing(Inputs::default())
    }
}

impl Redactor {
    /// Knows all that the user wrote or gave.
    pub fn of(run: &Run) -> Self {
        let (settings, mut inputs) = (&run.settings, Inputs::default());
        if let Some(matter) = &settings.matter {
            matter.private_names.iter().for_each(|name| inputs.values.add_listed_name(name));
            inputs.values.add_whole_name(&matter.name);
        }
        let typed = json!([run.question, settings.plan, settings.earlier, settings.corrections, settings.matter]);
        strings(&typed).into_iter().for_each(|text| inputs.read_text(text));
        settings.documents.iter().for_each(|document| inputs.read_document(document));
        let redactor = Self::knowing(inputs);
        let seats = settings.seats.iter().map(|seat| seat.name.clone()).collect();
        Self { renamed: redactor.numbered_files(&settings.documents), seats, ..redactor }
    }

    pub(super) fn knowing(Inputs { values, rows }: Inputs) -> Self {
        Self {
            known: KnownValues::new(values),
            rows,
            renamed: Vec::new(),
            seats: HashSet::new(),
            documents: OnceLock::new(),
        }
    }

    fn numbered_files(&self, documents: &[Document]) -> Vec<(String, String)> {
        let parts = documents.iter().filter_map(|document| regex!(r"^(.*)(\.\w+)|^(.+)()").captures(&document.name));
        let mut files: IndexSet<_> = parts.map(|parts| parts.extract::<2>()).collect();
        // A name that was masked in an earlier turn stays as it is.
        files.sort_by_cached_key(|(file, _)| self.mask(file) != *file);
        let (mut taken, mut renamed) = (HashSet::new(), Vec::new());
        for (file, [stem, extension]) in files {
            let mut names =
                [file.to_owned()].into_iter().chain((2..).map(|count| format!("{stem} ({count}){extension}")));
            let name = names.find(|name| taken.insert(self.mask(name))).filter(|name| name != file);
            renamed.extend(name.map(|name| (file.to_owned(), name)));
        }
        renamed
    }

    pub fn mask(&self, text: &str) -> String {
        let text = self.renamed.iter().fold(text.to_owned(), |text, (file, numbered)| text.replace(file, numbered));
        let spans = [rules::find(&text), self.known.find(&text)].concat();
        if spans.is_empty() {
            return text;
        }
        let masked = mask_spans(&text, spans);
        // A mask gives a word's edge to a value that was joined to the one masked.
        mask_spans(&masked, rules::find(&masked))
    }

    /// The start of a growing text whose masking no further text can change.
    pub fn settled<'t>(&self, mut text: &'t str) -> &'t str {
        loop {
            let settled = rules::settled(text);
            let settled = self.known.begun(settled, 1).map_or(settled, |(at, _)| &settled[..at.start]);
            if settled.len() == text.len() {
                return text;
            }
            text = settled;
        }
    }

    /// The record of the run that this was made [`of`](Self::of), as anyone may see it. Only the folder that it is
    /// saved in says which matter it belongs to.
    pub fn mask_run(&self, run: &Run) -> Run {
        let mut rest = run.clone();
        let documents = std::mem::take(&mut rest.settings.documents);
        let mut masked = self.mask_all(&rest);
        let mask_documents = || documents.into_iter().map(|document| self.mask_document(document)).collect();
        masked.settings.documents = self.documents.get_or_init(mask_documents).clone();
        if let Some(matter) = &mut masked.settings.matter {
            matter.name = Kind::Name.mask().into();
            matter.private_names.clear();
        }
        masked
    }

    fn mask_document(&self, mut document: Document) -> Document {
        let passages = std::mem::take(&mut document.passages);
        let passages = passages.par_iter().map(|passage| self.mask_all(passage)).collect();
        Document { passages, ..self.mask_all(&document) }
    }

    /// Masks every string in a value, except in the fields that say what it is.
    pub fn mask_all<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        let mut json = serde_json::to_value(value).expect("a record is plain data");
        self.walk(&mut json);
        serde_json::from_value(json).expect("masking keeps a record's shape")
    }

    fn walk(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.seats.contains(text) => {}
            Value::String(text) => *text = self.mask(&self.mask_rows(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item)),
            Value::Object(fields) => {
                // A seat may have any name, so only a record's or a model's own fields are spared.
                let has = |names: [&str; 2]| names.iter().all(|name| fields.contains_key(*name));
                let is_ours = has(["created", "format"]) || has(["sha256", "path"]);
                let is_identity =
                    |name: &str| is_ours && ["id", "ancestors", "created", "sha256", "build"].contains(&name);
                let texts = fields.iter_mut().filter(|(name, field)| !is_identity(name) && !is_keyword(name, field));
                texts.for_each(|(_, field)| self.walk(field));
            }
            _ => {}
        }
    }

    fn mask_rows(&self, text: &str) -> String {
        let mask_row = |line: &str| mask_spans(line, self.rows.get(line.trim_end()).cloned().unwrap_or_default());
        text.split_inclusive('\n').map(mask_row).collect()
    }
}

/// Whether a field holds our own words or ids, such as the unit `page`, which is also a surname.
fn is_keyword(name: &str, field: &Value) -> bool {
    let fields = regex!(
        "^(?:mode|status|stakes|phase|role|stop|kind|severity|unit|key|call|before|letter|agrees_with|runs|pressure.*)$"
    );
    fields.is_match(name) && strings(field).iter().all(|text| regex!("^(?:[a-z0-9_:#+.-]+|[A-Z])$").is_match(text))
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Says which kinds of value are masked in a record. None if it is not redacted.
pub fn describe_run(record: &Run) -> Option<String> {
    record.settings.redact.then(|| describe_masks(&json!(record).to_string()))
}
