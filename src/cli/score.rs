use std::{
    io::{self, BufRead},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use serde::{Deserialize, Serialize};

use super::{Exit, Invocation, output, sweeps};
use crate::{
    bench::score::{self, Sheet},
    domain::{Refusal, text},
    runs::{Comparison, Mark, Marks, Met, Sweeps},
};

const EXAMPLES: &str = "Examples:
  council bench score                        mark the newest sweep's answers, a line at a time
  council bench score --json > sheets.json   for another marker, who sets each \"met\" to \"yes\", \"no\" or \"n/a\"
  council bench score --import sheets.json";

const KEYS: &str = "y: it does, n: it does not, -: does not apply, b: back, s: skip this answer, q: quit";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ScoreArgs {
    /// The sweep to mark
    #[arg(long, value_name = "ID", default_value = "last")]
    sweep: String,
    /// Include answers that are already marked
    #[arg(long)]
    again: bool,
    /// Take the marks from sheets that --json printed
    #[arg(long, value_name = "FILE", conflicts_with = "again")]
    import: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Sheets {
    sheets: Vec<Sheet>,
}

impl ScoreArgs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (home, json) = (&invocation.home, invocation.common.json);
        let (sweeps, marks) = (Sweeps::new(home), Marks::new(home));
        let usual = sweeps.newest(|_| true)?.filter(|_| self.sweep == "last");
        let sweep = sweeps.load(&sweeps.resolve(usual.as_ref().unwrap_or(&self.sweep))?)?;
        let comparison = Comparison::of_sweep(sweep.clone(), home);
        // A fault names a run, but only one that is not offered.
        comparison.faults.iter().for_each(output::warn);
        let mut sheets = score::sheets(&comparison);
        if sheets.is_empty() {
            output::note("This sweep has no answer with a rubric to mark. Code scores the cases that have a key.");
        }
        sheets.retain(|sheet| self.again || !Mark::complete(&sheet.marks));
        match &self.import {
            Some(path) => score::record(&comparison, &read(path).map_err(Refusal::of)?, &marks)?,
            None if json => return output::json(&Sheets { sheets }).map(|()| Exit::Complete),
            None => {
                self.ask(&mut sheets, &mut |sheet| score::record(&comparison, std::slice::from_ref(sheet), &marks))?
            }
        }
        let comparison = Comparison { faults: Vec::new(), ..Comparison::of_sweep(sweep, home) };
        match comparison.unmarked() {
            0 => score::note_reveal(&comparison, &marks).and_then(|()| sweeps::print(&comparison, json))?,
            // Scores by mode would now tell which mode wrote the answer just marked.
            left if json => output::json(&serde_json::json!({ "unmarked": left }))?,
            left => output::line(format!("\nYour marks are saved. Answers still to mark: {left}."))?,
        }
        Ok(Exit::Complete)
    }

    /// Saves after each mark, so that stopping in any way loses nothing.
    fn ask(&self, sheets: &mut [Sheet], save: &mut dyn FnMut(&Sheet) -> Result<()>) -> Result<()> {
        let (mut replies, total) = (io::stdin().lock().split(b'\n'), sheets.len());
        for (number, sheet) in (1..).zip(sheets) {
            let Sheet { question, answer, .. } = &sheet;
            output::line(format!(
                "\n===== Answer {number} of {total} =====\n\n{question}\n\n-----\n\n{answer}\n\n-----"
            ))?;
            output::line(format!("\nDoes this answer do each of these? ({KEYS})"))?;
            let mut place = sheet.marks.iter().position(|mark| self.again || mark.met.is_none()).unwrap_or(0);
            while let Some(Mark { item, .. }) = sheet.marks.get(place) {
                output::stream(&format!("{}/{} [{}] {}? ", place + 1, sheet.marks.len(), item.level, item.text))?;
                let Some(reply) = replies.next().transpose()? else { return Ok(()) };
                let met =
                    match String::from_utf8_lossy(&reply).trim_start_matches('\u{feff}').trim().to_lowercase().as_str()
                    {
                        "y" | "yes" => Met::Yes,
                        "n" | "no" => Met::No,
                        "-" | "n/a" => Met::NotApplicable,
                        "b" | "back" => {
                            place = place.saturating_sub(1);
                            continue;
                        }
                        "s" | "skip" => break,
                        "q" | "quit" => return Ok(()),
                        _ => {
                            output::line(KEYS)?;
                            continue;
                        }
                    };
                sheet.marks[place].met = Some(met);
                save(sheet)?;
                place += 1;
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<Vec<Sheet>> {
    let parsed = text::parse_json::<Sheets>(&text::read_json(path)?);
    Ok(parsed.with_context(|| format!("cannot read the sheets in {}", path.display()))?.sheets)
}
